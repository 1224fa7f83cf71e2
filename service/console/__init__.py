"""The browser console: static files that call the public routes."""

import json
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from model_store.feed.terms import LABELS

STATIC = Path(__file__).parent / "static"
POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{use} 'none'" for use in ("base-uri", "form-action", "frame-ancestors")),
    "require-trusted-types-for 'script'",  # so no string can be parsed as markup
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new
}


class Files(StaticFiles):
    def file_response(self, full_path: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        response.headers.update(HEADERS)
        if Path(full_path).suffix == ".js":  # Windows may call it plain text, which will not run
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def mount(app: FastAPI) -> None:
    """Serve `/` and `/console/*` to all, outside the OpenAPI schema."""
    files = Files(directory=STATIC)

    async def index(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    async def labels(request: Request) -> Response:
        has_jobs = json.dumps(bool(request.app.state.engine.jobs))
        module = f"export default {json.dumps(LABELS)}; export const hasJobs = {has_jobs};"
        return Response(module, headers=HEADERS, media_type="text/javascript")

    app.add_route("/", index, include_in_schema=False)
    app.add_route("/console/labels.js", labels, include_in_schema=False)
    app.mount("/console", files)
