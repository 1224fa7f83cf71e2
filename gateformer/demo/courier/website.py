"""The Courier's web server. Like a publisher's, it is on another origin than the service."""

import contextlib
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from typing import Any

from gateformer.demo.courier.pages import Pages
from gateformer.demo.courier.pictures import picture
from gateformer.demo.newspaper import stories

HOST = "127.0.0.1"
FILES = {"/courier.css": "text/css", "/choices.js": "text/javascript"}


class Website(ThreadingHTTPServer):
    request_queue_size = 64  # a page asks for its pictures all at once

    def __init__(self, port: int, service: str, clock: Callable[[], float] = time.time) -> None:
        """It takes any free port if it cannot have `port`."""
        try:
            super().__init__((HOST, port), Visit)
        except (OSError, OverflowError):
            super().__init__((HOST, 0), Visit)
        self.url = f"http://{HOST}:{self.server_port}"
        self.policy = f"default-src 'self'; script-src 'self' {service}; connect-src {service}"
        self._pages = Pages(service, clock)
        self._pictured = {f"/pictures/{story.id}.svg": story for story in stories()}

    def content(self, path: str) -> tuple[str, str] | None:
        """Its type and its text."""
        if path in FILES:
            return FILES[path], resources.files(__package__).joinpath(path[1:]).read_text("utf-8")
        if path in self._pictured:
            return "image/svg+xml", picture(self._pictured[path])
        return ("text/html", page) if (page := self._pages.at(path)) else None


class Visit(BaseHTTPRequestHandler):
    server: Website

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the reader has moved on
            super().handle()

    def do_GET(self) -> None:
        if self.headers.get("Host", "").startswith("localhost:"):
            # To a browser that is another site, with another consent and another reader.
            self._answer(307, {"Location": self.server.url + self.path})
        elif found := self.server.content(self.path.partition("?")[0]):
            kind, text = found
            headers = {"Content-Security-Policy": self.server.policy}
            self._answer(200, headers | {"Content-Type": f"{kind}; charset=utf-8"}, text.encode())
        else:
            self.send_error(404, "The Courier has no such page")

    def _answer(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """The terminal is for the demo's own messages."""
