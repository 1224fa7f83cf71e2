"""A migration beside other workers, a kill, a full store and a process of the format before."""

import gzip
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, nullcontext

import orjson
import pytest
import redis

from gateformer import cli
from model_store.events.kinds import Event
from model_store.feed.counts import DAY
from service.stores import open_store
from service.stores.backups import read_backup
from service.stores.base import FORMAT, BeingFilled, StoreError
from service.stores.redis.keys import TAG
from tests.fixtures.regenerate import NOW, STORES, contents
from tests.servers import free_port, redis_server
from tests.service.stores.conftest import FOREVER, Count, counts_of, store_flags

pytestmark = pytest.mark.slow
WORKERS = """
import itertools, json, os, pathlib, sqlite3, sys
from redis import Redis
import service.stores.redis.store
from service.stores import open_store

steps, connect, run = itertools.count(1), sqlite3.connect, Redis.execute_command

def step(*_):
    if next(steps) == fatal:
        os.kill(os.getpid(), 9)

def traced(*arguments, **options):
    (db := connect(*arguments, **options)).set_trace_callback(step)
    db.execute("PRAGMA cache_size = 1")  # so that unfinished work reaches the disk
    return db

sqlite3.connect, Redis.execute_command = traced, lambda *a, **k: step() or run(*a, **k)
for state, url, count, fatal in map(json.loads, sys.stdin):
    gate, opening = os.pipe()
    for _ in range(count):
        if not os.fork():
            os.close(opening)
            os.read(gate, 1)
            open_store(pathlib.Path(state), url).head()
            os._exit(0)
    os.close(opening)
    print([os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(count)], flush=True)
"""
"""For each line, some processes open a store at once, and die at the statement or command named."""


@pytest.fixture(scope="module")
def workers():
    """Gives their exit codes."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WORKERS], bufsize=0, **pipes) as parent:

        def workers(state, url, count, fatal=0):
            parent.stdin.write(orjson.dumps([str(state), url, count, fatal]) + b"\n")
            return orjson.loads(parent.stdout.readline())

        yield workers


@pytest.fixture
def killed(workers):
    def killed(state, url, fatal):
        (code,) = workers(state, url, 1, fatal)
        assert code in (0, -signal.SIGKILL)
        if url:  # as if its leases' few seconds had passed
            with redis.Redis.from_url(url) as client:
                for name in ("upgrading", "filling"):
                    if 0 < client.pttl(key := f"gateformer:{TAG}{name}") <= 5000:
                        client.delete(key)
        return code != 0

    return killed


@pytest.fixture
def old(request, tmp_path):
    """The folder and the URL of a store of format 1, unless another is named."""
    kind, _, number = request.param.partition(" ")
    state = shutil.copytree(STORES / (number or "1"), tmp_path / "old")
    with redis_server(state, free_port()) if kind == "redis" else nullcontext() as url:
        yield state, url


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with closing(open_store(tmp_path_factory.mktemp("whole"), None)) as store:
        store.fill(read_backup(STORES / "1/backup.gz"))
        return contents(store)


def held(state, url):
    with closing(open_store(state, url)) as store:
        return contents(store)


def click_as_format_1(url, user_id):
    """With that release's own script."""
    script = "#!lua flags=\n" + (STORES / "1/store.lua").read_text("utf-8")
    event = orjson.dumps(tuple(Event("click", user_id, "old", 10)))
    with redis.Redis.from_url(url) as client:
        return client.eval(script, 0, "add_events", NOW, user_id, 300, 1000, event, 0)


@pytest.mark.parametrize("old", ["sqlite", "redis"], indirect=True)
@pytest.mark.parametrize("is_new", [False, True])
def test_workers_that_start_at_once_all_open_the_store(old, is_new, whole, workers):
    state, url = old
    if is_new:
        shutil.rmtree(state) if not url else redis.Redis.from_url(url).flushall()
    assert workers(state, url, 3) == [0] * 3
    assert held(state, url) == ({"head": [(None, None)]} if is_new else whole)


def as_it_stands(state, url):
    if url:
        with redis.Redis.from_url(url) as client:
            return {key: client.dump(key) for key in client.scan_iter()}
    with closing(sqlite3.connect(state / "store.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def unsorted(backup):
    """Its format, and the rows of each table as the release of that format would read them."""
    header, *lines = map(orjson.loads, gzip.decompress(backup.read_bytes()).splitlines())
    return header, Counter((table, *row) for table, rows in lines for row in rows)


EVERY_OLD_STORE = [
    f"{kind} {number}" for kind in ("sqlite", "redis") for number in range(1, FORMAT)
]


@pytest.mark.parametrize("old", EVERY_OLD_STORE, indirect=True)
def test_no_command_that_reads_upgrades_and_the_service_makes_a_backup_first(old, bundle, tmp_path):
    (state, url), before = old, as_it_stands(*old)
    where = store_flags({"state": state, "redis": url})
    cli.main(["backup", *where, "--out", str(tmp_path / "backup")])
    cli.main(["export", *where, "--out", str(tmp_path / "export")])
    with pytest.raises(SystemExit, match="start the service to upgrade it"):
        cli.main(["batch", *where, "--model", str(bundle.path), "--out", str(tmp_path / "batch")])
    with pytest.raises(SystemExit, match="not empty"):
        cli.main(["restore", str(tmp_path / "backup"), *where])
    assert as_it_stands(*old) == before

    open_store(*old).close()
    (own,) = state.glob("store.*.backup")
    assert unsorted(own) == unsorted(tmp_path / "backup") == unsorted(state / "backup.gz")
    cli.main(["export", *where, "--out", str(tmp_path / "upgraded")])
    exports = (tmp_path / name / "clicks.jsonl" for name in ("export", "upgraded"))
    assert len({frozenset(path.read_text().splitlines()) for path in exports}) == 1


def test_the_backup_from_before_an_upgrade_goes_when_its_events_would(start, tmp_path, clock):
    clock.now = time.time()
    engine = start(state=shutil.copytree(STORES / "1", tmp_path / "state")).engine
    for kept in (True, False):
        clock.now += 0.6 * DAY
        engine.prune(FOREVER._replace(events=DAY))
        assert (tmp_path / "state/store.format-1.backup").exists() == kept


@pytest.mark.parametrize("old", ["sqlite 1", "sqlite 3", "redis 1", "redis 3"], indirect=True)
def test_a_migration_that_is_killed_again_and_again_ends_as_a_whole_one_does(old, killed, tmp_path):
    before, fatal = as_it_stands(*old), 12
    while killed(*old, fatal):
        assert old[1] or as_it_stands(*old) == before or as_it_stands(*old)[0] == (FORMAT,)
        fatal = int(fatal * (1.5 if old[1] else 4))
    assert fatal > 50
    with closing(open_store(tmp_path / "whole", None)) as whole:
        whole.fill(read_backup(old[0] / "backup.gz"))
        assert held(*old) == contents(whole)
    if old[1]:
        untagged = {key for key in as_it_stands(*old) if b"{" not in key}
        assert untagged == {b"gateformer:meta", b"gateformer:filling"}


@pytest.mark.parametrize("old", ["redis"], indirect=True)
def test_an_instance_of_format_1_is_refused_from_the_start_and_loses_nothing(old, killed):
    state, url = old
    assert click_as_format_1(url, "before") == 1
    assert killed(state, url, 30)
    with pytest.raises(redis.ResponseError, match="FILLING"):
        click_as_format_1(url, "during")
    with closing(open_store(state, url)) as store:
        with pytest.raises(redis.ResponseError, match="FILLING"):
            click_as_format_1(url, "after")
        assert counts_of(store, 0, 0) == [Count(0, "old", 0, 1)]
        assert [len([*store.batches(name)]) for name in ("before", "during", "after")] == [1, 0, 0]


@pytest.mark.parametrize("is_refilled", [False, True])
def test_a_redis_that_began_at_a_later_format_refuses_format_1(redis_url, tmp_path, is_refilled):
    store = open_store(tmp_path, redis_url)
    if is_refilled:
        redis.Redis.from_url(redis_url).flushall()
        store.fill([])
    with pytest.raises(redis.ResponseError, match="FILLING"):
        click_as_format_1(redis_url, "ada")


def test_an_emptied_redis_that_format_1_wrote_to_first_is_migrated_again(redis_url, tmp_path):
    open_store(tmp_path, redis_url).close()
    redis.Redis.from_url(redis_url).flushall()
    click_as_format_1(redis_url, "ada")
    assert counts_of(open_store(tmp_path, redis_url)) == [Count(0, "old", 0, 1)]


@pytest.mark.parametrize("old", ["redis"], indirect=True)
def test_a_restore_of_format_1_that_was_cut_short_is_not_migrated_but_can_be_redone(old, whole):
    redis.Redis.from_url(old[1]).set("gateformer:filling", "its token")
    with pytest.raises(BeingFilled):
        open_store(*old)
    cli.main(["restore", str(STORES / "1/backup.gz"), "--redis", old[1], "--replace"])
    assert held(*old) == whole


@pytest.mark.parametrize("old", ["redis 1", "redis 3"], indirect=True)
@pytest.mark.parametrize("lack", ["maxmemory", "backup failed"])
def test_an_upgrade_that_finds_no_room_leaves_redis_to_its_release(old, lack):
    (state, url), before = old, as_it_stands(*old)
    client = redis.Redis.from_url(url)
    if lack == "maxmemory":
        client.config_set("maxmemory", client.info()["used_memory"] + 2**20)
    with pytest.raises(StoreError, match=lack):
        open_store(state if lack == "maxmemory" else state / "dump.rdb/state", url)
    assert as_it_stands(*old) == before


@pytest.mark.parametrize("old", ["sqlite"], indirect=True)
def test_a_process_of_format_1_cannot_log_a_write_to_a_migrated_file(old):
    """Its every write of articles, pins or events ends with this statement, and so is undone."""
    append = "INSERT INTO changes VALUES (NULL, '', '', 0, '{}')"
    with closing(sqlite3.connect(old[0] / "store.sqlite", isolation_level=None)) as db:
        db.execute(append)
        open_store(*old).close()
        with pytest.raises(sqlite3.OperationalError, match="no such table"):
            db.execute(append)
