"""The FastAPI application around one engine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from pydantic.json_schema import models_json_schema
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from service import console, widget
from service.api.http import problems
from service.api.http.access import RULES, Keys, NoKeys
from service.api.http.middleware import RequestMiddleware, Shortcut
from service.api.queues.admission import Admission
from service.api.routes import (
    editors,
    feed,
    letters,
    newsroom,
    probes,
    public,
    rails,
    ranking,
    reference,
)
from service.engine.engine import Engine
from service.public.callers import Callers
from service.public.shared_pages import SharedPages
from service.settings import Settings
from service.telemetry.logs import flush_log


class App(FastAPI):
    front: ASGIApp
    """Our own layers, which come before FastAPI's."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        await self.front(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        """FastAPI would document a problem only as `application/json`."""
        document = super().openapi()
        _, schemas = models_json_schema(
            [(problems.Problem, "serialization")], ref_template="#/components/schemas/{model}"
        )
        document["components"]["schemas"] |= schemas["$defs"]
        if isinstance(self.state.access, Keys):
            document["components"]["securitySchemes"] = {
                "key": {"type": "http", "scheme": "bearer"}
            }
            for path, operations in document["paths"].items():
                for method, operation in operations.items():
                    if RULES[f"{method.upper()} {path}"]:
                        operation["security"] = [{"key": []}]
        return document


def create_app(engine: Engine, settings: Settings, shared: Path | None = None) -> FastAPI:
    """The engine is closed when the application shuts down. `shared` is as the engine's."""

    admission = Admission(engine, settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        admission.close()
        engine.close()
        flush_log()

    app = App(
        title="GateFormer",
        summary="News recommendations, explained in the reader's own keywords.",
        version="1",
        lifespan=lifespan,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        responses=problems.documented(),
    )
    app.state.engine, app.state.admission = engine, admission
    app.state.access = Keys(settings) if settings.keys else NoKeys(settings)
    routers = [r.router for r in (ranking, newsroom, rails, editors, feed, probes)]
    routers += [public.router, letters.router] if settings.token_secret else []
    for router in routers:
        app.include_router(router)
    problems.handle_errors(app)
    front: Any = Shortcut(partial(FastAPI.__call__, app), routers, app.exception_handlers)
    if settings.token_secret:
        app.state.callers = Callers(settings, engine.clock, shared)
        app.state.shared_pages = SharedPages(engine.clock)
        app.state.take_events = partial(public.take_events, engine, app.state.callers)
        engine.upkeep.repeat(60, app.state.callers.bounds.forget_if_due)
        front = ProxyHeadersMiddleware(front, settings.proxy_networks)
    console.mount(app)
    widget.mount(app)
    reference.mount(app)
    app.front = RequestMiddleware(front, admission, engine.metrics, not settings.no_access_log)
    if settings.cors_origins:
        app.front = CORSMiddleware(
            app.front,
            allow_origins=settings.cors_origins.split(","),
            allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["Authorization", "If-Match", "If-None-Match", "X-Request-ID"],
            expose_headers=["ETag", "Retry-After", "X-Degraded", "X-Request-ID"],
        )
    return app
