"""What events add to counts, pairs and `shown`: one contract for both stores."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from math import inf

import pytest

from model_store.events.kinds import Event
from model_store.events.state import SHOWN_LIMIT
from model_store.events.traffic import VISIT
from service.stores import open_store
from service.stores.base import Position
from service.stores.events import Events
from tests.service.stores.conftest import (
    FOREVER,
    ODD_IDS,
    Count,
    as_counts,
    as_pairs,
    click,
    counts_of,
    pairs_of,
    prune,
    random_batches,
)

SITE_CLICK, OWN_IMPRESSION, OWN_CLICK = 1, 2, 3


def shown(user_id, article_id, at, position=None):
    return Event("impression", user_id, article_id, at, position, request_id="r")


def by_the_rules(batches):
    """The counts and the pairs, worked out from nothing but the list of earlier events."""
    held, counts, pairs = [], defaultdict(lambda: [0] * 3), Counter()
    for event in (event for batch in batches for event in sorted(batch, key=lambda e: e.at)):
        kind = 2 * (event.request_id is not None) + (event.type == "click")
        theirs = [(k, e) for k, e in held if e.user_id == event.user_id]
        held.append((kind, event))
        earlier = Counter(k for k, e in theirs if e.article_id == event.article_id)
        if kind == OWN_IMPRESSION or earlier[kind] or (kind == SITE_CLICK and earlier[OWN_CLICK]):
            continue
        row = counts[bucket := event.at // 300 * 300, event.article_id]
        row[min(kind, 2)] += 1
        clicks = [e for _, e in theirs if e.type == "click" and 0 <= event.at - e.at <= VISIT]
        if kind == SITE_CLICK and clicks:
            before = max(reversed(clicks), key=lambda e: e.at).article_id
            pairs[bucket, before, event.article_id] += before != event.article_id
    return {(*key, *row) for key, row in counts.items()}, {(*k, n) for k, n in (+pairs).items()}


@pytest.mark.parametrize("seed", range(4))
def test_the_store_and_its_log_count_any_events_by_the_rules(store, seed):
    batches = random_batches(random.Random(seed), 40)
    for batch in batches:
        Events(store).add(batch, 0)
    counts, pairs = by_the_rules(batches)
    assert len(pairs) > 10
    assert (set(counts_of(store, -inf, inf)), set(pairs_of(store, -inf, inf))) == (counts, pairs)
    logged = [b for change in store.changes(Position())[1] for b in change.payload["increments"]]
    for buckets in (logged, Events(store).activity(inf).buckets):
        assert set(as_counts(buckets)) == counts
        assert sums(as_pairs(buckets), 3) == sums(pairs, 3)


def sums(rows, width):
    totals = Counter()
    for row in rows:
        totals.update({(*row[:width], column): n for column, n in enumerate(row[width:])})
    return totals


def test_one_reader_adds_a_bounded_amount_through_any_number_of_workers(store, either_store):
    events = [click("u", "a", 1), Event("impression", "u", "a", 1), shown("u", "a", 1, 1)] * 100

    def report(_):
        with closing(open_store(either_store["state"], either_store["redis"])) as worker:
            return len(Events(worker).add(events, 0).stored)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(report, range(4))) == len([*Events(store).of("u")]) == 1200
    assert counts_of(store, 0, 0) == [Count(0, "a", 1, 1)]
    assert store.changes(Position())[1][-1].payload["increments"] == []


def test_the_page_view_after_a_click_on_our_page_is_not_popularity_in_either_order(store):
    Events(store).add([click("u", "a", 11), click("u", "a", 10, request_id="r")], 0)
    assert counts_of(store, 0, 0) == [Count(0, "a", 0, 0, own_clicks=1)]


def test_a_pair_is_the_next_click_within_a_visit(store):
    Events(store).add([click("u", "a", 0, request_id="r"), click("u", "b", VISIT)], 0)
    Events(store).add([click("u", "c", 2 * VISIT + 0.5), click("v", "b", 1800)], 0)
    Events(store).add([click("u", "a", 3700), click("u", "d", 3700)], 0)
    assert sorted(pairs_of(store, 0, inf)) == [(1800, "a", "b", 1), (3600, "a", "d", 1)]
    assert pairs_of(store, 0, 3599) == [(1800, "a", "b", 1)]


@pytest.mark.parametrize("removal", ["erasure", "retention"])
def test_what_limits_a_reader_goes_with_their_events(store, removal):
    Events(store).add([click("u", "a", 1), shown("u", "a", 1, 0)], 0)
    Events(store).add([click("v", "a", 1)], 100)
    if removal == "erasure":
        store.delete_reader("u")
    else:
        prune(store, FOREVER._replace(events=60), 100)
    assert Events(store).reader("u")[1] == []
    Events(store).add([click("u", "a", 1), click("v", "a", 1)], 100)
    assert counts_of(store, 0, 0) == [Count(0, "a", 0, 3)]


def test_pairs_go_with_their_bucket(store):
    Events(store).add([click("u", "a", 1), click("u", "b", 2)], 0)
    prune(store, FOREVER._replace(events=60), 100)
    Events(store).add([click("v", "a", 1)], 100)
    assert (counts_of(store), pairs_of(store)) == ([Count(0, "a", 0, 1)], [])


def test_a_reader_was_shown_our_own_newest_impressions(store):
    Events(store).add([shown("u", str(at), at) for at in reversed(range(SHOWN_LIMIT + 5))], 0)
    Events(store).add([Event("impression", "u", "site", 9), click("u", "a", 3, request_id="r")], 0)
    history, seen, _ = Events(store).reader("u")
    assert history == [("a", 3)]
    assert seen == [(str(at), at) for at in range(5, SHOWN_LIMIT + 5)]
    assert Events(store).reader("u", until=1) == ([], [("0", 0), ("1", 1)], [])
    assert Events(store).reader("nobody") == ([], [], [])


def test_impressions_of_one_instant_are_in_order_of_arrival(store):
    ids = [*ODD_IDS, "a b", *ODD_IDS]
    Events(store).add([shown("u", id_, 1_800_000_000.125) for id_ in ids], 0)
    assert Events(store).reader("u")[1] == [(id_, 1_800_000_000.125) for id_ in ids]


def test_sqlite_does_no_more_work_for_a_reader_with_many_events(tmp_path):
    """Counted in instructions of SQLite's virtual machine. A history is full both times."""
    events = [click("u", "a", 1), Event("impression", "u", "a", 1), shown("u", "a", 1)]
    store, instructions = open_store(tmp_path, None), []
    for repeats in (1000, 5000):
        Events(store).add(events * repeats, 0)
        counted = []
        for connection in (store._database._writer, store._database._reader):
            connection.set_progress_handler(partial(counted.append, 1), 1)
        Events(store).add(events, 0)
        Events(store).reader("u")
        instructions.append(len(counted))
        store._database._writer.set_progress_handler(None, 1)
    assert 100 < instructions[1] < 1.1 * instructions[0]
