"""`export`, on both stores."""

import json
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateformer import cli
from gateformer.commands.export import export
from gateformer.files.articles import read_articles
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from model_store.events.kinds import Event, summed
from model_store.events.traffic import ARTICLES, READ_NEXT
from model_store.feed.counts import NAMES
from service.stores import open_store
from service.stores.base import Retention, Upload
from service.stores.events import Events
from tests.servers import ids, report, upload
from tests.service.stores.conftest import (
    as_counts,
    as_pairs,
    counts_of,
    pairs_of,
    prune,
)
from training.data.click_log import read_clicks
from training.data.negatives import with_negatives
from training.feed.log import Log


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


@pytest.mark.parametrize("seed", range(3))
def test_training_counts_an_export_as_the_store_did(either_store, tmp_path, seed):
    store, rng = open_store(either_store["state"], either_store["redis"]), random.Random(seed)
    articles = [Article(id=id_, title="Ferry") for id_ in "abcdefgh"]
    store.write_articles([Upload(a.id, a.to_json(), "text", b"e") for a in articles], "mft", 0)
    for at in range(1_700_000_000, 1_700_040_000, 100):
        kind, reader = rng.choice(["impression", "click"]), rng.choice([*"123456789", "", "", ""])
        page = rng.choice([None, 1, 7]), None, rng.choice([None, "r1", "r2"])
        Events(store).add([Event(kind, reader, rng.choice("abcdefgh"), at, *page)], at)
    export(store, tmp_path)
    data = with_negatives(
        read_clicks(tmp_path / "clicks.jsonl", articles, FileOptions(), True), None
    )
    log, ids = Log(data.events_between()), [article.id for article in articles]
    trained = [(ARTICLES, at, ids[int(a)], NAMES[int(b)], n) for at, a, b, n in log.counted]
    trained += [(READ_NEXT, at, ids[int(a)], ids[int(b)], n) for at, a, b, n in log.read_next]
    buckets = summed((family, at // 300 * 300, *rest) for family, at, *rest in trained)
    assert (as_counts(buckets), as_pairs(buckets)) == (counts_of(store), pairs_of(store))
    assert len(pairs_of(store)) > 5
    assert (data.found["readers"], len(set(data.reader_ids()))) == (9, 9)


def test_a_story_opened_from_elsewhere_is_no_click_on_the_rail_that_showed_it(tmp_path):
    store, articles = open_store(tmp_path, None), [Article(id=id_, title="Ferry") for id_ in "ab"]
    events = [
        *(Event("impression", reader, id_, 60, 1, None, reader) for reader in "xy" for id_ in "ab"),
        Event("click", "y", "b", 70, request_id="y"),
        Event("click", "y", "b", 71),
        Event("click", "x", "a", 3060),
    ]
    Events(store).add(events[::-1], 4000)
    assert [line["timestamp"][14:19] for line in exported(store, tmp_path)] == [
        *["01:00"] * 4,
        *("01:10", "01:11", "51:00"),
    ]
    log = read_clicks(tmp_path / "clicks.jsonl", articles, FileOptions(), timed=True)
    data = log.impressions
    assert sorted((data.times[n], data.served[n], data.labels[n].tolist()) for n in range(3)) == [
        (60, True, [False, False]),
        (60, True, [False, True]),
        (3060, False, [True]),
    ]
    assert len(log.clicks) == 2


def test_a_dismissal_or_a_goal_is_not_exported(either_store, tmp_path):
    store = open_store(either_store["state"], either_store["redis"])
    others = [
        Event("dismiss", "ada", "a", 70, request_id="r1"),
        Event("dismiss", "ada", "b", 70),
        Event("goal", "ada", "a", 80, request_id="r1", name="subscribe"),
        Event("goal", "bo", "", 80, name="subscribe"),
    ]
    Events(store).add(others, 100)
    assert exported(store, tmp_path) == []
    Events(store).add([Event("impression", "ada", "a", 60, request_id="r1")], 100)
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
    st.sampled_from(["ada", "bo", ""]),
    st.sampled_from(["a", 'b"\n']),
    st.sampled_from([1, 2.5, 3000, 9000]),
    position=st.none(),
    event_id=st.none(),
    request_id=st.sampled_from([None, "r1", "r2"]),
    uncounted=st.booleans(),
)


@settings(max_examples=12)
@given(st.lists(EVENTS, min_size=1, max_size=12))
def test_an_export_has_each_event_that_counted_once(tmp_path_factory, events):
    store = open_store(folder := tmp_path_factory.mktemp("export"), None)
    Events(store).add(events, 10_000)
    lines = exported(store, folder)
    names = "event_type", "user_id", "article_id", "request_id"
    assert Counter(tuple(map(line.get, names)) for line in lines) == Counter(
        (e.type, e.user_id or None, e.article_id, e.request_id) for e in events if not e.uncounted
    )


def test_an_unset_time_that_a_store_holds_becomes_the_time_of_arrival(
    either_store, store_flags, tmp_path, capsys
):
    store, year_one = open_store(either_store["state"], either_store["redis"]), -62_135_596_800
    Events(store).add([Event("click", "ada", "forgotten", year_one)], 1000)
    Events(store).add([Event("click", "ada", "a", year_one), Event("click", "ada", "b", 0)], 86_400)
    prune(store, Retention(3600, 1e9, 1e9, 1e9), 86_400)
    cli.main(["export", "--out", str(tmp_path), *store_flags])
    assert "1 old clicks have no time" in capsys.readouterr().err
    assert [(line["article_id"], line["timestamp"]) for line in exported(store, tmp_path)] == [
        (article, "1970-01-02T00:00:00.000000Z") for article in "ab"
    ]


def test_a_mistyped_folder_is_not_taken_for_an_empty_store(tmp_path):
    with pytest.raises(SystemExit, match="holds no store"):
        cli.main(["export", "--state", str(tmp_path / "stat"), "--out", str(tmp_path / "out")])
    assert list(tmp_path.iterdir()) == []
