"""A publisher's site, on another origin than the service, and a browser to read it with."""

import contextlib
import os
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.browser import PLAIN_HOST, chromium
from tests.servers import served, upload
from tests.service.widget.visits import HOSTILE, SECRET, STORIES, Visit

PASSED_ON = "Origin", "User-Agent"


class Publisher(BaseHTTPRequestHandler):
    """Serves `server.pages` under a strict policy, and as a proxy the service under /recs/.

    `server.faults` holds, by the last part of a path, what the proxy does instead: it answers with
    a status, `"hangs"` until the test ends, or `"loses"` the service's answer.
    """

    def do_GET(self):
        if self.path.startswith("/recs/"):
            return self.do_POST()
        kind, text = self.server.pages.get(self.path, ("text/html", "<title>A story</title>"))
        service = self.server.service.base_url
        policy = (
            f"default-src 'none'; script-src 'self' {service}; connect-src 'self' {service};"
            " style-src 'self'; img-src 'self'; require-trusted-types-for 'script'"
        )
        headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
        return self.answer(200, headers | {"Content-Type": kind}, text.encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.get(self.path.rpartition("/")[2])
        if fault == "hangs":
            self.server.ended.wait()
            return None
        if isinstance(fault, int):
            return self.answer(fault, {}, b"")
        answer = self.server.service.request(
            self.command,
            self.path.removeprefix("/recs"),
            content=body,
            headers={name: self.headers[name] for name in PASSED_ON if name in self.headers},
        )
        kind = answer.headers.get("Content-Type", "text/plain")
        return self.answer(
            504 if fault else answer.status_code, {"Content-Type": kind}, answer.content
        )

    def answer(self, status, headers, body):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


# Not for the whole session: Playwright holds this thread's event loop while it runs.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def site(bundle, tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as site:
        site.url = f"http://127.0.0.1:{site.server_port}"
        site.plain_url = f"http://{PLAIN_HOST}:{site.server_port}"
        picture = '<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="900"/>'
        site.pages = {"/picture.svg": ("image/svg+xml", picture)}
        site.faults = {}
        flags = ["--model", bundle.path, "--state", tmp_path_factory.mktemp("state"), "--no-seed"]
        flags += [
            "--workers",
            1,
            "--cors-origins",
            f"{site.url},{site.plain_url}",
            "--no-access-log",
        ]
        flags += ["--address-rate", 100_000, "--new-readers", 1000]
        variables = {"GATEFORMER_TOKEN_SECRET": SECRET, "GATEFORMER_WRITE_KEY": uuid.uuid4().hex}
        with served(*flags, env=os.environ | variables) as site.service:
            site.service.headers["Authorization"] = f"Bearer {variables['GATEFORMER_WRITE_KEY']}"
            upload(site.service, *STORIES, *HOSTILE)
            rails = {"home": ["news"], "more": ["news"], "odd": ["<i>odd</i>"], "bare": ["none"]}
            for name, categories in rails.items():
                query = {"k": 4, "categories": categories, "collapse_duplicates": False}
                rail = {"query": query, "public": True}
                site.service.put(f"/rails/{name}", json=rail).raise_for_status()
            threading.Thread(target=site.serve_forever, daemon=True).start()
            yield site
            site.shutdown()


@pytest.fixture
def visit(browser, site):
    """A new reader's browser. No page may throw, or break its policy."""
    site.ended = threading.Event()
    with browser.new_context(viewport={"width": 1000, "height": 700}, has_touch=True) as context:
        visit = Visit(context.new_page(), site)
        yield visit
    site.faults.clear()
    site.ended.set()
    assert visit.faults == []
