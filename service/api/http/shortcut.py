"""Take a call with a body and a fixed path straight to its route.

FastAPI's router, and the layers around it, would cost a feed more than its parsing does.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import APIRouter, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from service.api.http.transport import Route


class Shortcut:
    def __init__(
        self, app: ASGIApp, routers: Iterable[APIRouter], handlers: Mapping[Any, Any]
    ) -> None:
        """`handlers` are the application's, by kind of exception."""
        self._app, self._handlers = app, handlers
        self._routes = {
            (method, route.path): (route, route.get_route_handler())
            for router in routers
            for route in router.routes
            if isinstance(route, Route) and route.body_field and not route.param_convertors
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := self._routes.get((scope.get("method", ""), scope.get("path", "")))):
            await self._app(scope, receive, send)
            return
        (scope["route"], handle), request = found, Request(scope, receive)
        try:
            response = await handle(request)
        except Exception as error:
            if not (known := [kind for kind in type(error).__mro__ if kind in self._handlers]):
                raise
            response = await self._handlers[known[0]](request, error)
        await response(scope, receive, send)
