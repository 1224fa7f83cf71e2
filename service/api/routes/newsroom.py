"""The routes for articles, pins, events and readers."""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Depends, HTTPException, Request, Response

from gateformer.wire.article import Article, ArticlePatch, Edits
from gateformer.wire.schemas import (
    ArticleBatch,
    ArticleList,
    ArticlesStored,
    CategoryList,
    EventBatch,
    EventsStored,
    Pins,
    ReportedEvent,
    StoredReader,
)
from model_store.events.kinds import Event
from service.api.http.access import is_trusted
from service.api.http.conditions import CONDITIONAL, at_desk, tagged
from service.api.http.transport import Route, admission_of, as_json, edit, engine_of
from service.api.routes import examples
from service.api.routes.reader_pages import reader_page
from service.catalogue.catalogue import Catalogue
from service.catalogue.listing import Search, list_articles, list_categories, whole
from service.engine.writer import edits_of
from service.stores.base import PINS

_OTHER_FIELDS = attrgetter("position", "event_id", "request_id", "name")
router = APIRouter(route_class=Route, tags=["newsroom"])
ArticleId = Annotated[str, examples.ARTICLE]
ReaderId = Annotated[str, examples.READER]
Cursor = Annotated[str, fastapi.Query(pattern="^[0-9]{1,12}$", description="A `next_cursor`.")]
Hold = Annotated[bool, fastapi.Query(description="As an editor: no upload brings it back.")]
FieldNames = Annotated[
    tuple[str, ...], fastapi.Query(description="By default all, and a deletion that is held.")
]


@router.put("/articles", response_model=ArticlesStored, dependencies=[CONDITIONAL])
async def put_articles(
    request: Request, body: Annotated[ArticleBatch, examples.ARTICLES]
) -> Response:
    """Add or replace whole articles, all or none. They can be recommended once this returns."""
    if "if-match" in request.headers and len(body.articles) != 1:
        raise HTTPException(422, "If-Match names a version of one article, so send only that one")
    stored = await at_desk(
        request, lambda desk: desk.articles.put(body.articles, body.keep_deleted), "uploads"
    )
    return as_json(stored.model_dump(exclude_defaults=not body.keep_deleted))


@router.get("/articles", response_model=ArticleList)
async def get_articles(request: Request, search: Annotated[Search, fastapi.Query()]) -> Response:
    """List or search the catalogue, newest first. The read key sees no embargoed article."""
    return as_json(*await _inspect(request, partial(list_articles, search=search)))


@router.get("/categories", response_model=CategoryList)
async def get_categories(request: Request) -> Response:
    """The catalogue's categories, the largest first."""
    return as_json(*await _inspect(request, list_categories))


@router.get("/articles/{id:any}", response_model=Article)
async def get_article(request: Request, id: ArticleId) -> Response:
    fields, headers = await _inspect(request, partial(Catalogue.find, article_id=id))
    if fields is None:
        raise _unknown(id)
    return tagged(whole(fields), headers)


def _named(id: ArticleId) -> None:
    """Documents the parameter, since a route with a body takes nothing else."""


@router.patch(
    "/articles/{id:any}", response_model=Article, dependencies=[Depends(_named), CONDITIONAL]
)
async def patch_article(
    request: Request, body: Annotated[ArticlePatch, examples.PATCH]
) -> Response:
    """Change the fields that are named, and hold them against whatever a source sends later."""
    if body.id not in (None, id_ := request.path_params["id"]):
        raise HTTPException(422, "id: cannot be changed; upload the article under the new one")
    if (article := await at_desk(request, lambda desk: desk.articles.patch(id_, body))) is None:
        raise _unknown(id_)
    return tagged(article)


@router.delete("/articles/{id:any}", status_code=204, dependencies=[CONDITIONAL])
async def delete_article(request: Request, id: ArticleId, hold: Hold = False) -> None:
    if not await at_desk(request, lambda desk: desk.articles.delete(id, hold)):
        raise _unknown(id)


@router.get("/edits/{id:any}")
async def get_edits(request: Request, id: ArticleId) -> Edits:
    """What editors hold of an article, beside its source's values."""
    return await edit(request, partial(edits_of, engine_of(request).store, id))


@router.delete("/edits/{id:any}", status_code=204, dependencies=[CONDITIONAL])
async def delete_edits(request: Request, id: ArticleId, field: FieldNames = ()) -> None:
    """Give fields back to the source, whose latest values return."""
    if unknown := set(field) - (known := Article.model_fields.keys() - {"id"}):
        raise HTTPException(422, f"field: {min(unknown)!r} is none of {', '.join(sorted(known))}")
    await at_desk(request, lambda desk: desk.articles.give_back(id, field))


@router.put("/pins", response_model=Pins, dependencies=[CONDITIONAL])
async def put_pins(request: Request, body: Annotated[Pins, examples.PINS]) -> Response:
    """Replace all pins. A pinned article must still be eligible to be shown."""
    return tagged(await at_desk(request, lambda desk: desk.save_pins(lambda _: body)))


@router.get("/pins", response_model=Pins)
async def get_pins(request: Request) -> Response:
    held = await edit(request, partial(engine_of(request).store.documents, PINS, [""]))
    return tagged(Pins.load(held.get("")))


@router.post("/events", response_model=EventsStored)
async def post_events(request: Request, body: Annotated[EventBatch, examples.EVENTS]) -> Response:
    """Report what readers did, in any order. They are durable once this returns."""
    engine = engine_of(request)
    now = engine.clock()
    events = [_as_stored(event, now) for event in body.events]
    added = await admission_of(request).store_events(engine.add_events, events, len(events))
    return as_json(added.model_dump())


@router.get("/users/{id:any}", response_model=StoredReader)
async def get_reader(request: Request, id: ReaderId, cursor: Cursor = "0") -> Response:
    """A reader's history, dismissals and events. Only a very busy one's take several pages."""
    read = partial(reader_page, engine_of(request).store, id, int(cursor))
    if (page := await admission_of(request).use_store("reports", read)) is None:
        raise HTTPException(404, "nothing is held on this reader")
    return Response(page, media_type="application/json")


@router.delete("/users/{id:any}", status_code=204)
async def delete_reader(request: Request, id: ReaderId) -> None:
    """Erase all that names a reader. It succeeds also when nothing is held."""
    await admission_of(request).after_events(partial(engine_of(request).delete_reader, id))


def _unknown(article_id: str) -> HTTPException:
    return HTTPException(404, f"no article has the id {article_id!r}")


def _as_stored(event: ReportedEvent, now: float) -> Event:
    at = min(event.at.timestamp(), now) if event.at else now
    user_id, article_id = event.user_id or "", event.article_id or ""
    return Event(event.type, user_id, article_id, at, *_OTHER_FIELDS(event), seconds=event.seconds)


async def _inspect(request: Request, look: Callable[..., Any]) -> tuple[Any, dict[str, str]]:
    """From memory, so that it needs no store. With the headers that say if that is stale."""
    engine, admission = engine_of(request), admission_of(request)
    headers = await admission.headers_of_memory()
    look = partial(look, until=math.inf if is_trusted(request) else engine.clock())
    return await admission.queued(request, lambda: engine.inspect(look)), headers
