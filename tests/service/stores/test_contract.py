"""One contract for both stores."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain, product

import pytest
import redis

from model_store.events.kinds import Bucket, Event
from model_store.events.state import HISTORY_LIMIT
from model_store.feed.counts import WINDOW
from service.stores import base, events, open_store
from service.stores.base import (
    EDITS,
    PINS,
    YEAR,
    Batch,
    Commit,
    Document,
    Position,
    State,
    StoreError,
    Upload,
)
from service.stores.events import Events
from service.stores.redis.keys import TAG
from tests.service.stores.conftest import (
    FOREVER,
    ODD_IDS,
    Count,
    all_events,
    as_counts,
    as_pairs,
    click,
    counts_of,
    prune,
)


def article(id_, text="text"):
    return Upload(id_, f"body of {id_}".encode(), text, text.encode() + b"\x00\xff")


def everything(pages):
    return list(chain.from_iterable(pages))


def test_articles_come_back_as_stored_whatever_their_id(store):
    store.write_articles([article(id_) for id_ in ODD_IDS], "mft", 12.5)
    expected = {(id_, article(id_).body, 12.5, b"text\x00\xff") for id_ in ODD_IDS}
    assert set(store.articles([*ODD_IDS, "a", "7"], "mft")) == expected
    assert set(everything(store.scan_articles("mft"))) == expected
    assert store.changes(Position())[1][0].payload == {"articles": ODD_IDS}


def test_a_scan_covers_many_pages(store):
    store.write_articles([article(str(number)) for number in range(1234)], "mft", 0)
    assert len({found.id for found in everything(store.scan_articles("mft"))}) == 1234
    assert store.article_count() == 1234


def test_encodings_belong_to_one_article_encoder(store):
    store.write_articles([article("a")], "old", 0)
    assert store.articles(["a"], "new")[0].encoding is None
    store.put_encodings("new", {"text": b"fresh"})
    assert store.encodings("new", ["text", "other"]) == {"text": b"fresh"}
    assert store.articles(["a"], "old")[0].encoding == b"text\x00\xff"


def test_only_a_store_never_written_to_takes_a_seed(store):
    assert store.fill([("articles", [("a", "text", 0, b"body")])])
    assert store.changes(Position())[1] is None
    assert store.write_articles([], "", 1, deleting=["a"])
    assert not store.fill([("articles", [("b", "text", 2, b"body")])])
    assert everything(store.scan_articles("mft")) == []


def test_each_write_is_one_numbered_change(store):
    store.write_articles([article("a")], "mft", 0)
    store.put_document(PINS, "", b"pins", 0)
    Events(store).add([click("u", "a", 310.25)], 0)
    head, changes = store.changes(Position())
    assert [change.position.number for change in changes] == [1, 2, 3]
    assert changes[2].payload["increments"] == [["articles", 300, [["a", "clicks", 1]]]]
    assert changes[2].payload["latest"] == 310.25
    assert store.changes(head) == (head, [])
    assert store.documents(PINS)[""] == b"pins"


def test_a_document_goes_only_over_the_body_that_its_writer_saw(store):
    assert not store.put_document(PINS, "", b"1", 0, over=b"0")
    assert store.put_document(PINS, "", b"1", 0, over=b"")
    assert not store.put_document(PINS, "", b"2", 0, over=b"")
    assert store.put_document(PINS, "", b"3", 0, over=b"1")
    assert not store.put_document(PINS, "", b"4", 0, over=b"1")
    assert (store.documents(PINS), store.head().number) == ({"": b"3"}, 2)
    both = [Document(PINS, "", b""), Document(EDITS, "a", b"held", over=b"stale")]
    assert not store.put_documents(both, 0)
    assert not store.write_articles([article("a")], "mft", 0, documents=both)
    assert (store.documents(PINS), store.article_count()) == ({"": b"3"}, 0)
    assert store.put_documents([both[0], both[1]._replace(over=b"")], 0)
    assert (store.documents(PINS), store.documents(EDITS)) == ({}, {"a": b"held"})


def test_a_log_that_was_trimmed_or_is_another_is_noticed(store):
    store.put_document(PINS, "", b"1", 0)
    first = store.head()
    store.put_document(PINS, "", b"2", 0)
    second = store.head()
    prune(store, FOREVER._replace(changes=10), 100)
    assert store.changes(first)[1] is None
    assert store.changes(second)[1] == []
    store.put_document(PINS, "", b"3", 100)
    assert store.changes(first)[1] is None
    assert len(store.changes(second)[1]) == 1
    assert store.changes(second._replace(token="of a store since flushed"))[1] is None


def test_a_repeated_event_id_counts_once_even_when_sent_at_once(store):
    events = [click(str(number % 50), "a", 1, event_id=str(number % 50)) for number in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: len(Events(store).add(events, 0).stored), range(4))) == 50
    assert len(Events(store).add([click("u", "a", 1)] * 2, 0).stored) == 2
    assert counts_of(store, 0, 0) == [Count(0, "a", 0, 51)]


def test_a_commit_takes_any_counter_and_is_refused_whole_if_it_is_stale(store):
    added = [Bucket("new kind", 60, [(id_, id_, 2) for id_ in sorted(ODD_IDS)])]
    batch = Batch("u", b'[["click"],["a"],[1],[null],["e"]]', ["e"])
    first = Commit({"u": State(None, b"kept", b"brief")}, [batch], added)
    assert store.look_up(["u"]).states == {"u": State()}
    assert store.commit(first, 5)
    held = store.look_up(["u"], ["e", "f"])
    assert (held.states["u"][1:], held.event_ids) == ((b"kept", b"brief"), {"e"})

    head, current = store.head(), {"u": held.states["u"]._replace(lasting=b"more")}
    assert not store.commit(first._replace(batches=[]), 6)
    assert not store.commit(first._replace(states=current), 6)
    assert (store.head(), store.state("u").lasting) == (head, b"kept")
    assert store.commit(Commit(current, increments=added), 7)
    ((_, bucket),) = store.read_counters("new kind", 0, 60)
    assert sorted(bucket.rows) == [(id_, id_, 4) for id_ in sorted(ODD_IDS)]
    assert [*store.batches("u")] == [(5, batch.body)]


def test_a_commit_that_needs_no_look_up_is_taken_during_a_backup_and_left_out_of_it(store):
    """As the learner's are."""
    store.write_articles([article("a")], "mft", 0)
    next(backup := store.dump())
    assert store.commit(Commit({}, increments=[Bucket("kind", 0, [("a", "won", 1)])]), 1)
    assert not any(rows for table, rows in backup if table == "counters")


def test_a_large_call_is_not_starved_by_small_ones_on_its_readers(store, either_store, monkeypatch):
    """Another worker gets in between its look-up and its commit, whenever it can."""
    other, commit, rivals = (
        open_store(either_store["state"], either_store["redis"]),
        store.commit,
        [],
    )

    def after_a_rival(*arguments):
        rivals.append(pool.submit(Events(other).add, [click("u", "small", 1)], 0))
        wait(rivals, timeout=0.3)
        return commit(*arguments)

    with ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(store, "commit", after_a_rival)
        assert Events(store).add([click("u", "large", 1)], 0).stored
    assert len(Events(store).reader("u").clicks) == 1 + len(rivals)


def test_a_history_is_in_time_order_and_ties_in_order_of_arrival(store):
    start = 1_800_000_000.125
    Events(store).add([click("u", "z", start + 2), click("u", "b", start + 2)], 0)
    Events(store).add([click("u", "late", start), Event("impression", "u", "shown", start)], 0)
    assert Events(store).reader("u").clicks == [("late", start), ("z", start + 2), ("b", start + 2)]
    assert Events(store).reader("u", until=start + 1).clicks == [("late", start)]


def test_a_history_keeps_its_newest_clicks(store):
    Events(store).add([click("u", str(at), at) for at in reversed(range(HISTORY_LIMIT + 5))], 0)
    assert [at for _, at in Events(store).reader("u").clicks] == list(range(5, HISTORY_LIMIT + 5))


@pytest.mark.parametrize("reader", ODD_IDS)
def test_deleting_a_reader_removes_them_from_the_log_and_nobody_else(store, reader):
    theirs = click(reader, reader, 5.5, position=3, event_id=reader, request_id="r")
    Events(store).add([theirs, other := click("a", "x", 6)], 0)
    assert [*Events(store).of(reader)] == [theirs]
    assert store.delete_reader(reader)
    assert (Events(store).reader(reader).clicks, [*Events(store).of(reader)]) == ([], [])
    assert all_events(store) == [other]
    assert [*Events(store).readers_who_clicked()] == ["a"]
    assert not store.delete_reader(reader)


def test_deleting_a_reader_with_many_events_leaves_no_key_or_row_of_theirs(store, either_store):
    kinds = product(["click", "impression"], map(str, range(300)), [None, "r"])
    Events(store).add([Event(kind, "ada", id_, 1, request_id=r) for kind, id_, r in kinds], 0)
    assert store.delete_reader("ada")
    assert [row for _, rows in store.dump(["readers", "batches"]) for row in rows] == []
    if url := either_store["redis"]:
        assert redis.Redis.from_url(url).keys("*ada*") == []


def test_events_about_articles_that_never_arrive_are_bounded(either_store, monkeypatch):
    monkeypatch.setattr(events, "MOST_AWAITED", 2)
    store = open_store(either_store["state"], either_store["redis"])
    store.write_articles([article("held")], "mft", 0)

    def stored(now, *ids):
        added = Events(store).add([click("u", id_, now) for id_ in ids], now)
        assert len(added.stored) + added.results.count("refused") == len(ids)
        return [event.article_id for event in added.stored]

    assert stored(0, "a", "b", "c", "held", "a") == ["a", "b", "held", "a"]
    store.write_articles([article("a")], "mft", 0)
    assert stored(10, "c", "d") == ["c"]
    prune(store, FOREVER, base.AWAITED_SECONDS + 5)
    assert stored(base.AWAITED_SECONDS + 5, "d", "e") == ["d"]
    store.close()


def test_a_history_and_dismissals_move_to_another_reader_in_order_of_time(store):
    events = [click("guest", "a", 1), click("ada", "b", 2), click("guest", "c", 3)]
    Events(store).add([*events, Event("dismiss", "guest", "x", 4)], 0)
    Events(store).join("guest", "ada", 0)
    Events(store).join("nobody", "ada", 0)
    assert Events(store).reader("ada") == ([("a", 1), ("b", 2), ("c", 3)], [], ["x"])
    assert Events(store).reader("guest") == ([], [], [])


def test_activity_is_the_window_before_the_latest_event(store):
    assert Events(store).activity(4000) == (Position(), None, [])
    Events(store).add([click("u", "old", 2700 - WINDOW), Event("impression", "u", "a", 3010)], 0)
    Events(store).add([click("u", "a", 3020), click("u", "b", 2800)], 0)
    position, latest, buckets = Events(store).activity(4000)
    counts, pairs = as_counts(buckets), as_pairs(buckets)
    assert (position, latest) == (store.head(), 3020)
    assert sorted(counts) == [Count(2700, "b", 0, 1), Count(3000, "a", 1, 1)]
    assert pairs == [(3000, "b", "a", 1)]


def test_retention_counts_from_receipt_and_a_history_outlives_its_events(store):
    Events(store).add([click("idle", "a", 1, event_id="e"), click("back", "a", 1)], 1000)
    Events(store).add([recent := Event("impression", "back", "a", 400)], 1100)
    prune(store, FOREVER._replace(events=60), 1101)
    assert all_events(store) == [*Events(store).of("back")] == [recent]
    assert counts_of(store, 0, 1000) == [Count(300, "a", 1, 0)]
    assert Events(store).reader("idle").clicks == [("a", 1)]
    prune(store, FOREVER._replace(readers=60), 1101)
    assert (Events(store).reader("idle").clicks, Events(store).reader("back").clicks) == (
        [],
        [("a", 1)],
    )
    assert Events(store).add([click("idle", "a", 1, event_id="e")], 1200).stored


def test_all_events_expire_though_many_batches_are_alike(store):
    Events(store).add([Event("impression", "crawler", "a", 1)] * 2500, 0)
    prune(store, FOREVER._replace(events=60), 100)
    assert ([*store.batches("crawler")], store.state("crawler")) == ([], State())


def test_old_articles_go_as_a_change_and_take_their_encodings(store):
    store.write_articles(
        [article("a", "own"), article("b", "shared"), article("c", "was")], "mft", 0
    )
    store.write_articles([article("c", "shared")], "mft", 100)
    before = store.head()
    prune(store, FOREVER._replace(articles=60), 101)
    assert sorted(store.changes(before)[1][0].payload["articles"]) == ["a", "b"]
    assert list(store.encodings("mft", ["own", "shared", "was"])) == ["shared"]


def deleted(store, ids):
    return {id_ for id_, record in store.records(ids).items() if record.deleted_at is not None}


def test_articles_are_not_written_over_a_record_that_has_changed(store):
    rivals = [
        {"uploads": [], "deleting": ["a"]},
        {"uploads": [article("a")]},
        {"uploads": [article("a")._replace(body=b"another body, with the same text")]},
        {"uploads": [], "documents": [Document(EDITS, "a", b"held")]},
        {"uploads": [], "documents": [Document(EDITS, "a", b"")]},
    ]
    for rival in rivals:
        read = store.records(["a", "b"])
        assert store.write_articles(**rival, encoder="mft", now=1, over=read)
        written = store.records(["a", "b"])
        edits = [Document(EDITS, "b", b"x")]
        assert not store.write_articles([article("b")], "mft", 2, documents=edits, over=read)
        assert store.records(["a", "b"]) == written != read


def test_a_deletion_is_remembered_until_the_article_is_put_again(store):
    store.write_articles([article(id_) for id_ in [*ODD_IDS, "expired"]], "mft", 0)
    store.write_articles([], "", 0, deleting=ODD_IDS)
    prune(store, FOREVER._replace(articles=1), 100)
    store.write_articles([article("007")], "mft", 100)
    asked = [*map(str, range(700)), *ODD_IDS, "expired", "never stored"]
    assert deleted(store, asked) == set(ODD_IDS) - {"007"}
    assert deleted(store, []) == set()


def test_a_deletion_is_remembered_as_long_as_an_article_and_at_least_a_year(store):
    store.write_articles([article("a")], "mft", 0)
    store.write_articles([], "", 0, deleting=["a"])
    for kept, now, left in [(1, YEAR, {"a"}), (2 * YEAR, YEAR + 1, {"a"}), (1, YEAR + 1, set())]:
        prune(store, FOREVER._replace(articles=kept), now)
        assert deleted(store, ["a"]) == left


def test_a_newer_format_is_refused_by_name(store, either_store):
    if url := either_store["redis"]:
        redis.Redis.from_url(url).hset(f"gateformer:{TAG}meta", "format", 99)
    else:
        sqlite3.connect(either_store["state"] / "store.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="store format 99"):
        open_store(either_store["state"], url)
    with pytest.raises(StoreError, match="store format 99"):
        store.put_document(PINS, "", b"from a worker that was running already", 0)
