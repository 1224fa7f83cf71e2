"""An editor's write with its `If-Match` or `If-None-Match`, and an answer with its `ETag`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Request, Response
from pydantic_core import to_json

from service.api.http.access import caller_of
from service.api.http.transport import admission_of, engine_of
from service.editing.attempt import Attempt, version_of
from service.engine.desk import Desk

Result = TypeVar("Result")


async def _documented(
    if_match: Annotated[str, Header(description="An `ETag`. If it is stale, a 412.")] = "",
    if_none_match: Annotated[str, Header(description="`*` refuses, with a 412, to replace.")] = "",
) -> None:
    pass


CONDITIONAL = Depends(_documented)


async def at_desk(request: Request, work: Callable[[Desk], Result], line: str = "edits") -> Result:
    caller, tags = caller_of(request), request.headers.getlist("if-match")
    attempt = Attempt(
        editor=caller.name if caller.role == "editor" else None,
        if_match=", ".join(tags) if tags else None,
        only_new=request.headers.get("if-none-match") == "*",
    )
    edit = partial(engine_of(request).edit, work, attempt)
    return await admission_of(request).use_store(line, edit)


def tagged(thing: object, headers: Mapping[str, str] = {}) -> Response:
    """The tag is made from the body, so even a worker that lags cannot mismatch them."""
    headers = {**headers, "ETag": f'"{version_of(thing)}"'}
    return Response(to_json(thing), headers=headers, media_type="application/json")
