"""Both clients: against the real service, and against a server that fails as it is told to."""

import asyncio
import contextlib
import inspect
import os
import pickle
import pydoc
import subprocess
import sys
import threading
from datetime import UTC, datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gateformer import Article, AsyncClient, Client, InputError, ServiceError
from gateformer.calls import Calls
from gateformer.options import FilterOptions, QueryOptions
from service.ranking.query import Filters, Query
from tests.servers import free_port, served

KEY = "the-write-key"
CLICK = {"type": "click", "user_id": "ada", "article_id": "wine-1"}


@pytest.fixture(scope="module")
def url(bundle, tmp_path_factory):
    flags = ["--model", bundle.path, "--state", tmp_path_factory.mktemp("state"), "--workers", 1]
    with served(*flags, env=os.environ | {"GATEFORMER_WRITE_KEY": KEY}) as http:
        yield str(http.base_url)


class Awaiting:
    """An `AsyncClient` whose methods are run to their end."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        return lambda *args, **kw: self._runner.run(getattr(self._client, name)(*args, **kw))


@pytest.fixture(params=["sync", "async"])
def connect(request):
    with contextlib.ExitStack() as stack:

        def connect(url, **options):
            if request.param == "sync":
                return stack.enter_context(Client(url, **options))
            client = Awaiting(AsyncClient(url, **options), stack.enter_context(asyncio.Runner()))
            stack.callback(client.aclose)
            return client

        yield connect


@pytest.fixture
def flaky():
    """Answers with each of `script` in turn: a status, "drop" or "hang". Then it succeeds."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.received.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            step = server.script.pop(0) if server.script else 200
            if step == "hang":
                released.wait(60)
            if isinstance(step, int):
                self.send_response(step)
                for name, value in server.extra_headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(server.body if step == 200 else b"<h1>A proxy's page</h1>")

        do_GET = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.received, server.extra_headers = [], [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.body = b'{"stored": 1, "encoded": 1, "duplicates": 0, "from_a_newer_service": 1}'
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        released.set()
        server.shutdown()


def test_every_route_answers_with_its_type(connect, url):
    client, when = connect(url, key=KEY), datetime(2020, 1, 2, tzinfo=UTC)
    ferry = Article(id="ferry", title="Night ferry returns", category="boats", published_at=when)
    assert client.put_articles([ferry, {"id": 7, "title": "Seven"}]).stored == 2
    assert client.article("ferry") == ferry
    assert client.articles("ferr", category="boats").articles == [ferry]
    assert "boats" in [category.name for category in client.categories().categories]
    assert client.report(event for event in [CLICK | {"at": when}]).stored == 1
    assert client.reader("ada").history[0].at == when

    pins = client.put_pins([{"article_id": 7, "position": 1}])
    assert client.pins() == pins
    feed = client.recommend(np.array(["wine-2", "gone"]), user_id="ada", k=np.int64(3))
    assert (len(feed.items), feed.items[0].source, feed.unknown_ids) == (3, "pinned", ["gone"])
    why = client.explain([ferry, {"title": "A comet"}], exclude={7})
    assert [article.id for article in why.history] == ["ferry", None]
    assert why.model_version == client.ready().model_version
    near = client.related(7, categories=("boats", "none"), cursor=None, collapse_duplicates=False)
    assert [item.id for item in near.items] == ["ferry"]

    client.put_feed(frozen=True)
    client.reset_feed()
    assert (client.feed().state, client.feed().evidence.clicks) == ("frozen", 0)
    client.put_feed(frozen=False)

    rail = client.put_rail("home", query={"k": 2}, variants=[{"name": "é", "share": 1}])
    assert client.rails().rails == [client.rail("home")] == [rail]
    page = client.recommend(rail="home", user_id="ada")
    client.report([CLICK | {"request_id": page.request_id, "at": when}])
    assert client.rail_report("home", first=when.date(), last=when).variants[0].clicks == 1
    assert client.rail_report("home", first="2020-01-03").days == []
    assert f"\nvariant,{page.variant}," in client.rail_report_csv("home")
    for create in (partial(client.put_rail, "home"), partial(client.put_articles, [ferry])):
        with pytest.raises(ServiceError, match="answered 412"):
            create(only_new=True)

    read, pins = client.article("ferry"), client.pins()
    late = client.patch_article("ferry", title="Ferry late", if_match=read.etag)
    client.put_rail("home", if_match=client.rail("home").etag)
    client.put_pins([], if_match=pins.etag)
    for write in (
        partial(client.put_articles, [read], if_match=read.etag),
        partial(client.patch_article, "ferry", url="/", if_match=read.etag),
        partial(client.delete_edits, "ferry", if_match=read.etag),
        partial(client.delete_article, "ferry", if_match=read.etag),
        partial(client.put_pins, [], if_match=pins.etag),
        partial(client.put_rail, "home", if_match=rail.etag),
        partial(client.delete_rail, "home", if_match=rail.etag),
    ):
        with pytest.raises(ServiceError, match=r"412: .* has changed since you read it"):
            write()
    (change,) = client.changes("articles/ferry", limit=1).changes
    assert (change.by, change.after["title"]) == (client.me().name, late.title)
    client.undo(change.id)
    assert client.article("ferry") == ferry

    client.delete_reader("ada")
    client.delete_article("ferry")
    client.delete_rail("home")
    for lookup, id_ in [(client.reader, "ada"), (client.article, "ferry"), (client.rail, "home")]:
        with pytest.raises(ServiceError, match="answered 404"):
            lookup(id_)


EVERY_METHOD = """
import asyncio, inspect, sys
import gateformer

ARGUMENTS = {
    "put_articles": [[gateformer.Article(id="own", title="A script of its own")]],
    "report": [[{"type": "click", "user_id": "own", "article_id": "own"}]],
    "put_pins": [[{"article_id": "own", "position": 1}]],
    "put_feed": [False],
    "choose_winner": ["own", "only"],
    **dict.fromkeys(["article", "related", "reader", "delete_reader", "delete_article"], ["own"]),
    **dict.fromkeys(["patch_article", "edits", "delete_edits"], ["own"]),
    **dict.fromkeys(["put_rail", "rail", "rail_report", "rail_report_csv", "delete_rail"], ["own"]),
}
OPTIONS = {"put_rail": {"variants": [{"name": "only", "share": 1}]}}

async def use(client):
    others = [name for name in dir(client) if not name.startswith("_") and "close" not in name]
    for name in sorted(others, key=lambda n: ("delete" in n, n[:4] != "put_", n != "report")):
        answer = getattr(client, name)(*ARGUMENTS.get(name, []), **OPTIONS.get(name, {}))
        if inspect.isawaitable(answer):
            answer = await answer
        if name == "changes":
            ARGUMENTS["undo"] = [next(c.id for c in answer.changes if c.what == "pins")]

for kind in (gateformer.Client, gateformer.AsyncClient):
    asyncio.run(use(kind(sys.argv[1], key=sys.argv[2])))
print(*{name.partition(".")[0] for name in sys.modules})
"""


@pytest.mark.slow
def test_a_client_runs_beside_a_service_py_and_imports_nothing_heavy(url, tmp_path):
    ours = {"service", "training", "model_store", "loadtest"}
    for name in ours:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the backend was imported')")
    (script := tmp_path / "script.py").write_text(EVERY_METHOD)
    done = subprocess.run([sys.executable, script, url, KEY], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    heavy = {"numpy", "fastapi", "starlette", "numba", "duckdb", "redis", "torch"}
    assert set(done.stdout.split()) & (ours | heavy | {"httpx"}) == {"httpx"}


def test_any_string_is_an_id(url):
    with Client(url, key=KEY) as client:

        @given(st.text(min_size=1, max_size=12))
        @example("..")
        @example(".")
        @example("a/../b?c=%2F#d")
        def round_trip(id_):
            client.put_articles([{"id": id_, "title": "Any"}])
            assert client.article(id_).id == id_
            client.delete_article(id_)

        round_trip()


def test_a_refusal_names_its_status_and_fields(connect, url):
    with pytest.raises(ServiceError, match="answered 401"):
        connect(url).recommend()
    with pytest.raises(ServiceError) as refusal:
        connect(url, key=KEY).recommend("wine-1", kk=3)
    error = pickle.loads(pickle.dumps(refusal.value))  # as from a pool of processes
    assert (error.status, set(error.errors)) == (422, {"history", "kk"})
    assert (str(error), error.detail) == (str(refusal.value), refusal.value.detail)


def test_a_nan_as_from_a_data_frame_is_refused_like_any_bad_value(url):
    with Client(url, key=KEY) as client:
        with pytest.raises(ServiceError, match=r"422.*position"):
            client.report([CLICK | {"position": np.nan}])
        with pytest.raises(ServiceError, match=r"422.*max_age_hours"):
            client.related("wine-1", max_age_hours=np.nan)


REPEATABLE = {
    "upload": lambda client: client.put_articles(iter([{"id": "a", "title": "A"}])),
    "named events": lambda client: client.report([CLICK | {"event_id": "1"}]),
}
NOT_REPEATABLE = {
    "unnamed events": lambda client: client.report([CLICK | {"event_id": "1"}, CLICK]),
    "deletion": lambda client: client.delete_article("a"),
    "conditional": lambda client: client.put_articles([], if_match='"tag"'),
}


@pytest.mark.parametrize("failure", [429, 503, "drop", 500])
def test_a_call_is_tried_again_only_if_it_cannot_count_twice(connect, flaky, failure, monkeypatch):
    monkeypatch.setattr("tenacity.wait_random_exponential", lambda *_: lambda _: 0)
    client = connect(flaky.url)
    for name, call in (REPEATABLE | NOT_REPEATABLE).items():
        flaky.script, flaky.received = [failure], []
        if failure == 429 or (failure != 500 and name in REPEATABLE):
            call(client)
            first, second = flaky.received
            assert first == second
        else:
            with pytest.raises(ServiceError):
                call(client)
            assert len(flaky.received) == 1, name


def test_waiting_follows_the_service_and_has_an_end(flaky, monkeypatch):
    monkeypatch.setattr(
        "tenacity.nap.time", naps := type("Naps", (list,), {"sleep": list.append})()
    )
    for wait, tries in [(3, 3), (60, 1)]:
        flaky.script, flaky.received, flaky.extra_headers = [429] * 5, [], {"Retry-After": wait}
        with Client(flaky.url) as client, pytest.raises(ServiceError) as refusal:
            client.report([CLICK])
        assert (len(flaky.received), refusal.value.retry_after) == (tries, wait)
    assert [int(nap) for nap in naps] == [3, 3]

    address = f"http://ada:secret@127.0.0.1:{free_port()}"
    with Client(address, retries=1) as client, pytest.raises(ServiceError) as refusal:
        client.report([CLICK])
    assert (refusal.value.status, len(naps)) == (None, 3)
    assert "secret" not in str(refusal.value)


def test_a_timeout_ends_the_call(connect, flaky):
    flaky.script = ["hang"]  # a second try would succeed
    with pytest.raises(ServiceError, match="timed out"):
        connect(flaky.url, timeout=httpx.Timeout(60, read=0.2)).put_articles([])


def test_a_fallback_that_only_a_header_names_is_a_warning(flaky):
    flaky.body, flaky.extra_headers = b'{"categories": []}', {"X-Degraded": "stale_catalogue"}
    with Client(flaky.url) as client, pytest.warns(RuntimeWarning, match="stale_catalogue"):
        client.categories()


def test_another_server_or_a_bad_setting_is_a_clear_error(flaky):
    flaky.body = b'{"hello": "world"}'
    with Client(flaky.url) as client, pytest.raises(ServiceError, match="not GateFormer's answer"):
        client.recommend()
    for tag in ("two\nlines", Article(id="unread", title="Ferry").etag):
        with Client(flaky.url) as client, pytest.raises(InputError, match="not an etag"):
            client.put_pins([], if_match=tag)
    with pytest.raises(InputError, match="not an address"):
        Client("localhost:8000")
    with pytest.raises(InputError, match=r"^the key holds a character that a header cannot carry$"):
        Client(key="two\nlines")


def test_the_typed_surface_keeps_up_with_the_api():
    assert set(QueryOptions.__annotations__) | {"history"} >= set(Query.model_fields)
    assert set(FilterOptions.__annotations__) == set(Filters.model_fields)
    routes = [name for name in vars(Calls) if not name.startswith("_")]
    with Client() as client:
        for name in routes:
            assert inspect.iscoroutinefunction(getattr(AsyncClient, name))
            assert "self" not in inspect.signature(getattr(client, name)).parameters
        assert inspect.signature(client.article).return_annotation is Article
    assert "Rank articles for a reader" in pydoc.render_doc(AsyncClient)
