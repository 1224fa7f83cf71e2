"""The routes for articles, pins, events and readers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

import fastapi
from fastapi import APIRouter, HTTPException, Request, Response

from gateformer.wire.article import Article, moment
from gateformer.wire.schemas import (
    ArticleBatch,
    ArticleList,
    ArticlesStored,
    CategoryList,
    EventBatch,
    EventsStored,
    Pins,
    ReportedEvent,
    StoredClick,
    StoredReader,
)
from service.api import examples
from service.api.transport import Route, admission_of, as_json, engine_of, is_trusted
from service.catalogue.catalogue import Catalogue
from service.catalogue.listing import BLANK, Search, list_articles, list_categories
from service.stores.base import Event
from service.telemetry.logs import REQUEST_ID

router = APIRouter(route_class=Route, tags=["newsroom"])
Result = TypeVar("Result")
ArticleId = Annotated[str, examples.ARTICLE]
ReaderId = Annotated[str, examples.READER]


@router.put("/articles", response_model=ArticlesStored)
async def put_articles(
    request: Request, body: Annotated[ArticleBatch, examples.ARTICLES]
) -> Response:
    """Add or replace whole articles, all or none. They can be recommended once this returns."""
    engine, admission = engine_of(request), admission_of(request)
    if body.keep_deleted or body.former_ids:
        answer = await admission.use_store("uploads", partial(engine.put_polled, body))
        return as_json(answer.model_dump())
    encoded = await admission.use_store("uploads", partial(engine.put_articles, body.articles))
    return as_json({"stored": len(body.articles), "encoded": encoded})


@router.get("/articles", response_model=ArticleList)
async def get_articles(request: Request, search: Annotated[Search, fastapi.Query()]) -> Response:
    """List or search the catalogue, newest first. Only the write key sees embargoed articles."""
    return await _inspect(request, partial(list_articles, search=search))


@router.get("/categories", response_model=CategoryList)
async def get_categories(request: Request) -> Response:
    """The catalogue's categories, the largest first."""
    return await _inspect(request, list_categories)


@router.get("/articles/{id:any}", response_model=Article)
async def get_article(request: Request, id: ArticleId) -> Response:
    def look(catalogue: Catalogue, until: float) -> dict[str, Any]:
        if (fields := catalogue.find(id, until)) is None:
            raise HTTPException(404, f"no article has the id {id!r}")
        return BLANK | fields

    return await _inspect(request, look)


@router.delete("/articles/{id:any}", status_code=204)
async def delete_article(request: Request, id: ArticleId) -> None:
    if not await _edit(request, partial(engine_of(request).delete_article, id)):
        raise HTTPException(404, f"no article has the id {id!r}")


@router.put("/pins", response_model=Pins)
async def put_pins(request: Request, body: Annotated[Pins, examples.PINS]) -> Response:
    """Replace all pins. A pinned article must still be eligible to be shown."""
    await _edit(request, partial(engine_of(request).put_pins, body))
    return as_json(body.model_dump(mode="json"))


@router.get("/pins")
async def get_pins(request: Request) -> Pins:
    return await _edit(request, engine_of(request).pins)


@router.post("/events", response_model=EventsStored)
async def post_events(request: Request, body: Annotated[EventBatch, examples.EVENTS]) -> Response:
    """Report impressions and clicks, in any order. They are durable once this returns."""
    engine = engine_of(request)
    now = engine.clock()
    add = partial(engine.add_events, [_as_stored(event, now) for event in body.events])
    stored = await admission_of(request).use_store("events", add)
    return as_json({"stored": stored, "duplicates": len(body.events) - stored})


@router.get("/users/{id:any}")
async def get_reader(request: Request, id: ReaderId) -> StoredReader:
    """All that is held on a reader."""
    clicks, logged = await _edit(request, partial(engine_of(request).reader, id))
    history = [StoredClick(article_id=article, at=moment(at)) for article, at in clicks]
    events = [ReportedEvent(**e._asdict() | {"at": moment(e.at)}) for e in logged]
    if not history and not events:
        raise HTTPException(404, "nothing is held on this reader")
    return StoredReader(user_id=id, history=history, events=events)


@router.delete("/users/{id:any}", status_code=204)
async def delete_reader(request: Request, id: ReaderId) -> None:
    """Remove a reader's history and events. It succeeds also when nothing is held."""
    await _edit(request, partial(engine_of(request).delete_reader, id))


def _as_stored(event: ReportedEvent, now: float) -> Event:
    at: Any = min(event.at.timestamp(), now) if event.at else now
    return Event(**vars(event) | {"at": at})


async def _edit(request: Request, work: Callable[[], Result]) -> Result:
    return await admission_of(request).use_store("edits", work)


async def _inspect(request: Request, look: Callable[..., Any]) -> Response:
    """From memory, so that it needs no store. These bodies have no `degraded`; a header has."""
    engine, admission = engine_of(request), admission_of(request)
    degraded = await admission.caught_up()
    look = partial(look, until=math.inf if is_trusted(request) else engine.clock())
    response = as_json(await admission.queued(request, lambda: engine.inspect(look)))
    if "stale_catalogue" in degraded:
        response.headers["X-Degraded"] = "stale_catalogue"
        engine.metrics.note_fallback("stale_catalogue", REQUEST_ID.get() or "")
    return response
