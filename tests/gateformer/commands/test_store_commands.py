"""`export` and `batch`, on both stores."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateformer import cli
from gateformer.commands.export import export
from gateformer.files.articles import read_articles
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from service.stores import open_store
from service.stores.base import Event, Retention
from tests.servers import ids, post, report, upload
from training.data.click_log import read_clicks


@pytest.fixture
def store_flags(either_store):
    url = either_store["redis"]
    return ["--redis", url] if url else ["--state", str(either_store["state"])]


def test_an_export_reads_back_as_the_impressions_that_were_reported(
    start, either_store, store_flags, clock, tmp_path
):
    client = start(**either_store)
    odd = {
        "id": "=007",
        "title": 'A "new"\nstory',
        "tags": ["a,b"],
        "published_at": "2024-04-03T09:30:00.5Z",
    }
    upload(client, odd | {"metadata": {"w": [1]}})
    report(client, "click", "wine-1", user_id="ada")
    clock.now += 86_400
    client.engine.prune(Retention(3600, 1e9, 1e9, 1e9))  # now only her history holds that click
    for named in ({}, {"request_id": "r"}):
        for article in ("=007", "wine-2"):
            report(client, "impression", article, user_id="ada", **named)
        clock.now += 20
        report(client, "click", "wine-2" if named else "=007", user_id="ada", **named)
        clock.now += 600

    cli.main(["export", "--out", str(tmp_path), *store_flags])
    articles = read_articles(tmp_path / "articles.jsonl", FileOptions())
    assert len(articles) == 401
    assert Article(**client.get("/articles/=007").json()) in articles
    data = read_clicks(tmp_path / "clicks.jsonl", articles, FileOptions(), timed=True).impressions
    assert [
        (
            [articles[row].id for row in data.histories[n]],
            {
                articles[row].id: label
                for row, label in zip(data.slates[n], data.labels[n], strict=True)
            },
        )
        for n in range(len(data))
    ] == [
        ([], {"wine-1": True}),
        (["wine-1"], {"=007": True, "wine-2": False}),
        (["wine-1", "=007"], {"=007": False, "wine-2": True}),
    ]


def exported(store, out):
    export(store, out)
    return list(map(json.loads, (out / "clicks.jsonl").read_text().splitlines()))


def test_an_article_shown_clicked_and_then_viewed_is_one_line(either_store, tmp_path):
    store = open_store(either_store["state"], either_store["redis"])
    events = [
        Event("impression", "ada", "a", 60, 1, request_id="r1"),
        Event("impression", "ada", "b", 60, 2, request_id="r1"),
        Event("click", "ada", "b", 70, request_id="r1"),
        Event("click", "ada", "b", 71),
        Event("impression", "bo", "a", 80, 1, request_id="r2"),
        Event("click", "cy", "a", 90, 4, request_id="r3"),
        Event("click", "cy", "a", 91),
        Event("click", "bo", "b", 100),
        Event("click", "bo", "a", 3720),
    ]
    store.add_events(events[::-1], 4000)
    names = "user_id", "article_id", "clicked", "position", "request_id"
    assert [
        (line["timestamp"][11:19], *map(line.get, names)) for line in exported(store, tmp_path)
    ] == [
        ("00:01:00", "ada", "a", False, 1, "r1"),
        ("00:01:10", "ada", "b", True, 2, "r1"),
        ("00:01:20", "bo", "a", False, 1, "r2"),
        ("00:01:30", "cy", "a", True, 4, "r3"),
        ("00:01:40", "bo", "b", True, None, None),
        ("01:02:00", "bo", "a", True, None, None),
    ]


def test_a_dismissal_or_a_goal_is_not_exported(either_store, tmp_path):
    store = open_store(either_store["state"], either_store["redis"])
    others = [
        Event("dismiss", "ada", "a", 70, request_id="r1"),
        Event("dismiss", "ada", "b", 70),
        Event("goal", "ada", "a", 80, request_id="r1", name="subscribe"),
        Event("goal", "bo", "", 80, name="subscribe"),
    ]
    store.add_events(others, 100)
    assert exported(store, tmp_path) == []
    store.add_events([Event("impression", "ada", "a", 60, request_id="r1")], 100)
    assert [(row["article_id"], row["clicked"]) for row in exported(store, tmp_path)] == [
        ("a", False)
    ]


def test_each_command_keeps_to_its_namespace(start, redis_url, bundle, tmp_path, capsys):
    for site in ("north", "south"):
        client = start(redis=redis_url, namespace=site, no_seed=True)
        upload(client, {"id": site, "title": "Ferry", "published_at": 1e9})
        client.put(f"/rails/{site}", json={"query": {"exclude_read": False}}).raise_for_status()
        report(client, "click", site, user_id=f"{site}erner")

    def run(namespace, *argv):
        cli.main([*map(str, argv), "--redis", redis_url, "--namespace", namespace])
        return capsys.readouterr().out

    run("north", "backup", "--out", tmp_path / "backup")
    run("copy", "restore", tmp_path / "backup")
    run("copy", "export", "--out", tmp_path)
    assert json.loads((tmp_path / "clicks.jsonl").read_text())["user_id"] == "northerner"
    model, letters = f"--model={bundle.path}", tmp_path / "letters.jsonl"
    run("copy", "batch", model, "--out", letters, "--query", '{"rail": "north"}')
    assert ids(json.loads(letters.read_text())) == ["north"]
    assert ids(json.loads(run("south", "explain", model, "--rail=south", "--json"))) == ["south"]
    with pytest.raises(SystemExit, match="go with --model"):
        cli.main(["recommend", "--namespace", "south"])


EVENTS = st.builds(
    Event,
    st.sampled_from(["impression", "click"]),
    st.sampled_from(["ada", "bo"]),
    st.sampled_from(["a", 'b"\n']),
    st.sampled_from([1, 2.5, 3000, 9000]),
    position=st.none(),
    event_id=st.none(),
    request_id=st.sampled_from([None, "r1", "r2"]),
)


@settings(max_examples=12)
@given(st.lists(EVENTS, max_size=12))
def test_an_export_loses_no_click_and_no_page_and_repeats_nothing(tmp_path_factory, events):
    store = open_store(folder := tmp_path_factory.mktemp("export"), None)
    store.add_events(events, 10_000)
    lines = exported(store, folder)
    rows = [(line["user_id"], line["article_id"], line["impression_id"]) for line in lines]
    assert len(set(rows)) == len(rows)
    assert {row[:2] for row, line in zip(rows, lines, strict=True) if line["clicked"]} == {
        event[1:3] for event in events if event.type == "click"
    }
    assert {row for row, line in zip(rows, lines, strict=True) if line["request_id"]} == {
        (*event[1:3], event.request_id) for event in events if event.request_id
    }


def test_an_unset_time_that_a_store_holds_becomes_the_time_of_arrival(
    either_store, store_flags, tmp_path, capsys
):
    store, year_one = open_store(either_store["state"], either_store["redis"]), -62_135_596_800
    store.add_events([Event("click", "ada", "forgotten", year_one)], 1000)
    store.add_events([Event("click", "ada", "a", year_one), Event("click", "ada", "b", 0)], 86_400)
    store.prune(Retention(3600, 1e9, 1e9, 1e9), 86_400)
    cli.main(["export", "--out", str(tmp_path), *store_flags])
    assert "1 old clicks have no time" in capsys.readouterr().err
    assert [(line["article_id"], line["timestamp"]) for line in exported(store, tmp_path)] == [
        (article, "1970-01-02T00:00:00.000000Z") for article in "ab"
    ]


def test_batch_writes_what_the_service_would_answer(
    start, either_store, store_flags, bundle, tmp_path, clock
):
    clock.now = 1_700_000_000
    client, out = start(**either_store), tmp_path / "letters.jsonl"
    for reader, article in {"ada": "wine-1", "bo": "tennis-1"}.items():
        report(client, "click", article, user_id=reader)
    query = {"k": 3, "categories": ["food"], "as_of": "2023-11-15T00:00:00Z"}
    flags = [
        "batch",
        "--model",
        str(bundle.path),
        "--out",
        str(out),
        "--query",
        json.dumps(query),
        *store_flags,
    ]
    (tmp_path / "users.txt").write_text("\ufeffbo\r\n\r\nnew\r\n", "utf-8")
    for more, readers in [
        ([], {"ada", "bo"}),
        (["--users", str(tmp_path / "users.txt")], {"bo", "new"}),
    ]:
        cli.main(flags + more)
        written = {
            line["user_id"]: line["items"] for line in map(json.loads, out.read_text().splitlines())
        }
        assert written == {
            reader: post(client, user_id=reader, **query)["items"] for reader in readers
        }


def test_a_mistyped_folder_is_not_taken_for_an_empty_store(tmp_path):
    with pytest.raises(SystemExit, match="holds no store"):
        cli.main(["export", "--state", str(tmp_path / "stat"), "--out", str(tmp_path / "out")])
    assert list(tmp_path.iterdir()) == []
