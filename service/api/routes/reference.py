"""`/docs`: Swagger UI from an installed package, so that it needs no internet.

Every address in it is relative, so that it also works where a proxy adds a prefix to the path.
"""

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles


def mount(app: FastAPI) -> None:
    async def page(_: Request) -> Response:
        return get_swagger_ui_html(
            title=f"{app.title} API",
            openapi_url="docs/openapi.json",
            swagger_js_url="docs/files/swagger-ui-bundle.js",
            swagger_css_url="docs/files/swagger-ui.css",
            swagger_favicon_url="docs/files/favicon.png",
        )

    async def document(_: Request) -> Response:
        """Generators of clients read `/openapi.json`, and a relative server would mislead them."""
        return JSONResponse(app.openapi() | {"servers": [{"url": "..", "description": "here"}]})

    app.add_route("/docs", page, include_in_schema=False)
    app.add_route("/docs/openapi.json", document, include_in_schema=False)
    app.mount("/docs/files", StaticFiles(packages=[("fastapi_offline", "static")]))
