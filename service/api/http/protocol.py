"""Uvicorn's quick HTTP parser, with the limits that it lacks on what one client can hold."""

import asyncio
import heapq
import resource
import time
from http import HTTPStatus
from typing import Any

import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**19
PATIENCE_SECONDS = 20
"""For a request's whole head, and for a client to take more of its answer."""
WANTED_FILES = 10_240
"""The most that every system lets a process give itself."""
CONNECTIONS_SHARE = 0.75
"""Of the open files. The store and the model need the rest."""


def allow_more_files() -> None:
    """The usual soft limit, 1,024, is low for the sake of `select`, which is not used here."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, WANTED_FILES)), hard))


class LimitedConnection(HttpToolsProtocol):
    """Between requests it is kept for all of uvicorn's keep-alive time.

    A load balancer that finds it closed sooner than it expects answers a reader with a 502.
    """

    connections: set[Any]
    _since_progress = _unsent = 0
    _between_requests = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._make_room()
        super().connection_made(transport)
        self._waiting_since = time.monotonic()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._between_requests:  # even a blank line, which begins no message
            self._between_requests, self._waiting_since = False, time.monotonic()
        self._since_progress += len(data)
        super().data_received(data)
        if self._since_progress > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse(431, f"the headers are over the limit of {MAX_HEAD_BYTES} bytes")

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._since_progress = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._since_progress, self._between_requests = 0, True
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._waiting_since = time.monotonic()
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "the request is not valid HTTP, or its URL is over 65,535 bytes")

    @property
    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def _waits_for_client(self) -> bool:
        return bool(self._unsent) or not self._has_request or self.cycle.more_body

    def _watch(self) -> None:
        """While a route has the request, the limit on the time for its body is the route's."""
        self._next_look = self.loop.call_later(PATIENCE_SECONDS / 10, self._watch)
        unsent, now = self.transport.get_write_buffer_size(), time.monotonic()
        if unsent != self._unsent:
            self._unsent, self._waiting_since = unsent, now
        resting = self._between_requests and not unsent
        patience = self.timeout_keep_alive if resting else PATIENCE_SECONDS
        if (unsent or not self._has_request) and now - self._waiting_since > patience:
            self._hang_up()

    def _make_room(self) -> None:
        """Short of files, drop those that have kept us waiting longest. Many share one search."""
        most = int(CONNECTIONS_SHARE * resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        if len(self.connections) >= most:
            idle = [each for each in self.connections if each._waits_for_client]
            for each in heapq.nsmallest(most // 16, idle, lambda each: each._waiting_since):
                each._hang_up()

    def _hang_up(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # closing would wait for the answer to be read

    def _refuse(self, status: int, detail: str) -> None:
        """As a problem, like every other error."""
        title = HTTPStatus(status).phrase
        body = orjson.dumps(
            {
                "type": "about:blank",
                "title": title,
                "status": status,
                "detail": detail,
                "errors": [],
            }
        )
        head = (
            f"HTTP/1.1 {status} {title}\r\ncontent-type: application/problem+json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()
