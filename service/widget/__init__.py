"""`/widget.js`, the script that puts a rail on a publisher's page."""

import gzip
from pathlib import Path

import xxhash
from fastapi import FastAPI, Request, Response

PACKED = Path(__file__).with_name("packed.js")
"""The modules beside it as one, so that a page makes one small request. See `pack.py`."""
HEADERS = {
    "Access-Control-Allow-Origin": "*",  # a module is fetched under CORS, and this is no secret
    "Cache-Control": "public, max-age=3600, stale-while-revalidate=86400",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}


def mount(app: FastAPI) -> None:
    """Serve it to all, outside the OpenAPI schema. It finds the routes from its own address."""
    source = PACKED.read_bytes()
    packed, tag = gzip.compress(source, mtime=0), f'"{xxhash.xxh3_64_hexdigest(source)}"'
    headers = HEADERS | {"ETag": f"W/{tag}"}  # weak, since both encodings share it

    async def script(request: Request) -> Response:
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, "text/javascript")
        return Response(source, 200, headers, "text/javascript")

    app.add_route("/widget.js", script, include_in_schema=False)
