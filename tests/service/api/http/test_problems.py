import json

import pytest

from service.api.http.access import RULES
from service.api.http.problems import Problem

JSON = {"Content-Type": "application/json"}
CLICK = {"type": "click", "user_id": "u", "article_id": "a"}
TITLED = {"id": "a", "title": "t"}
TOO_DEEP = json.loads('{"a":' * 40 + "1" + "}" * 40)

INVALID = [
    ("/recommend", {"histroy": []}, "histroy"),
    ("/recommend", {"k": 0}, "k"),
    ("/recommend", {"k": 1001}, "k"),
    ("/recommend", {"history": "N1"}, "history"),
    ("/recommend", {"history": [True]}, "history.0"),
    ("/recommend", {"history": [{"abstract": "x"}]}, "history.0.article.title"),
    ("/recommend", {"history": ["a"] * 1001}, "history"),
    ("/recommend", {"candidates": ["a"] * 10_001}, "candidates"),
    ("/recommend", {"encoder": "bert"}, "encoder"),
    ("/recommend", {"encoder": "pooled", "recall": "sparse"}, "recall"),
    ("/recommend", {"cursor": "made-up"}, "cursor"),
    ("/recommend", {"cursor": "é"}, "cursor"),
    ("/recommend", {"mute": ["?"]}, "mute.0"),
    ("/recommend", {"max_age_hours": float("nan")}, "max_age_hours"),
    ("/recommend", {"as_of": "0001-01-01T00:00:00+10:00"}, "as_of"),
    ("/explain", {"history": ["\ud800"]}, "body"),
    ("/explain", [], "body"),
    ("/articles", {}, "articles"),
    ("/articles", {"articles": [TITLED] * 1001}, "articles"),
    ("/articles", {"articles": [TITLED, TITLED | {"title": "other"}]}, "'a'"),
    ("/articles", {"articles": [TITLED | {"id": ""}]}, "articles.0.id"),
    ("/articles", {"articles": [TITLED | {"published_at": "03/04/2024"}]}, "published_at"),
    ("/articles", {"articles": [TITLED | {"metadata": {"a": "x" * 4096}}]}, "metadata"),
    ("/articles", {"articles": [TITLED | {"metadata": {"a": 10**30}}]}, "metadata"),
    ("/articles", {"articles": [TITLED | {"metadata": {"a": float("nan")}}]}, "metadata"),
    ("/articles", {"articles": [TITLED | {"metadata": TOO_DEEP}]}, "metadata"),
    ("/events", {"events": [CLICK | {"type": "like"}]}, "events.0.type"),
    ("/events", {"events": [CLICK] * 10_001}, "events"),
    ("/pins", {"pins": [{"article_id": id_, "position": 1} for id_ in "ab"]}, "position"),
]


def checked(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = Problem.model_validate(response.json())
    assert problem.status == status
    return problem.detail


def test_an_invalid_body_is_a_problem_that_names_the_field(client):
    for path, body, field in INVALID:
        method = "PUT" if path in ("/articles", "/pins") else "POST"
        response = client.request(method, path, content=json.dumps(body), headers=JSON)
        assert field in checked(response, 422)


def test_every_other_refusal_has_the_same_shape(client):
    for body in (b"{", b"\xff", b"[" * 100_000):
        assert "JSON" in checked(client.post("/recommend", content=body, headers=JSON), 422)
    checked(client.get("/nowhere"), 404)
    checked(client.get("/related/gone"), 404)
    checked(client.get("/recommend"), 405)
    assert "k" in checked(client.get("/related/wine-1?k=0"), 422)
    assert "application/json" in checked(client.post("/recommend", data={"k": 1}), 415)


@pytest.mark.parametrize("announced", [True, False])
def test_a_body_over_the_limit_is_refused(client, announced):
    chunks = [b" " * 2**20] * 9
    body = b"".join(chunks) if announced else iter(chunks)
    checked(client.post("/recommend", content=body, headers=JSON), 413)


@pytest.mark.parametrize("body", [b"", b"\xef\xbb\xbf{}\r\n"])
def test_an_empty_body_and_a_byte_order_mark_are_fine(client, body):
    assert len(client.post("/recommend", content=body, headers=JSON).json()["items"]) == 10


def test_every_openapi_example_works(client):
    document = client.get("/openapi.json").json()
    assert "Problem" in document["components"]["schemas"]
    operations = [(m, p, o) for p, methods in document["paths"].items() for m, o in methods.items()]
    assert {f"{method.upper()} {path}" for method, path, _ in operations} == {
        rule for rule in RULES if " /public/" not in rule
    }
    for method, path, operation in sorted(operations, key=lambda entry: entry[0], reverse=True):
        for parameter in operation.get("parameters", []):
            if parameter["in"] == "path":
                path = path.format(
                    **{parameter["name"]: next(iter(parameter["examples"].values()))["value"]}
                )
        content = operation.get("requestBody", {}).get("content")
        body = content and content["application/json"]["schema"]["examples"][0]
        response = client.request(method, path, json=body)
        assert response.is_success, (method, path, response.text)
    assert client.get("/docs").is_success
