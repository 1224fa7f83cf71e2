import gzip
import os
import random
import shutil
from contextlib import closing
from itertools import islice

import pytest
import redis

from gateformer import cli
from model_store.events.kinds import Event
from service.stores import open_store
from service.stores.base import PINS, BeingFilled, Retention, Upload
from service.stores.events import Events
from tests.fixtures.regenerate import NOW, STORES, contents, write_everything
from tests.servers import free_port, post, redis_server, report, upload
from tests.service.stores.conftest import (
    all_events,
    prune,
    random_batches,
    store_flags,
)


def command(*arguments):
    cli.main(list(map(str, arguments)))


def test_everything_survives_a_move_from_sqlite_to_redis_and_back(tmp_path, redis_url):
    write_everything(first := open_store(tmp_path / "first", None))
    many = [Event("click", f"reader-{n % 700}", str(n), NOW - n % 5) for n in range(1500)]
    Events(first).add(many, NOW)
    command("backup", "--state", tmp_path / "first", "--out", tmp_path / "one")
    command("restore", tmp_path / "one", "--redis", redis_url)
    command("backup", "--redis", redis_url, "--out", tmp_path / "two")
    command("restore", tmp_path / "two", "--state", tmp_path / "last")
    copies = open_store(tmp_path, redis_url), open_store(tmp_path / "last", None)
    assert [contents(copy) for copy in copies] == [contents(first)] * 2

    for store in (*copies, first):  # what a backup leaves out has been rebuilt
        assert Events(store).reader("reader-0") == Events(first).reader("reader-0")
        Events(store).add([*many[::2], Event("click", "reader-0", "next", NOW)], NOW)
        store.delete_reader("ada")
        store.write_articles([], "", NOW, deleting=["ferry"])
        prune(store, Retention(*[1e9] * 4), NOW)
    assert [contents(copy) for copy in copies] == [contents(first)] * 2


def test_a_running_service_goes_back_to_a_backup_only_when_told_to(start, either_store, tmp_path):
    client = start(**either_store)
    upload(client, {"id": "kept", "title": "Ferry returns"})
    report(client, "click", "kept", user_id="ada")
    before = post(client, user_id="ada")["items"]
    command("backup", *store_flags(either_store), "--out", tmp_path / "backup")
    client.delete("/articles/kept")
    report(client, "click", "wine-1", 9, user_id="ada")
    with pytest.raises(SystemExit, match="--replace"):
        command("restore", tmp_path / "backup", *store_flags(either_store))
    assert post(client, user_id="ada")["items"] != before
    command("restore", tmp_path / "backup", *store_flags(either_store), "--replace")
    client.engine.follower.poll()
    assert post(client, user_id="ada")["items"] == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "damaged"),
        (lambda data: b"", "not a backup"),
        (lambda data: gzip.compress(b'{"gateformer_backup": 99}\n'), "store format 99"),
    ],
)
def test_a_bad_backup_replaces_nothing(either_store, tmp_path, damage, message):
    (tmp_path / "backup").write_bytes(damage((STORES / "1/backup.gz").read_bytes()))
    with closing(open_store(either_store["state"], either_store["redis"])) as store:
        store.put_document(PINS, "", b"held", 0)
        with pytest.raises(SystemExit, match=message):
            command("restore", tmp_path / "backup", *store_flags(either_store), "--replace")
        assert store.documents(PINS)[""] == b"held"


@pytest.mark.parametrize("name", ["backup", "export", "batch"])
def test_an_empty_store_overwrites_no_earlier_file(redis_url, tmp_path, bundle, name):
    (earlier := tmp_path / "clicks.jsonl").write_text("last night's")
    more = {"batch": [earlier, "--model", bundle.path], "backup": [earlier], "export": [tmp_path]}
    with pytest.raises(SystemExit, match="empty"):
        command(name, "--redis", redis_url, "--out", *more[name])
    assert earlier.read_text() == "last night's"
    assert redis.Redis.from_url(redis_url).keys() == []


def test_a_store_that_came_back_without_its_readers_does_not_overwrite_a_backup(
    start, redis_url, tmp_path
):
    client, nightly = (
        start(redis=redis_url),
        ("backup", "--redis", redis_url, "--out", tmp_path / "b"),
    )
    report(client, "click", "wine-1", 10)
    command(*nightly)
    report(client, "click", "wine-1")
    command(*nightly)
    good = (tmp_path / "b").read_bytes()
    redis.Redis.from_url(redis_url).flushall()
    client.engine.follower.poll()
    report(client, "click", "wine-1", 2)
    with pytest.raises(SystemExit, match="holds 11 readers and the store only 2"):
        command(*nightly)
    assert (tmp_path / "b").read_bytes() == good


@pytest.mark.parametrize("seed", range(3))
def test_a_backup_under_writes_and_the_same_events_again_count_exactly(
    either_store, tmp_path, seed
):
    rng, store = random.Random(seed), open_store(either_store["state"], either_store["redis"])
    batches = [
        [
            event._replace(
                user_id=f"reader {rng.randrange(80)}",
                event_id=f"{number}.{place}",
                request_id=event.request_id and f"r{rng.randrange(9)}~home~a1~0",
            )
            for place, event in enumerate(batch)
        ]
        for number, batch in enumerate(random_batches(rng, 150))
    ]
    unsent, copy = iter(batches), open_store(tmp_path / "copy", None)
    for batch in islice(unsent, 30):
        Events(store).add(batch, 0)

    def between_writes():
        for rows in store.dump():
            yield rows
            Events(store).add(next(unsent, []), 0)

    copy.fill(between_writes())
    for batch in unsent:
        Events(store).add(batch, 0)
    assert len(all_events(copy)) < len(all_events(store))
    for batch in batches:
        Events(copy).add(batch, 0)
    assert contents(copy) == contents(store)
    if either_store["redis"]:
        assert redis.Redis.from_url(either_store["redis"]).keys("*:aside") == []


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"no database" * 99, lambda data: data[:8192] + b"\xff" * (len(data) - 8192)],
)
def test_a_restore_sets_a_damaged_file_aside(tmp_path, damage):
    with closing(open_store(state := tmp_path / "state", None)) as store:
        write_everything(store)
        expected = contents(store)
    command("backup", "--state", state, "--out", tmp_path / "backup")
    (state / "store.sqlite").write_bytes(damaged := damage((state / "store.sqlite").read_bytes()))
    with pytest.raises(SystemExit, match="give --replace"):
        command("restore", tmp_path / "backup", "--state", state)
    command("restore", tmp_path / "backup", "--state", state, "--replace")
    assert contents(open_store(state, None)) == expected
    assert [path.read_bytes() for path in state.glob("store.damaged-*.sqlite")] == [damaged]


@pytest.mark.parametrize("hides_its_limit", [False, True])
def test_a_restore_that_would_not_fit_in_redis_removes_nothing(tmp_path, hides_its_limit):
    rng, large = random.Random(0), open_store(tmp_path / "large", None)
    large.write_articles(
        [Upload(str(n), b"{}", str(n), rng.randbytes(1686)) for n in range(4000)], "", 0
    )
    Events(large).add([Event("click", str(n), "1", NOW, event_id=str(n)) for n in range(9000)], NOW)
    command("backup", "--state", tmp_path / "large", "--out", tmp_path / "backup")
    with redis_server(tmp_path, free_port()) as url:
        raw, store = redis.Redis.from_url(url), open_store(tmp_path, url)
        raw.execute_command("ACL SETUSER site on >p ~* +@all", *["-@dangerous"] * hides_its_limit)
        restore = (
            "restore",
            tmp_path / "backup",
            "--replace",
            "--redis",
            url.replace("//", "//site:p@"),
        )
        command(*restore)
        needed = raw.info()["used_memory"]
        raw.config_set("maxmemory", int(1.5 * needed))
        command(*restore)  # in place of as much
        store.fill([], replace=True)
        write_everything(store)
        before = contents(store)
        raw.config_set("maxmemory", needed)
        with pytest.raises(SystemExit, match=r"no room .* nothing was changed"):
            command(*restore)
        assert contents(store) == before


def test_only_the_owner_can_read_what_names_readers(start, bundle, tmp_path):
    mask = os.umask(0)
    try:
        state = shutil.copytree(
            STORES / "3", tmp_path / "old", ignore=shutil.ignore_patterns("[bd]*")
        )
        open_store(state, None).close()
        report(start(), "click", "wine-1")
        where = "--state", tmp_path / "state"
        command("backup", *where, "--out", tmp_path / "backup")
        command("export", *where, "--out", tmp_path / "export")
        command("batch", *where, "--model", bundle.path, "--out", tmp_path / "letters")
        command("restore", tmp_path / "backup", "--state", tmp_path / "restored")
    finally:
        os.umask(mask)
    paths = [*tmp_path.rglob("*")]
    assert {"store.sqlite-wal", "store.format-3.backup"} <= {path.name for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_restore_to_redis_that_was_cut_short_is_never_served(start, redis_url, tmp_path):
    def cut_short():
        yield "articles", [("a", "text", 0, b'{"id": "a", "title": "Ferry"}')]
        raise KeyboardInterrupt

    client, store = start(redis=redis_url), open_store(tmp_path, redis_url)
    with pytest.raises(KeyboardInterrupt):
        store.fill(cut_short(), replace=True)
    with pytest.raises(BeingFilled, match="run it again"):
        store.fill([])
    assert client.delete("/articles/wine-1").status_code == 503
    answer = post(client, history=["wine-1"])
    assert (answer["degraded"], len(answer["items"])) == (["stale_catalogue"], 10)
    command("restore", STORES / "1/backup.gz", "--redis", redis_url)
    client.engine.follower.poll()
    assert client.get("/articles").json()["total"] == 2
