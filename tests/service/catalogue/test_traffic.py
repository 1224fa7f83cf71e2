import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pytest

from gateformer.wire.article import moment
from model_store.events.kinds import Event
from model_store.events.traffic import ARTICLES, READ_NEXT
from model_store.feed.counts import CLICKS, DAY
from model_store.feed.signals import Reader, Signals
from service.catalogue import traffic
from service.catalogue.site import Site
from tests.servers import ids, post, report


@pytest.mark.parametrize(("length", "kept"), [(256, 100), (2048, 12)])
def test_only_the_latest_of_the_ids_that_never_arrive_are_remembered(
    client, monkeypatch, length, kept
):
    monkeypatch.setattr(traffic, "AWAITED", 100)
    monkeypatch.setattr(traffic, "AWAITED_BETWEEN_TRIMS", 1)
    catalogue = client.engine.inspect(lambda catalogue: catalogue).result()
    strays = [str(n).rjust(length, "x") for n in range(1000)]
    buckets = [(ARTICLES, 0, [("wine-1", "clicks", 3), ("wine-2", "clicks", 1)])]
    batches = [[*buckets, (READ_NEXT, 0, [("wine-1", "wine-2", 1)])]]
    for at, id_ in enumerate([*strays, strays[-kept]], 1):
        steps = [(id_, "wine-2", 1), ("wine-2", id_, 1)]
        batches.append([(ARTICLES, at, [(id_, "clicks", 1)]), (READ_NEXT, at, steps)])

    live = traffic.Traffic()
    for at, buckets in enumerate(batches):
        live.add(buckets, at)
        live.trim(catalogue)
    loaded = Site(catalogue, traffic.Traffic(chain(*batches), 1001)).traffic
    for held in (live, loaded):
        state = held.state(catalogue)
        assert len(state.counts.values) == 1 + 2 + kept
        assert [id_ for id_ in strays if held.followers.of(id_, 0)] == strays[-kept:]
        assert set(held.followers.of("wine-2", 0)) == set(strays[-kept:])
        assert held.followers.of("wine-1", 0) == {"wine-2": 1}
        clicks = Signals(state, Reader(), catalogue.known(["wine-1", "wine-3"]), 1001).counts
        assert clicks[CLICKS, -1] == pytest.approx([3, 0], rel=0.01)


def test_counts_recover_when_a_fast_clock_does(start, either_store, clock):
    def most_read(client):
        return post(client, "/explain", ranker="most_read", k=2)["items"]

    client, right = start(**either_store), clock.now
    report(client, "click", "wine-1", 500)
    report(client, "click", "wine-2", 100)
    before = most_read(client)
    clock.now += 25 * DAY
    report(client, "click", "tennis-1")
    assert most_read(client) != before
    clock.now = right
    client.engine.follower.poll()
    assert most_read(client) == most_read(start(**either_store)) == before


def test_a_click_through_an_instance_whose_clock_is_fast_counts_as_of_now(start, clock):
    client, later = start(), clock.now + 25 * DAY
    report(client, "click", "wine-1", 500)
    client.engine.events.add([Event("click", "ada", "tennis-1", later)], later)
    client.engine.follower.poll()
    assert ids(post(client, ranker="most_read", k=2)) == ["wine-1", "tennis-1"]


def test_a_replay_of_the_past_holds_up_no_other_reader(start, clock, monkeypatch):
    client, reading, done = start(), threading.Event(), threading.Event()
    report(client, "click", "wine-1", user_id="ada")
    report(client, "dismiss", "wine-2", user_id="ada")
    read = client.engine.store.read_counters

    def slowly(*arguments):
        for bucket in read(arguments[0], 0, clock.now):
            reading.set()
            done.wait()
            yield bucket

    monkeypatch.setattr(client.engine.store, "read_counters", slowly)
    with ThreadPoolExecutor(1) as pool:
        past = pool.submit(post, client, as_of=moment(clock.now - 600).isoformat())
        reading.wait(60)
        try:
            answer = post(client, user_id="ada", candidates=["wine-2", "wine-3"])
        finally:
            done.set()
    assert (ids(answer), answer["degraded"], past.result()["degraded"]) == (["wine-3"], [], [])
