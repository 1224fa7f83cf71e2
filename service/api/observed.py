"""Every request gets an id, is counted and timed, and leaves one line in the log."""

import logging
import re
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.problems import problem
from service.engine import new_request_id
from service.logs import REQUEST_ID
from service.metrics import Metrics

HEADER = b"x-request-id"
USABLE_ID = re.compile(rb"[\w.:=+/-]{1,128}")
METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
UNLOGGED = {"/healthz", "/readyz", "/metrics"}
log = logging.getLogger("gateformer")


class Observed:
    """A request is known by its route's template, so that no id reaches a label or the log."""

    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self._app, self._metrics, self._access_log = app, metrics, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), None
        given = dict(scope["headers"]).get(HEADER, b"")
        request_id = given.decode() if USABLE_ID.fullmatch(given) else new_request_id()
        REQUEST_ID.set(request_id)

        async def watch(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (HEADER, request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception:
            log.exception("a request failed")
            if status is None:
                detail = f"the service failed; its log has the cause, under {request_id}"
                await problem(500, detail)(scope, receive, watch)
        finally:
            self._record(scope, status or 500, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        self._metrics.requests.labels(route, method, status).inc()
        if status == 429:  # these come in floods, and would make the service look quick
            return
        self._metrics.request_seconds.labels(route).observe(seconds)
        if self._access_log and (status != 200 or route not in UNLOGGED):
            ms = round(1000 * seconds, 2)
            facts = {"method": method, "route": route, "status": status, "ms": ms}
            log.info("request", extra={"facts": facts})
