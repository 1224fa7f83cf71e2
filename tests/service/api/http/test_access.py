import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fastapi import APIRouter

from gateformer.wire.article import moment
from service.api.http.transport import Route
from service.stores.jobs import JobRecord
from tests.browser import chromium
from tests.servers import eventually, post, report, served, upload

KEYS = {"read_key": "r-secret", "events_key": "e-secret", "write_key": "w-secret"}
EDITORS = {"editor_keys": "Åse Ødegård:a-secret,bo:b-secret"}
OPEN = {"/healthz", "/readyz", "/openapi.json", "/", "/console", "/console/labels.js", "/widget.js"}
OPEN |= {"/docs", "/docs/openapi.json", "/docs/files"}
ALLOWED = {
    "r-secret": {
        *("POST /recommend", "POST /explain", "GET /related/{id}", "GET /metrics"),
        *("GET /articles", "GET /articles/{id}", "GET /categories", "GET /jobs", "GET /me"),
    },
    "e-secret": {"POST /events", "GET /me"},
    "a-secret": {
        *("POST /recommend", "POST /explain", "GET /related/{id}", "GET /categories", "GET /jobs"),
        *("GET /articles", "PUT /articles", "GET /pins", "PUT /pins", "GET /feed", "GET /me"),
        *(f"{method} /articles/{{id}}" for method in ("GET", "PATCH", "DELETE")),
        *(f"{method} /rails/{{name}}" for method in ("GET", "PUT", "DELETE")),
        *("GET /edits/{id}", "DELETE /edits/{id}", "GET /rails", "GET /rails/{name}/report"),
        *("GET /changes", "POST /changes/{id}/undo", "POST /rails/{name}/winner"),
    },
}
CLICK = json.dumps({"events": [{"type": "click", "user_id": "mallory", "article_id": "wine-1"}]})
NOT_DIRECT = [
    *({"Host": host} for host in ("recs.example", "192.0.2.1:8000", "", "[", "a@localhost")),
    *({"Host": f"{local}.other.example:8000"} for local in ("localhost", "127.0.0.1")),
    {"Forwarded": "for=192.0.2.1"},
    {"X-Forwarded-For": "127.0.0.1"},
    {"X-Forwarded-Proto": "https"},
    {"Via": "1.1 edge"},
    *({name: "192.0.2.1"} for name in ("X-Real-IP", "CF-Connecting-IP", "True-Client-IP")),
    {"Origin": "https://recs.example", "Sec-Fetch-Site": "same-origin"},
]
FORGERIES = """async ([address, click]) => {
  const untyped = new Blob([click]);
  for (const how of [{}, { referrerPolicy: "no-referrer" }, { mode: "cors" }]) {
    const options = { method: "POST", mode: "no-cors", body: untyped, ...how };
    await fetch(address, options).catch(() => {});
  }
  navigator.sendBeacon(address, untyped);
  document.body.innerHTML = `<iframe name=sink></iframe>
    <form method=post enctype=text/plain target=sink action="${address}"></form>`;
  document.forms[0].submit();
}"""


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def every_route(router):
    """From the router, not the schema, so that a hidden route is found too."""
    for route in router.routes:
        if hasattr(route, "original_router"):
            yield from every_route(route.original_router)
        else:
            path = route.path.replace(":any", "")
            yield from ((method, path) for method in getattr(route, "methods", None) or ["GET"])


def test_every_route_is_known_to_be_open_or_refuses_all_but_its_keys(start):
    client = start(**KEYS, **EDITORS)
    routes = [(method, path) for method, path in every_route(client.app) if path not in OPEN]
    assert {f"{method} {path}" for method, path in routes} > set.union(*ALLOWED.values())
    strangers = [{}, bearer("w-secre"), bearer("w-secrett"), {"Authorization": "Basic w-secret"}]
    for method, path in routes:
        for headers in [*strangers, {b"Authorization": b"Bearer \xff"}]:
            response = client.request(method, path, headers=headers, content=b"not even JSON")
            assert response.status_code == 401, (method, path, headers)
            assert response.headers["www-authenticate"] == "Bearer"
            assert response.headers["content-type"] == "application/problem+json"
        for key in [*ALLOWED, "w-secret"]:
            status = client.request(method, path, headers=bearer(key)).status_code
            refused = key in ALLOWED and f"{method} {path}" not in ALLOWED[key]
            assert status == 403 if refused else status not in (401, 403), (method, path, key)
    assert all(client.get(path).is_success for path in ("/", "/docs", "/healthz", "/readyz"))
    callers = [client.get("/me", headers=bearer(key)).json() for key in [*ALLOWED, "w-secret"]]
    assert [(caller["name"], caller["role"]) for caller in callers] == [
        ("read key", "read"),
        ("events key", "events"),
        ("Åse Ødegård", "editor"),
        ("write key", "write"),
    ]


def test_a_route_cannot_be_added_without_a_rule():
    with pytest.raises(KeyError, match="GET /new"):
        APIRouter(route_class=Route).get("/new")(lambda: None)


def test_one_key_alone_closes_every_route(start):
    client = start(read_key="r-secret")
    assert client.delete("/articles/wine-1").status_code == 401
    assert client.delete("/articles/wine-1", headers=bearer("r-secret")).status_code == 403
    assert client.post("/recommend", headers=bearer("")).status_code == 401


def test_an_editor_previews_with_samples_and_has_no_way_to_a_reader(start, clock):
    client = start(**EDITORS, jobs=["clicks.csv"])
    assert client.get("/pins").status_code == 401
    client.headers.update(bearer("b-secret"))
    upload(client, {"id": "scoop", "title": "Merger", "published_at": clock.now + 60})
    client.put("/rails/home", json={"variants": [{"name": "a", "share": 1}]})
    for preview in ({"rail": "home", "variant": "a"}, {"draft": {}}):
        assert post(client, "/explain", history=["scoop"], **preview)["history"][0]["id"] == "scoop"

    ada = {"user_id": "ada"}
    for path in ("/recommend", "/explain"):
        for more in ({}, {"rail": "home"}, {"draft": {}}):
            answer = client.post(path, json=ada | more)
            assert (answer.status_code, "reader" in answer.json()["detail"]) == (403, True)
    assert client.get("/related/wine-1", params=ada).status_code == 422
    for rail in (
        {"query": ada},
        {"variants": [{"name": "a", "share": 1, "query": ada}]},
        {"when": [{"current_tags": ["a"], "query": ada}]},
    ):
        assert client.put("/rails/home", json=rail).status_code == 422
        assert client.post("/explain", json={"draft": rail}).status_code == 422
    failed = JobRecord(failed=True, detail="cannot read the row ada,wine-1")
    client.engine.jobs = [failed.status("clicks.csv", clock.now)]
    (job,) = client.get("/jobs").json()["jobs"]
    assert (job["state"], "ada" in job["detail"]) == ("failed", False)


def test_the_read_key_cannot_move_the_clock_or_see_a_readers_clicks(start):
    client = start(**KEYS)
    client.headers.update(bearer("e-secret"))
    report(client, "click", "since-deleted", user_id="ada")
    report(client, "click", "wine-1", user_id="ada")
    client.headers.update(bearer("r-secret"))
    assert client.post("/recommend", json={"as_of": "2030-01-01T00:00:00Z"}).status_code == 403
    assert client.get("/related/wine-1?as_of=2030-01-01T00:00:00Z").status_code == 403
    assert client.post("/explain", json={"user_id": "ada"}).status_code == 403
    answer = post(client, user_id="ada", history=["mistyped"])
    assert (answer["unknown_ids"], answer["items"][0]["source"]) == (["mistyped"], "personal")


def test_to_the_read_key_an_embargoed_article_is_one_that_does_not_exist(start, clock):
    client = start(**KEYS)

    def sights(key):
        client.headers.update(bearer(key))
        answers = [
            post(client, "/explain", history=["scoop"], candidates=["scoop", "wine-1"]),
            post(client, history=["scoop"], encoder="pooled"),
            *(client.get(path).json() for path in ("/articles/scoop", "/related/scoop")),
            *(client.get(path).json() for path in ("/articles?q=merger", "/categories")),
        ]
        return [answer | {"request_id": None, "cost": None} for answer in answers]

    before = sights("r-secret")
    client.headers.update(bearer("w-secret"))
    due = moment(clock.now + 60).isoformat()
    upload(client, {"id": "scoop", "title": "Merger", "category": "deals", "published_at": due})
    assert sights("r-secret") == before
    assert all(now != then for now, then in zip(sights("w-secret"), before, strict=True))
    clock.now += 60
    assert all(now != then for now, then in zip(sights("r-secret"), before, strict=True))


def guarded_routes(client):
    routes = every_route(client.app)
    return [(m, path) for m, path in routes if path not in OPEN and "/public/" not in path]


def test_with_no_keys_no_route_serves_a_foreign_host_or_a_proxy(start):
    client = start(token_secret="s" * 32)
    for method, path in guarded_routes(client):
        for headers in NOT_DIRECT:
            answer = client.request(method, path, headers=headers)
            assert answer.status_code == 403, (method, path, headers)
            assert "GATEFORMER_WRITE_KEY" in answer.json()["detail"]


def test_with_no_keys_this_machine_is_served_under_each_of_its_names(start):
    client = start(host="Desk")
    for host in ("LocalHost:9", "localhost.", "recs.localhost", "[::1]:80", "127.0.1.1", "desk:80"):
        assert client.get("/pins", headers={"Host": host}).is_success, host


def test_with_no_keys_what_is_meant_for_all_is_served_through_a_proxy(start):
    client = start(token_secret="s" * 32)
    client.put("/rails/home", json={"public": True})
    for headers in NOT_DIRECT:
        client.headers = headers
        assert all(client.get(path).is_success for path in ("/healthz", "/readyz", "/widget.js"))
        assert post(client, "/public/recommend", rail="home")["items"]


@pytest.mark.parametrize("settings", [{"no_auth": True}, {"write_key": "w"}])
def test_a_key_or_no_auth_serves_any_host_and_proxy(start, settings):
    client = start(**settings)
    # The last is the console, over plain HTTP, behind a proxy that rewrites Host.
    for headers in [*NOT_DIRECT, {"Origin": "http://recs.internal"}]:
        assert client.post("/recommend", json={}, headers=headers | bearer("w")).is_success


@pytest.mark.parametrize("no_auth", [False, True])
def test_with_no_keys_only_programs_and_the_named_and_own_pages_write(start, no_auth):
    client = start(cors_origins="https://news.example", no_auth=no_auth)
    for origin in ("https://other.example", "null", "http://127.0.0.1:3000"):
        answer = client.post("/events", content=CLICK, headers={"Origin": origin})
        assert (answer.status_code, "--cors-origins" in answer.json()["detail"]) == (403, True)
    assert client.get("/users/mallory").status_code == 404
    for headers in ({}, {"Origin": "https://news.example"}, {"Origin": "http://127.0.0.1"}):
        assert client.post("/events", content=CLICK, headers=headers).json()["stored"] == 1


def test_with_no_keys_another_page_can_link_to_an_answer_but_not_embed_it(client):
    """Whether a script loads would tell the page whether the reader exists."""
    report(client, "click", "wine-1", user_id="ada")
    for site in ("cross-site", "same-site"):
        statuses = [
            client.get("/users/ada", headers={"Sec-Fetch-Site": site, "Sec-Fetch-Dest": use})
            for use in ("script", "iframe", "document")
        ]
        assert [answer.status_code for answer in statuses] == [403, 403, 200]


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<body>")


def test_in_a_browser_a_page_writes_only_if_its_origin_is_named(bundle, tmp_path):
    flags = "--model", bundle.path, "--state", tmp_path, "--workers", 1, "--cors-origins"
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as site,
        served(*flags, named := f"http://localhost:{site.server_port}") as service,
        chromium() as browser,
    ):
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()

        def forge_from(origin):
            """Returns once the service has answered all five."""
            before, page = calls(), browser.new_page()
            page.goto(origin)
            page.evaluate(FORGERIES, [str(service.base_url.join("/events")), CLICK])
            eventually(lambda: page.title() or calls() == before + 5)

        def calls():
            counts = re.findall(r'requests_total.*"/events".* (.+)', service.get("/metrics").text)
            return sum(map(float, counts))

        forge_from(f"http://127.0.0.1:{site.server_port}")
        assert service.get("/users/mallory").status_code == 404
        forge_from(named)
        assert service.get("/users/mallory").json()["history"]
        site.shutdown()
