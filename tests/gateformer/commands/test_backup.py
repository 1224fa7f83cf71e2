import gzip
from contextlib import closing

import pytest

from gateformer import cli
from service.stores import open_store
from service.stores.base import BeingFilled, Event, Retention
from tests.fixtures.regenerate import NOW, STORES, contents, write_everything
from tests.servers import post, report, upload


def flags(settings):
    return ["--redis", settings["redis"]] if settings["redis"] else ["--state", settings["state"]]


def command(*arguments):
    cli.main(list(map(str, arguments)))


def test_everything_survives_a_move_from_sqlite_to_redis_and_back(tmp_path, redis_url):
    write_everything(first := open_store(tmp_path / "first", None))
    many = [Event("click", f"reader-{n % 700}", str(n), NOW - n % 5) for n in range(1500)]
    first.add_events(many, NOW)
    command("backup", "--state", tmp_path / "first", "--out", tmp_path / "one")
    command("restore", tmp_path / "one", "--redis", redis_url)
    command("backup", "--redis", redis_url, "--out", tmp_path / "two")
    command("restore", tmp_path / "two", "--state", tmp_path / "last")
    copies = open_store(tmp_path, redis_url), open_store(tmp_path / "last", None)
    assert [contents(copy) for copy in copies] == [contents(first)] * 2

    for store in (*copies, first):  # what a backup leaves out has been rebuilt
        assert store.reader("reader-0") == first.reader("reader-0")
        store.add_events([*many[::2], Event("click", "reader-0", "next", NOW)], NOW)
        store.delete_reader("ada")
        store.delete_article("ferry", NOW)
        store.prune(Retention(*[1e9] * 4), NOW)
    assert [contents(copy) for copy in copies] == [contents(first)] * 2


def test_a_running_service_goes_back_to_a_backup_only_when_told_to(start, either_store, tmp_path):
    client = start(**either_store)
    upload(client, {"id": "kept", "title": "Ferry returns"})
    report(client, "click", "kept", user_id="ada")
    before = post(client, user_id="ada")["items"]
    command("backup", *flags(either_store), "--out", tmp_path / "backup")
    client.delete("/articles/kept")
    report(client, "click", "wine-1", 9, user_id="ada")
    with pytest.raises(SystemExit, match="--replace"):
        command("restore", tmp_path / "backup", *flags(either_store))
    assert post(client, user_id="ada")["items"] != before
    command("restore", tmp_path / "backup", *flags(either_store), "--replace")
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
        store.put_pins(b"held", 0)
        with pytest.raises(SystemExit, match=message):
            command("restore", tmp_path / "backup", *flags(either_store), "--replace")
        assert store.pins() == b"held"


def test_an_empty_store_does_not_overwrite_a_backup(redis_url, tmp_path):
    (tmp_path / "backup").write_text("last night's")
    with pytest.raises(SystemExit, match="empty"):
        command("backup", "--redis", redis_url, "--out", tmp_path / "backup")
    assert (tmp_path / "backup").read_text() == "last night's"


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
