"""The routes that say who is calling and who changed what, and that undo a change."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from gateformer.wire.editors import Caller, ChangeList
from service.api.http.access import caller_of
from service.api.http.conditions import at_desk
from service.api.http.transport import Route, as_json, edit, engine_of
from service.editing import journal

router = APIRouter(route_class=Route, tags=["editors"])


@router.get("/me")
async def get_caller(request: Request) -> Caller:
    """Whose key this is. With no keys set, every caller has the role `write`."""
    return caller_of(request)


@router.get("/changes", response_model=ChangeList)
async def get_changes(
    request: Request,
    what: Annotated[str, Query(description="Only `rails/NAME`, `pins` or `articles/ID`.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[int | None, Query(ge=1, description="A `next_cursor`.")] = None,
) -> Response:
    """Who changed which rail, pins or article, newest first. A source's uploads are left out."""
    read = partial(journal.page, engine_of(request).store, what or None, limit, cursor)
    return as_json(await edit(request, read))


@router.post("/changes/{id}/undo", status_code=204)
async def undo_change(
    request: Request, id: Annotated[int, Path(openapi_examples={"first": {"value": 1}})]
) -> None:
    """Put back the fields that a change altered. If one has been changed since, it is a 409."""
    if not (change := await edit(request, partial(journal.find, engine_of(request).store, id))):
        raise HTTPException(404, f"no change has the id {id}; it may be too old to undo")
    await at_desk(request, lambda desk: desk.undo(change))
