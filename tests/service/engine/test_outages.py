"""A real Redis that hangs, fills up, or is emptied. `loadtest.drills` does the same under load."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
import redis

from gateformer import cli
from loadtest.processes import DURABLE, free_port, started_redis
from model_store.events.kinds import Event
from service.stores import open_store
from service.stores.base import StoreError
from service.stores.events import Events
from tests.servers import eventually, ids, need, post, report, upload
from tests.service.stores.conftest import (
    FOREVER,
    as_counts,
    as_pairs,
    store_flags,
)

CLICK = {"events": [{"type": "click", "user_id": "ada", "article_id": "wine-1"}]}


@pytest.fixture
def own_redis(tmp_path):
    need("redis-server")
    with started_redis(tmp_path, free_port(), *DURABLE) as server:
        yield server


def test_a_hung_redis_holds_up_no_reader_and_acknowledges_no_write(start, own_redis):
    client = start(redis=own_redis.url, store_wait_ms=50)
    report(client, "click", "wine-1", user_id="ada")
    own_redis.freeze()
    answer = post(client, user_id="ada", history=["wine-2"])
    assert answer["degraded"] == ["stale_catalogue", "no_stored_history"]
    assert (len(answer["items"]), answer["items"][0]["source"]) == (10, "personal")
    eventually(lambda: client.engine.follower.outage)
    assert client.get("/articles/wine-1").headers["x-degraded"] == "stale_catalogue"
    refused = client.post("/events", json=CLICK)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "gateformer_store_up 0.0" in client.get("/metrics").text
    own_redis.thaw()
    eventually(lambda: client.engine.follower.poll() or not post(client, user_id="ada")["degraded"])
    assert len(client.get("/users/ada").json()["history"]) == 1


def test_an_emptied_redis_gets_back_what_a_worker_holds_and_no_more(start, redis_url, clock):
    first, second = start(redis=redis_url), start(redis=redis_url)
    clock.now += 60
    upload(first, {"id": "ferry", "title": "Night ferry returns"})
    first.delete("/articles/wine-1")
    first.put("/pins", json={"pins": [{"article_id": "tennis-1", "position": 2}]})
    before = post(first, history=["ferry"])["items"], first.get("/articles").json()
    second.engine.follower.poll()

    redis.Redis.from_url(redis_url).flushall()
    assert second.post("/events", json=CLICK).status_code == 503
    post(second)
    first.engine.follower.poll()
    for client in (second, first, start(redis=redis_url)):
        assert (post(client, history=["ferry"])["items"], client.get("/articles").json()) == before
    assert "gateformer_store_refills_total 1.0" in second.get("/metrics").text
    assert "gateformer_store_refills_total 0.0" in first.get("/metrics").text
    assert first.post("/events", json=CLICK).json()["stored"] == 1


def test_a_redis_out_of_memory_refuses_whole_writes_and_still_removes(start, own_redis):
    client = start(redis=own_redis.url)
    report(client, "click", "wine-1", user_id="ada")
    client.put("/rails/home", json={})
    redis.Redis.from_url(own_redis.url).config_set("maxmemory", 1)
    refused = client.put("/articles", json={"articles": [{"id": "ferry", "title": "Ferry"}]})
    assert (refused.status_code, "maxmemory" in refused.json()["detail"]) == (503, True)
    assert client.put("/rails/other", json={}).status_code == 503
    assert client.delete("/rails/home").status_code == 204
    assert client.delete("/articles/wine-2").status_code == 204
    answer = post(client, user_id="ada", candidates=["ferry", "wine-2", "wine-3"])
    assert (ids(answer), answer["degraded"]) == (["wine-3"], [])
    assert post(start(redis=own_redis.url), user_id="ada")["items"][0]["source"] == "personal"
    assert {"articles", "counters"} <= {table for table, _ in client.engine.store.dump()}


def test_each_setting_that_can_lose_a_write_is_named(own_redis, tmp_path):
    store, raw = open_store(tmp_path, own_redis.url), redis.Redis.from_url(own_redis.url)
    assert store.risks() == []
    unsafe = {"appendonly": "no", "appendfsync": "everysec", "maxmemory-policy": "allkeys-lru"}
    for number, (name, value) in enumerate(unsafe.items(), 1):
        raw.config_set(name, value)
        assert len(store.risks()) == number
        assert f"{name} is {value}" in store.risks()[-1]
    raw.execute_command("ACL SETUSER default -config")
    assert ["appendfsync" in risk for risk in store.risks()] == [False, False]


def test_counts_that_are_read_while_events_arrive_are_those_of_one_position(
    either_store, monkeypatch
):
    store = open_store(either_store["state"], either_store["redis"])
    events, read = (
        [Event("click", "ada", f"a{at}", at) for at in range(0, 9000, 300)],
        store.read_counters,
    )
    Events(store).add(events, 0)
    expected, readers = Events(store).activity(9000), map(str, count())

    def read_between_writes(*arguments):
        for bucket in read(*arguments):
            yield bucket
            more, reader = (
                [*events, Event("impression", "", "new", 8700, request_id="r")],
                next(readers),
            )
            Events(store).add([event._replace(user_id=reader) for event in more], 0)

    monkeypatch.setattr(store, "read_counters", read_between_writes)
    position, latest, buckets = Events(store).activity(9000)
    assert (position, latest, buckets) == expected
    assert len(as_counts(buckets)) == len(as_pairs(buckets)) + 1 == 30


def test_a_restart_on_a_store_that_has_lost_its_data_seeds_nothing(start, either_store, tmp_path):
    client = start(**either_store)
    client.delete("/articles/wine-1")
    cli.main(["backup", *store_flags(either_store), "--out", str(tmp_path / "backup")])
    client.engine.close()
    if either_store["redis"]:
        redis.Redis.from_url(either_store["redis"]).flushall()
    else:
        (either_store["state"] / "store.sqlite").write_bytes(b"")
    with pytest.raises(StoreError, match="was in use and is now empty"):
        start(**either_store)
    cli.main(["restore", str(tmp_path / "backup"), *store_flags(either_store)])
    assert start(**either_store).get("/articles").json()["total"] == 399


@pytest.mark.parametrize("loss", ["store.sqlite", "store.used"])
def test_a_lost_sqlite_file_names_what_to_remove_to_start_anew(start, tmp_path, loss):
    start().engine.close()
    (tmp_path / "state/store.sqlite").write_bytes(b"")
    (tmp_path / "state" / loss).unlink()
    with pytest.raises(StoreError, match="start anew, remove") as refused:
        start()
    Path(str(refused.value).rpartition("remove ")[2]).unlink()
    assert start().get("/articles").json()["total"] == 400


@pytest.mark.parametrize("moved", ["state", "state/store.sqlite"])
def test_no_write_is_acknowledged_into_a_store_that_was_moved_aside(start, tmp_path, moved):
    client, where = start(), ["--state", str(tmp_path / "state")]
    report(client, "click", "wine-2", user_id="ada")
    cli.main(["backup", *where, "--out", str(tmp_path / "backup")])
    (tmp_path / moved).rename(tmp_path / "aside")
    assert client.post("/events", json=CLICK).status_code == 503
    client.engine.follower.poll()
    assert client.get("/readyz").json()["degraded"] == ["stale_catalogue"]
    cli.main(["restore", str(tmp_path / "backup"), *where])
    client.engine.follower.poll()
    assert client.post("/events", json=CLICK).status_code == 200
    client.engine.close()
    history = start().get("/users/ada").json()["history"]
    assert [click["article_id"] for click in history] == ["wine-2", "wine-1"]


def test_a_file_that_replaces_the_store_and_cannot_be_opened_takes_no_write(tmp_path):
    with closing(open_store(tmp_path, None)) as store:
        for path in [*tmp_path.glob("store.sqlite*")]:
            path.rename(tmp_path / f"old-{path.name}")
        (tmp_path / "store.sqlite").write_bytes(b"half copied" * 99)
        for _ in range(2):
            with pytest.raises(StoreError, match="not a database"):
                store.put_marks(lost=1)


def test_a_write_that_cannot_get_its_turn_is_refused_as_the_stores_fault(tmp_path):
    with closing(open_store(tmp_path, None)) as store, ThreadPoolExecutor(1) as thread:
        with store.turn(), pytest.raises(StoreError, match="gone on for long"):
            thread.submit(store._database.turn(0.01).__enter__).result(60)
        (tmp_path / "store.lock").unlink()
        (tmp_path / "store.lock").mkdir()
        with pytest.raises(StoreError, match=r"store\.lock"):
            store.put_marks(lost=1)


@pytest.mark.parametrize("kind", ["sqlite", "redis", "redis's disk"])
def test_a_full_store_raises_the_alarm_until_it_has_room(start, own_redis, kind, tmp_path):
    client, raw = (
        start(redis=None if kind == "sqlite" else own_redis.url),
        redis.Redis.from_url(own_redis.url),
    )

    def limit(is_full):
        if kind == "redis":
            raw.config_set("maxmemory", int(is_full))
        elif kind == "redis's disk":
            (Path.mkdir if is_full else Path.rmdir)(tmp_path / "dump.rdb")
            raw.config_set("save", "3600 1")
            raw.bgsave()
            eventually(lambda: (raw.info()["rdb_last_bgsave_status"] == "err") == is_full)
        else:
            with client.engine.store._database.turn() as db:
                db.execute(f"PRAGMA max_page_count = {1 if is_full else 2**30}")

    def alarms():
        metrics = client.get("/metrics").text
        shown = "store_full" in client.get("/readyz").json()["degraded"]
        return {shown, "gateformer_store_up 0.0" in metrics, "_store_full 1.0" in metrics}

    client.engine.run_upkeep(FOREVER)
    assert alarms() == {False}
    limit(True)
    many = [CLICK["events"][0] | {"user_id": str(number)} for number in range(2000)]
    assert client.post("/events", json={"events": many}).status_code == 503
    eventually(lambda: alarms() == {True})
    limit(False)
    eventually(lambda: alarms() == {False})
    client.engine.upkeep.stop()
