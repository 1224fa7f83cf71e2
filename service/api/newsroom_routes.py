"""The routes for articles, pins, events and readers."""

from asyncio import to_thread
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response

from model_store.article import Article, moment
from service.api import examples
from service.api.schemas import (
    ArticleBatch,
    ArticlesStored,
    EventBatch,
    EventsStored,
    ReportedEvent,
    StoredClick,
    StoredReader,
)
from service.api.transport import JsonRoute, as_json, engine_of
from service.query import Pins

router = APIRouter(route_class=JsonRoute, tags=["newsroom"])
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


@router.get("/articles/{id:any}")
def get_article(request: Request, id: ArticleId) -> Article:
    if (article := engine_of(request).article(id)) is None:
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
