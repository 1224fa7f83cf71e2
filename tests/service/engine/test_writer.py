"""Editors' changes against what sources send."""

import orjson
import pytest
import redis

from gateformer.commands.export import export
from service.stores.backups import read_backup, write_backup
from service.stores.base import YEAR, Retention
from tests.servers import ids, post, upload

FERRY = {"id": "ferry", "title": "Ferry sinks", "tags": ["sea"], "metadata": {"n": 2**63 + 1}}


@pytest.fixture
def client(start, either_store):
    client = start(**either_store, no_seed=True)
    upload(client, FERRY)
    return client


def patch(client, **fields):
    response = client.patch("/articles/ferry", json=fields)
    assert response.status_code == 200, response.text
    return response.json()


def stored(client, *names):
    article = client.get("/articles/ferry").json()
    return [article[name] for name in names]


def test_an_editors_fields_outlive_the_source_until_each_is_given_back(client):
    before = client.get("/articles/ferry").json()
    assert patch(client, title="Ferry late", tags=None) == before | {
        "title": "Ferry late",
        "tags": [],
    }
    upload(client, FERRY | {"title": "Ferry lost", "abstract": "At sea."})
    assert stored(client, "title", "abstract", "tags") == ["Ferry late", "At sea.", []]
    assert client.delete("/articles/ferry").status_code == 204
    assert client.patch("/articles/ferry", json={"title": "Gone"}).status_code == 404
    upload(client, FERRY | {"title": "Ferry found"})
    assert client.get("/edits/ferry").json()["fields"] == {
        "title": {"value": "Ferry late", "source": "Ferry found"},
        "tags": {"value": [], "source": ["sea"]},
    }

    assert client.delete("/edits/ferry?field=title").status_code == 204
    assert stored(client, "title", "tags") == ["Ferry found", []]
    client.delete("/edits/ferry")
    assert client.get("/articles/ferry").json() == before | {"title": "Ferry found"}
    assert client.get("/edits/ferry").json() == {"fields": {}, "deleted": False, "at": None}


def test_a_faulty_edit_changes_nothing(start):
    client = start(no_seed=True)
    upload(client, FERRY)
    for body in ({"title": None}, {"title": " "}, {"id": "other"}, {"colour": 1}, {"url": 5}):
        assert client.patch("/articles/ferry", json=body | {"abstract": "A"}).status_code == 422
    assert client.delete("/edits/ferry?field=titel").status_code == 422
    assert patch(client, id="ferry")["abstract"] == ""
    assert client.get("/edits/ferry").json()["fields"] == {}


def test_a_withdrawn_story_leaves_every_page_and_no_upload_brings_it_back(client, clock):
    pins = [{"article_id": "ferry", "position": 1}]
    client.put("/pins", json={"pins": pins})
    client.put("/rails/home", json={"pins": pins})
    upload(client, {"id": "other", "title": "Comet"})

    def is_shown():
        asked = [{"rail": "home"}, {"ranker": "newest"}, {"candidates": ["ferry"]}]
        answers = [*(post(client, **body) for body in asked), client.get("/related/other").json()]
        (shown,) = {"ferry" in ids(answer) for answer in answers}
        return shown

    assert is_shown()
    patch(client, expires_at=clock.now)
    upload(client, FERRY)
    assert not is_shown()
    client.delete("/edits/ferry?field=expires_at")
    assert is_shown()
    assert client.delete("/articles/ferry?hold=true").status_code == 204
    assert upload(client, FERRY) == {"stored": 0, "encoded": 0, "deleted": 1}
    client.delete("/edits/ferry?field=title")
    upload(client, FERRY)
    assert not is_shown()
    client.delete("/edits/ferry")
    upload(client, FERRY)
    assert is_shown()


def test_a_write_that_a_rival_overtakes_loses_nothing_of_either(client, start, either_store):
    rival, store = start(**either_store), client.engine.store

    def overtaken_by(write):
        def once(*given, **named):
            del store.write_articles
            write()
            return store.write_articles(*given, **named)

        store.write_articles = once

    overtaken_by(lambda: patch(rival, title="Ferry late"))
    assert upload(client, FERRY | {"abstract": "One"}) == {"stored": 1, "encoded": 2}
    assert stored(client, "title", "abstract") == ["Ferry late", "One"]
    overtaken_by(lambda: upload(rival, FERRY | {"abstract": "Two"}))
    assert patch(client, category="travel")["abstract"] == "Two"
    overtaken_by(lambda: rival.delete("/articles/ferry"))
    assert client.patch("/articles/ferry", json={"url": "/ferry"}).status_code == 404


def test_edits_outlast_a_restore_a_new_model_a_lost_store_and_the_articles_retention(
    start, redis_url, tmp_path, paper_bundle, clock
):
    first = start(no_seed=True)
    upload(first, FERRY)
    patch(first, title="Ferry late", updated_at=clock.now)
    write_backup(first.engine.store, tmp_path / "backup")
    export(first.engine.store, tmp_path / "out")
    exported = orjson.loads((tmp_path / "out" / "articles.jsonl").read_bytes())
    assert exported.keys() == {*FERRY, "updated_at"}

    client = start(state=tmp_path / "other", redis=redis_url, no_seed=True, model=paper_bundle.path)
    engine = client.engine
    engine.store.fill(read_backup(tmp_path / "backup"), replace=True)
    engine.follower.poll()
    patch(client, category="travel")
    engine.follower.poll()
    with redis.Redis.from_url(redis_url) as server:
        server.flushall()
    engine.follower.poll()

    def after(seconds):
        clock.now += seconds
        engine.store.put_marks(pruned_at=clock.now)
        engine.prune(Retention(*[60] * 4))
        assert client.get("/articles/ferry").status_code == 404
        upload(client, FERRY)
        return stored(client, "title", "category")

    assert after(YEAR - 1) == after(YEAR - 1) == ["Ferry late", "travel"]
    assert after(YEAR + 1) == ["Ferry sinks", ""]
