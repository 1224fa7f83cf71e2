import math
from urllib.parse import quote

import pytest

from service.stores.base import Retention
from tests.servers import ids, post, report, upload

FERRY = {
    "id": "ferry",
    "title": "Night ferry returns",
    "abstract": "Cabins for forty.",
    "category": "Travel",
    "tags": ["sea"],
    "authors": ["Åse Ødegård"],
    "url": "https://example.org/ferry",
    "published_at": "2020-01-02T03:04:05Z",
    "updated_at": "2020-01-03T03:04:05Z",
    "expires_at": None,
    "metadata": {"image": {"sizes": [1, 2.5, None]}, "é": "<b>"},
}


@pytest.fixture
def client(start, either_store):
    return start(**either_store)


def test_an_upload_is_encoded_once_and_recommended_at_once(client):
    assert upload(client, FERRY, FERRY | {"id": "twin"}) == {"stored": 2, "encoded": 1}
    assert upload(client, FERRY | {"tags": []}) == {"stored": 1, "encoded": 0}
    body = {"history": ["twin"], "k": 1, "encoder": "pooled", "collapse_duplicates": False}
    (item,) = post(client, **body)["items"]
    assert item["id"] == "ferry"
    assert all(item[key] == FERRY[key] for key in ("category", "url", "published_at", "metadata"))


def test_a_put_replaces_articles_whole_and_stores_all_or_none(client):
    upload(client, FERRY)
    assert client.get("/articles/ferry").json() == FERRY
    upload(client, {"id": "ferry", "title": "Cancelled", "abstract": None})
    assert client.get("/articles/ferry").json()["metadata"] == {}
    assert post(client, tags=["sea"])["items"] == []
    response = client.put("/articles", json={"articles": [FERRY, {"id": "blank", "title": " "}]})
    assert response.status_code == 422
    assert client.get("/articles/ferry").json()["title"] == "Cancelled"


def test_any_string_is_an_id_and_a_deleted_one_is_unknown(client):
    for id_ in ["https://a.example/b?c=d#e", "50%", "a b/", "line\n", "日本", 7]:
        upload(client, {"id": id_, "title": "Night ferry returns"})
        assert ids(post(client, candidates=[id_])) == [str(id_)]
        path = quote(str(id_), safe="")
        assert client.get(f"/articles/{path}").json()["id"] == str(id_)
        assert client.get(f"/related/{path}").status_code == 200
        assert client.delete(f"/articles/{path}").status_code == 204
        assert client.delete(f"/articles/{path}").status_code == 404
        assert post(client, history=[id_])["unknown_ids"] == [str(id_)]


def test_a_second_instance_encodes_nothing_seeds_nothing_and_scores_alike(
    client, start, either_store
):
    upload(client, FERRY)
    client.delete("/articles/wine-1")
    second = start(**either_store)
    assert second.get("/articles/wine-1").status_code == 404
    assert "gateformer_vector_cache_misses_total 0.0" in second.get("/metrics").text
    assert upload(second, FERRY)["encoded"] == 0
    assert post(second, history=["ferry"])["items"] == post(client, history=["ferry"])["items"]


def test_another_article_encoder_reads_only_what_its_bundle_lacks(
    client, start, either_store, paper_bundle
):
    upload(client, FERRY)
    other = start(**either_store, model=paper_bundle.path)
    assert "gateformer_vector_cache_misses_total 1.0" in other.get("/metrics").text
    assert ids(post(other, history=["wine-1"], candidates=["ferry"])) == ["ferry"]


def test_a_reader_of_whom_only_a_visit_is_left_is_not_said_to_be_unknown(start, clock):
    client = start(no_seed=True)
    report(client, "impression", "ferry", user_id="ada", request_id="1~home~a1~0")
    client.engine.store.prune(Retention(0, *[math.inf] * 3), clock.now + 1)
    assert client.get("/users/ada").json() == {"user_id": "ada", "history": [], "events": []}
    client.delete("/users/ada")
    assert client.get("/users/ada").status_code == 404


def test_a_busy_reader_comes_in_pages_that_hold_everything_once(start, either_store, monkeypatch):
    client = start(**either_store, no_seed=True)
    kinds = ["click", "dismiss", "impression"]
    events = [{"type": kinds[n % 3], "user_id": "ada", "article_id": f"a{n}"} for n in range(14)]
    client.post("/events", json={"events": events})
    whole = client.get("/users/ada").json()
    monkeypatch.setattr("service.api.routes.reader_pages.MOST_ROWS", 4)
    pages = [client.get("/users/ada").json()]
    while cursor := pages[-1].get("next_cursor"):
        pages.append(client.get("/users/ada", params={"cursor": cursor}).json())
    assert len(pages) == 6
    for part in ("history", "dismissed", "events"):
        assert [row for page in pages for row in page.get(part, [])] == whole[part]
