"""The way in: a request gets an id, is refused if there is no room, and is counted and logged."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from fastapi import APIRouter, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.http.problems import problem
from service.api.http.transport import Route
from service.api.queues.admission import CLIENT_GONE, RETRY, Admission, no_room
from service.engine.engine import new_request_id
from service.telemetry.logs import REQUEST_ID, log_request
from service.telemetry.metrics import Metrics

HEADER = b"x-request-id"
USABLE_ID = re.compile(rb"[\w.:=+/-]{1,128}")
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
UNLOGGED = {"/healthz", "/readyz", "/metrics"}
LINES = {
    ("POST", "/recommend"): "ranking",
    ("POST", "/explain"): "ranking",
    ("POST", "/events"): "events",
    ("POST", "/public/recommend"): "ranking",
    ("POST", "/public/events"): "events",
    ("PUT", "/articles"): "uploads",
}
"""Where a request will wait."""
log = logging.getLogger("gateformer")


class RequestMiddleware:
    """A request is known by its route's template, so that no id reaches a label or the log."""

    def __init__(
        self, app: ASGIApp, admission: Admission, metrics: Metrics, access_log: bool
    ) -> None:
        self._app, self._admission = app, admission
        self._access_log = access_log
        self._answered = cache(metrics.requests.labels)
        self._seconds = cache(metrics.request_seconds.labels)
        self._refusals = {
            (method, path): (line, problem(429, no_room(line), headers=RETRY))
            for (method, path), line in LINES.items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), None
        # A browser that chose its own id could pass one page off as another.
        public = scope["path"].removeprefix(scope.get("root_path", "")).startswith("/public/")
        given = b"" if public else dict(scope["headers"]).get(HEADER, b"")
        request_id = given.decode() if USABLE_ID.fullmatch(given) else new_request_id()
        REQUEST_ID.set(request_id)
        # Here, before routing and the body, a refusal costs little, so that a flood can be met.
        line, refusal = self._refusals.get((scope["method"], scope["path"]), ("", None))
        if refusal and self._admission.refuses(line):
            self._answered(scope["path"], scope["method"], 429).inc()
            headers = [*refusal.raw_headers, (HEADER, request_id.encode())]
            await send({"type": "http.response.start", "status": 429, "headers": headers})
            await send({"type": "http.response.body", "body": refusal.body})
            return

        async def watch(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (HEADER, request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception:  # it has been answered as a problem, if it still could be
            log.exception("a request failed")
        finally:
            self._record(scope, status or CLIENT_GONE, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        self._answered(route, method, status).inc()
        if status == 429:  # these come in floods, and would make the service look quick
            return
        self._seconds(route).observe(seconds)
        if self._access_log and (status != 200 or route not in UNLOGGED):
            ms = round(1000 * seconds, 2)
            log_request({"method": method, "route": route, "status": status, "ms": ms})


class Shortcut:
    """Takes the calls in `LINES` straight to their routes, past FastAPI's router and its layers.

    It can, since a `Route` with a body reads all that it needs from the request itself.
    """

    def __init__(
        self, app: ASGIApp, routers: Iterable[APIRouter], handlers: Mapping[Any, Any]
    ) -> None:
        """`handlers` are the application's, by kind of exception."""
        self._app, self._handlers = app, handlers
        self._routes = {
            (method, route.path): (route, route.get_route_handler())
            for router in routers
            for route in router.routes
            if isinstance(route, Route)
            for method in route.methods or ()
            if (method, route.path) in LINES
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := self._routes.get((scope.get("method", ""), scope.get("path", "")))):
            await self._app(scope, receive, send)
            return
        (scope["route"], handle), request = found, Request(scope, receive)
        try:
            response = await handle(request)
        except Exception as error:
            kind = next(kind for kind in type(error).__mro__ if kind in self._handlers)
            await (await self._handlers[kind](request, error))(scope, receive, send)
            if kind is Exception:
                raise
        else:
            await response(scope, receive, send)
