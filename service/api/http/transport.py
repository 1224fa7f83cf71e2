"""What every route shares: checking the caller, reading a body and writing JSON."""

import asyncio
import codecs
from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

import numpy as np
import orjson
from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor

from service.api.http.access import RULES
from service.api.queues.admission import Admission, Result
from service.catalogue.answers import check_size
from service.engine.engine import Engine
from service.ranking.query import Query

MAX_BODY_BYTES = 8 * 2**20
BODY_SECONDS = 60
MAX_VALUES, MAX_RANKING_VALUES = 300_000, 100_000
"""In a body. The time to parse it follows their number, and not its size."""
MAX_PARAMETER_NAMES = 100
"""FastAPI reads the whole query string again for each."""
MOST_FAULTS = 1000


class AnyText(PathConvertor):
    regex = r"[\s\S]+"  # an id may hold slashes and line breaks


register_url_convertor("any", AnyText())


class Route(APIRoute):
    """Checks who calls, and then parses the body straight from bytes into its model.

    An endpoint with a body is `async (request, body) -> Response`. FastAPI still documents it,
    but its general dependency solver stays off the hot path.
    """

    most_bytes = MAX_BODY_BYTES
    media_types: tuple[str, ...] = ("application/json",)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        (method,) = set(self.methods or ())
        needed = RULES[f"{method} {self.path_format}"]  # so no route can be added without a rule
        model: type[BaseModel] | None = get_type_hints(self.endpoint).get("body")
        general = super().get_route_handler()

        async def handle(request: Request) -> Response:
            if needed:
                request.scope["caller"] = request.app.state.access.admit(request, needed)
            if model is None:
                names = len(request.query_params) if request.scope["query_string"] else 0
                if names > MAX_PARAMETER_NAMES:
                    raise HTTPException(422, f"the URL names over {MAX_PARAMETER_NAMES} parameters")
                return await general(request)
            text = await _read_body(request, self.most_bytes, self.media_types) or b"{}"
            _check_values(text, MAX_RANKING_VALUES if issubclass(model, Query) else MAX_VALUES)
            try:
                body = model.model_validate_json(text)
            except ValidationError as error:
                if (faults := error.error_count()) > MOST_FAULTS:  # listing them would take long
                    raise HTTPException(422, f"the body has {faults} faults; see /docs") from None
                raise RequestValidationError(error.errors(include_input=False)) from None
            return await self.endpoint(request, body)

        return handle


async def _read_body(request: Request, most: int, media_types: tuple[str, ...]) -> bytes:
    headers, chunks, size = dict(request.scope["headers"]), [], 0
    media_type = headers.get(b"content-type", b"application/json").decode("latin-1").lower()
    announced, more = int(headers.get(b"content-length", 0)), True
    if announced <= most and not media_type.startswith(media_types):
        raise HTTPException(415, "send the header Content-Type: application/json")
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more and max(announced, size) <= most:
                if (message := await request.receive())["type"] == "http.disconnect":
                    raise HTTPException(400, "the connection closed before the body ended")
                chunks.append(message.get("body", b""))
                size, more = size + len(chunks[-1]), message.get("more_body", False)
    except TimeoutError:
        raise HTTPException(408, f"the body took over {BODY_SECONDS} seconds to arrive") from None
    if max(announced, size) > most:
        raise HTTPException(413, f"the body is over the limit of {most} bytes")
    return b"".join(chunks).removeprefix(codecs.BOM_UTF8)


def _check_values(body: bytes, most: int) -> None:
    """Count them unparsed: each but the outermost follows a comma or an opening bracket."""
    if len(body) <= most:
        return
    text = np.frombuffer(body, np.uint8)
    if np.count_nonzero(_openers(text)) <= most:
        return
    text = np.frombuffer(body.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
    quoted = np.logical_xor.accumulate(text == ord('"'))
    if np.count_nonzero(_openers(text) & ~quoted) > most:
        raise HTTPException(422, f"the body is over the limit of {most} JSON values")


def _openers(text: np.ndarray) -> np.ndarray:
    return (text == ord(",")) | (text == ord("[")) | (text == ord("{"))


def as_json(content: Any, headers: dict[str, str] | None = None) -> Response:
    check_size(len(body := orjson.dumps(content)))
    return Response(body, headers=headers, media_type="application/json")


async def edit(request: Request, work: Callable[[], Result]) -> Result:
    """In the line for small calls to the store."""
    return await admission_of(request).use_store("edits", work)


def engine_of(request: Request) -> Engine:
    return request.app.state.engine


def admission_of(request: Request) -> Admission:
    return request.app.state.admission
