"""The routes for what the feed has learned."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response

from gateformer.wire.feed import FeedAccount, FeedSettings
from service.api.http.transport import Route, admission_of, as_json, edit, engine_of
from service.api.routes import examples

router = APIRouter(route_class=Route, tags=["feed"])


@router.get("/feed", response_model=FeedAccount)
async def get_feed(request: Request) -> Response:
    """The weights in force, how far each has moved, the evidence, and all that in plain words."""
    headers = await admission_of(request).headers_of_memory()
    account = await admission_of(request).queued(request, engine_of(request).account)
    return as_json(account.model_dump(), headers)


@router.put("/feed", status_code=204)
async def put_feed(request: Request, body: Annotated[FeedSettings, examples.FEED]) -> Response:
    """Freeze the weights, or let them learn again."""
    await edit(request, partial(engine_of(request).freeze_learning, body.frozen))
    return Response(status_code=204)


@router.delete("/feed", status_code=204)
async def reset_feed(request: Request) -> None:
    """Go back to the bundle's weights, and forget the articles' appeal. No event is removed."""
    await edit(request, engine_of(request).reset_learning)
