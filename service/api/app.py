"""The FastAPI application around one engine."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from service.api import newsroom_routes, probe_routes, problems, ranking_routes
from service.api.transport import Measured
from service.engine import Engine


class App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI would document a problem only as `application/json`."""
        document = super().openapi()
        _, schemas = models_json_schema(
            [(problems.Problem, "serialization")], ref_template="#/components/schemas/{model}"
        )
        document["components"]["schemas"] |= schemas["$defs"]
        return document


def create_app(engine: Engine) -> FastAPI:
    """The engine is closed when the application shuts down."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        engine.close()

    app = App(
        title="GateFormer",
        summary="News recommendations, explained in the reader's own keywords.",
        version="1",
        lifespan=lifespan,
        redirect_slashes=False,
        redoc_url=None,
        responses=problems.documented(),
    )
    app.state.engine = engine
    # One upload encodes at a time, so that readers keep their share of the core and the threads.
    app.state.upload_turn = asyncio.Lock()
    for routes in (ranking_routes, newsroom_routes, probe_routes):
        app.include_router(routes.router)
    problems.handle_errors(app)
    app.add_middleware(Measured)
    return app
