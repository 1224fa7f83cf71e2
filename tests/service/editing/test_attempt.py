"""No save is lost, whoever else saves at that moment."""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.servers import served, upload
from tests.service.stores.conftest import store_flags

FERRY = {"id": "ferry", "title": "Ferry sinks", "metadata": {"n": 2**63 + 1, "é": 1e-7}}
PIN = {"article_id": "ferry", "position": 1, "until": "2031-01-01T00:00:00.25+02:00"}
EDITORS = ["ann", "bo", "cy", "di"]


def test_every_write_needs_the_tag_of_what_it_replaces_if_it_gives_one(start, either_store):
    client = start(**either_store, no_seed=True)
    upload(client, FERRY)
    client.put("/rails/home", json={})
    writes = [
        ("/pins", "PUT /pins", {"pins": [PIN]}),
        ("/rails/home", "PUT /rails/home", {"pins": [PIN], "query": {"k": 2}}),
        ("/rails/home", "DELETE /rails/home", None),
        ("/articles/ferry", "PUT /articles", {"articles": [FERRY | {"tags": ["sea"]}]}),
        ("/articles/ferry", "PATCH /articles/ferry", {"title": "Ferry late", "tags": None}),
        ("/articles/ferry", "DELETE /edits/ferry", None),
        ("/articles/ferry", "DELETE /articles/ferry?hold=true", None),
    ]
    proxied = ['"{}"', 'W/"{}"', '"{}-gzip"', '"other", "{}"', '"{}"', "*", '"{}"']
    for (path, route, body), form in zip(writes, proxied, strict=True):

        def write(tag, route=route, body=body):
            return client.request(*route.split(), json=body, headers={"If-Match": tag})

        tag = client.get(path).headers["ETag"]
        assert [write(other).status_code for other in ('"other"', "")] == [412, 412], route
        assert client.get(path).headers["ETag"] == tag
        assert (written := write(form.format(tag.strip('"')))).is_success, route
        read = client.get(path)
        if route.endswith(path) and body:
            assert (written.headers["ETag"], written.text) == (read.headers["ETag"], read.text)
        refusal = write(tag if read.is_success else "*")
        words = "has changed since you read it" if read.is_success else "no longer exists"
        assert (refusal.status_code, words in refusal.json()["detail"]) == (412, True), route
    two = {"articles": [FERRY, FERRY | {"id": "twin"}]}
    assert client.put("/articles", json=two, headers={"If-Match": "*"}).status_code == 422


def test_an_instance_that_lags_gives_the_tag_of_what_it_shows(start):
    client = start(no_seed=True, cors_origins="https://desk.example")
    client.put("/rails/home", json={})
    client.engine.follower.poll()
    start().put("/rails/home", json={"public": True})
    page = {"Origin": "https://desk.example"}
    read = client.get("/rails/home", headers=page)
    assert not read.json()["public"]
    assert "ETag" in read.headers["Access-Control-Expose-Headers"]
    asked = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "if-match"}
    assert client.options("/rails/home", headers=page | asked).is_success
    stale = {"If-Match": read.headers["ETag"]}
    assert client.put("/rails/home", json={}, headers=stale).status_code == 412
    assert client.get("/rails/home").json()["public"]


def test_rival_editors_on_several_workers_lose_nothing(bundle, either_store):
    keys = {"GATEFORMER_EDITOR_KEYS": ",".join(f"{name}:{name}-key" for name in EDITORS)}
    flags = "--model", bundle.path, "--no-seed", "--workers", 2, *store_flags(either_store)
    marks = [f"{name}{turn}" for name in EDITORS for turn in range(4)]

    def pinned(thing, mark):
        return {"pins": [*thing["pins"], {"article_id": mark, "position": len(thing["pins"]) + 1}]}

    def tagged(article, mark):
        return {"tags": [*article["tags"], mark]}

    def edit(mark):
        key = {"Authorization": f"Bearer {mark[:-1]}-key"}
        client.put("/rails/tested", json={"variants": [{"name": mark, "share": 1}]}, headers=key)
        for method, path, change in [
            ("PUT", "/pins", pinned),
            ("PUT", "/rails/home", pinned),
            ("PATCH", "/articles/ferry", tagged),
        ]:
            status = 412
            while status == 412:
                read = client.get(path)
                body, tag = change(read.json(), mark), {"If-Match": read.headers["ETag"]}
                status = client.request(method, path, json=body, headers=key | tag).status_code
            assert status == 200

    with served(*flags, "--no-access-log", env=os.environ | keys) as client:
        # Each request on a connection of its own, which any worker may take.
        client.headers.update({"Authorization": "Bearer ann-key", "Connection": "close"})
        upload(client, FERRY)
        client.put("/rails/home", json={})
        with ThreadPoolExecutor(len(EDITORS)) as threads:
            list(threads.map(edit, marks))
        for path in ("/pins", "/rails/home"):
            assert sorted(pin["article_id"] for pin in client.get(path).json()["pins"]) == marks
        assert sorted(client.get("/articles/ferry").json()["tags"]) == marks
        tests = client.get("/rails/tested").json()["tests"]
        assert sorted(test["variants"][0]["name"] for test in tests) == marks

        changes = client.get("/changes?limit=1000").json()["changes"][::-1]
        assert len(changes) == 2 + 4 * len(marks)
        pins = [change for change in changes if change["what"] == "pins"]
        assert [c["before"] for c in pins[1:]] == [c["after"] for c in pins[:-1]]
        assert all(c["after"]["pins"][-1]["article_id"][:-1] == c["by"] for c in pins)
