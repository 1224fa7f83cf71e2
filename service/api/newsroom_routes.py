"""The routes for articles, pins, events and readers."""

import math
from asyncio import to_thread, wrap_future
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, HTTPException, Request, Response

from model_store.article import Article, moment
from service.api import examples
from service.api.schemas import (
    ArticleBatch,
    ArticleList,
    ArticlesStored,
    CategoryList,
    EventBatch,
    EventsStored,
    ReportedEvent,
    StoredClick,
    StoredReader,
)
from service.api.transport import Route, as_json, engine_of, is_trusted
from service.catalogue import Catalogue
from service.listing import Search, list_articles, list_categories
from service.query import Pins

router = APIRouter(route_class=Route, tags=["newsroom"])
ArticleId = Annotated[str, examples.ARTICLE]
ReaderId = Annotated[str, examples.READER]


@router.put("/articles", response_model=ArticlesStored)
async def put_articles(
    request: Request, body: Annotated[ArticleBatch, examples.ARTICLES]
) -> Response:
    """Add or replace whole articles, all or none. They can be recommended once this returns."""
    async with request.app.state.upload_turn:
        encoded = await to_thread(engine_of(request).put_articles, body.articles)
    return as_json({"stored": len(body.articles), "encoded": encoded})


@router.get("/articles", response_model=ArticleList)
async def get_articles(request: Request, search: Annotated[Search, fastapi.Query()]) -> Response:
    """List or search the catalogue, newest first. Only the write key sees embargoed articles."""
    return await _inspect(request, partial(list_articles, search=search, until=_until(request)))


@router.get("/categories", response_model=CategoryList)
async def get_categories(request: Request) -> Response:
    """The catalogue's categories, the largest first."""
    return await _inspect(request, partial(list_categories, until=_until(request)))


@router.get("/articles/{id:any}")
def get_article(request: Request, id: ArticleId) -> Article:
    article, until = engine_of(request).article(id), _until(request)
    if article is None or (article.published_at and article.published_at.timestamp() > until):
        raise HTTPException(404, f"no article has the id {id!r}")
    return article


@router.delete("/articles/{id:any}", status_code=204)
def delete_article(request: Request, id: ArticleId) -> None:
    if not engine_of(request).delete_article(id):
        raise HTTPException(404, f"no article has the id {id!r}")


@router.put("/pins", response_model=Pins)
async def put_pins(request: Request, body: Annotated[Pins, examples.PINS]) -> Response:
    """Replace all pins. A pinned article must still be eligible to be shown."""
    await to_thread(engine_of(request).put_pins, body)
    return as_json(body.model_dump(mode="json"))


@router.get("/pins")
def get_pins(request: Request) -> Pins:
    return Pins.load(engine_of(request).store.pins())


@router.post("/events", response_model=EventsStored)
async def post_events(request: Request, body: Annotated[EventBatch, examples.EVENTS]) -> Response:
    """Report impressions and clicks, in any order. They are durable once this returns."""
    engine = engine_of(request)
    now = engine.clock()
    stored = await to_thread(engine.add_events, [event.stored(now) for event in body.events])
    return as_json({"stored": stored, "duplicates": len(body.events) - stored})


@router.get("/users/{id:any}")
def get_reader(request: Request, id: ReaderId) -> StoredReader:
    """All that is held on a reader."""
    store = engine_of(request).store
    history = [StoredClick(article_id=article, at=moment(at)) for article, at in store.history(id)]
    events = [ReportedEvent(**e._asdict() | {"at": moment(e.at)}) for e in store.events_of(id)]
    if not history and not events:
        raise HTTPException(404, "nothing is held on this reader")
    return StoredReader(user_id=id, history=history, events=events)


@router.delete("/users/{id:any}", status_code=204)
def delete_reader(request: Request, id: ReaderId) -> None:
    """Remove a reader's history and events. It succeeds also when nothing is held."""
    engine_of(request).store.delete_reader(id)


def _until(request: Request) -> float:
    """What is published later is unknown to this caller."""
    return math.inf if is_trusted(request) else engine_of(request).clock()


async def _inspect(request: Request, look: Callable[[Catalogue], Any]) -> Response:
    engine = engine_of(request)
    if engine.follower.behind:
        await to_thread(engine.follower.catch_up)
    return as_json(await wrap_future(engine.inspect(look)))
