"""Erased means erased: a search of the bytes finds nothing of the reader."""

import random
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from itertools import chain

import pytest
import redis

from gateformer import cli
from loadtest.processes import eventually, free_port
from model_store.events.kinds import Event
from service.stores import open_store
from service.stores.backups import read_backup
from service.stores.base import StoreError
from service.stores.events import Events
from service.stores.redis.keys import unpack_batch, unpack_state
from service.stores.sqlite import scrub
from tests.servers import post, redis_server, report
from tests.service.stores.conftest import FOREVER


def on_disk(folder):
    """By another process: to close a file is to drop the locks that SQLite holds on it."""
    return subprocess.run(["cat", *folder.rglob("*")], capture_output=True).stdout


def in_redis(url, folder):
    """A new RDB file, and what it holds compressed."""
    with redis.Redis.from_url(url) as client:
        client.save()
        states = [client.get(key) for key in client.keys("*:reader:*")]
        lists = [client.lrange(key, 0, -1) for key in client.keys("*:batches:*")]
    inflated = [*map(unpack_state, states), *map(unpack_batch, chain(*lists))]
    return on_disk(folder) + repr(inflated).encode()


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_running_service_leaves_no_trace_in_its_store_an_export_or_a_backup(
    start, tmp_path, kind
):
    (folder := tmp_path / "state").mkdir()
    aof = ("--appendonly", "yes") if kind == "redis" else ()
    with redis_server(folder, free_port(), "--rdbcompression", "no", *aof) as url:
        client = start(redis=url) if kind == "redis" else start()
        client.engine.run_upkeep(FOREVER)
        client.put("/rails/home", json={"variants": [{"name": "a", "share": 1}]})
        for name in ("kept", "erased", "kept"):
            mark = post(client, rail="home", user_id=name)["request_id"].split("~", 1)[1]
            for number, type_ in enumerate(["impression", "click", "dismiss"]):
                traces = {"event_id": f"{name}-event{number}", "request_id": f"{name}-page~{mark}"}
                report(client, type_, "wine-1", user_id=f"{name}-reader", **traces)

        def found(data):
            parts = (
                f"{n}-{part}" for n in ("kept", "erased") for part in ("reader", "event", "page")
            )
            return {part.split("-")[0] for part in parts if part.encode() in data}

        def live():
            return found(in_redis(url, folder) if kind == "redis" else on_disk(folder))

        assert live() == {"kept", "erased"}
        assert client.delete("/users/erased-reader").status_code == 204
        eventually(lambda: live() == {"kept"}, seconds=60)
        where = ["--redis", url] if kind == "redis" else ["--state", str(folder)]
        cli.main(["backup", *where, "--out", str(tmp_path / "backup")])
        cli.main(["export", *where, "--out", str(tmp_path / "export")])
        assert found(repr([*read_backup(tmp_path / "backup")]).encode()) == {"kept"}
        assert found(on_disk(tmp_path / "export")) == {"kept"}
        client.engine.upkeep.stop()


def test_a_rewrite_of_redis_that_began_before_an_erasure_is_followed_by_another(tmp_path):
    flags = "--appendonly", "yes", "--rdbcompression", "no", "--rdb-key-save-delay", 20_000
    with redis_server(tmp_path, free_port(), *flags) as url:
        Events(store := open_store(tmp_path, url)).add([Event("click", "erased-reader", "a", 1)], 0)
        redis.Redis.from_url(url).bgrewriteaof()
        store.delete_reader("erased-reader")
        eventually(lambda: store.scrub() or b"erased-reader" not in on_disk(tmp_path), seconds=60)


@pytest.mark.parametrize("made_by", ["", "PRAGMA auto_vacuum = FULL; VACUUM", "VACUUM INTO 'copy'"])
def test_sqlite_keeps_no_copy_of_a_row_that_it_once_moved(tmp_path, monkeypatch, made_by):
    open_store(tmp_path, None).close()
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("store.sqlite")) as db:
        db.executescript(made_by)
    if (tmp_path / "copy").exists():
        (tmp_path / "copy").replace("store.sqlite")
    rng = random.Random(0)
    readers = [f"reader-{rng.getrandbits(64):x}" for _ in range(1200)]
    with closing(open_store(tmp_path, None)) as store:
        store._database._writer.execute("PRAGMA synchronous = OFF")
        for batch in range(12):
            events = [
                Event("click", reader, f"a{rng.randrange(50)}", batch, event_id=f"{reader}/{batch}")
                for reader in rng.sample(readers, 700)
            ]
            Events(store).add(events, 0)
        for reader in readers[::2]:
            store.delete_reader(reader)
        store._database._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        def left():
            return set(re.findall(rb"reader-[0-9a-f]+", on_disk(tmp_path))) & erased

        erased, before = {reader.encode() for reader in readers[::2]}, list(store.dump())
        assert left()
        store.scrub()
        assert not left()
        assert list(store.dump()) == before
        Events(store).add(events, 1)
        assert store._database._writer.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_most_bytes_go_at_once_the_rest_within_the_hour_and_a_sign_in_costs_no_vacuum(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(scrub, "REST", 1e9)
    with closing(open_store(tmp_path, None)) as store:
        store._database._writer.set_trace_callback((statements := []).append)
        Events(store).add([Event("click", f"{name}-reader", "a", 1) for name in "abc"], 0)
        Events(store).join("a-reader", "member", 0)
        store.delete_reader("a-reader")  # as the widget does next
        store.scrub()
        assert "VACUUM" not in statements
        for name in ("b-reader", "c-reader"):
            store.delete_reader(name)
            store.scrub()
            assert name.encode() not in on_disk(tmp_path)
        assert statements.count("VACUUM") == 1
        later = time.time() + 3600
        monkeypatch.setattr(time, "time", lambda: later)
        for _ in range(2):
            store.scrub()
        assert statements.count("VACUUM") == 2


def test_a_scrub_that_a_long_read_holds_up_says_so_and_is_tried_again(tmp_path):
    with closing(open_store(tmp_path, None)) as store:
        Events(store).add([Event("click", "erased-reader", "a", 1)], 0)
        with closing(sqlite3.connect(tmp_path / "store.sqlite", isolation_level=None)) as backup:
            backup.execute("BEGIN").execute("SELECT * FROM batches").fetchall()
            store.delete_reader("erased-reader")
            with pytest.raises(StoreError, match="a long read"):
                store.scrub()
    with closing(open_store(tmp_path, None)) as store:
        store.scrub()
        assert b"erased-reader" not in on_disk(tmp_path)
