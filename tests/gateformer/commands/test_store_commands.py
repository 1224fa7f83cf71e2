"""`export` and `batch`, on both stores."""

import json

import pytest

from gateformer import cli
from service.stores.base import Retention
from tests.servers import post, report, upload
from training.data.click_log import read_clicks
from training.data.own_files import FileOptions, read_articles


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
    assert client.engine.article("=007") in articles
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
