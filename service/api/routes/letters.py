"""Where a newsletter's links lead. Nothing that befalls the click keeps a reader from the story."""

import asyncio
import hashlib
from functools import partial

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.background import BackgroundTask

from model_store.events.kinds import Event
from service.api.http.transport import Route, admission_of, engine_of
from service.engine.engine import Engine
from service.public.callers import Callers
from service.public.links import COUNTED_SECONDS, Link
from service.stores.base import StoreError
from service.telemetry.logs import REQUEST_ID

HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}
WAIT_SECONDS = 0.5
"""For the store, so that the article's own rails know of the click."""

router = APIRouter(prefix="/public", route_class=Route, tags=["public"])


@router.head("/letters/{link}", include_in_schema=False)
@router.get("/letters/{link}", status_code=302, response_class=RedirectResponse)
async def follow_link(request: Request, link: str) -> Response:
    """Count a click in a letter that `gateformer batch` wrote, and lead on to its article."""
    if not (opened := request.app.state.callers.links.opened(link)):
        raise HTTPException(404, "this link is cut short, or was made with another token secret")
    counting = [asyncio.create_task(_count(request, opened))]
    await asyncio.wait(counting, timeout=WAIT_SECONDS)
    return RedirectResponse(opened.url, 302, HEADERS, BackgroundTask(asyncio.wait, counting))


async def _count(request: Request, link: Link) -> None:
    callers: Callers = request.app.state.callers
    engine = engine_of(request)
    if request.method == "HEAD" or engine.clock() > link.sent_at + COUNTED_SECONDS:
        return
    if reason := callers.people.why_nobody(request.headers):
        engine.metrics.left_out.labels(reason).inc()
        return
    try:
        callers.admit(request)
        await admission_of(request).use_store("events", partial(_store, engine, link))
    except (HTTPException, StoreError):
        engine.metrics.note_fallback("lost_click", REQUEST_ID.get() or "")


def _store(engine: Engine, link: Link) -> None:
    """Only while the reader's state has the letter, so never after an erasure or a trial run."""
    same = orjson.dumps(["letter", link.user_id, link.article_id])
    click = Event(
        "click",
        link.user_id,
        link.article_id,
        engine.clock(),
        link.position,
        event_id=hashlib.blake2s(same, digest_size=12).hexdigest(),
        request_id=link.request_id,
        uncounted=True,
    )
    engine.events.add_mailed([click], click.at, lambda _, held: link.request_id in held.letters)
