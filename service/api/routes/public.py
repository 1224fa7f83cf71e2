"""The routes that a browser calls with no key. The reader is whoever the token names, if any."""

import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Annotated, Any

import fastapi
import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from gateformer.wire.article import Label
from gateformer.wire.schemas import EventsStored
from service.api.http.transport import Route, admission_of, as_json, edit, engine_of
from service.api.queues.admission import RETRY
from service.api.routes import examples
from service.api.routes.ranking import ranked
from service.catalogue.catalogue import Catalogue
from service.catalogue.cursor import read_cursor
from service.engine.engine import Engine
from service.public.callers import Callers
from service.public.events import Call, take
from service.public.proofs import EVERYONE
from service.public.schemas import (
    Join,
    NewReader,
    PublicEvents,
    PublicPage,
    RailRequest,
    ReaderToken,
    SharedRequest,
)
from service.public.shared_pages import Page
from service.rails.serving import ServedRail, with_view
from service.ranking.query import Query
from service.stores.base import StoreError
from service.telemetry.logs import REQUEST_ID
from service.telemetry.metrics import NO_ADDRESS

CACHED = {"Cache-Control": "public, max-age=30", "Vary": "Origin"}
MOST_ADDRESSES = 5
GATHER_SECONDS = 0.02
"""No reader waits for their events, so on a busy site a commit waits for more of them."""


class PublicRoute(Route):
    most_bytes = 2**18
    # A browser sends plain text with no preflight. No cookie is read, so no page can forge a call.
    media_types = ("application/json", "text/plain")

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        general = super().get_route_handler()

        async def handle(request: Request) -> Response:
            _callers(request).admit(request)
            try:
                return await general(request)
            except StoreError as error:  # its text names hosts and files
                logging.getLogger("gateformer").error("%s", error)
                raise HTTPException(503, "the store is unavailable", RETRY) from None

        return handle


router = APIRouter(prefix="/public", route_class=PublicRoute, tags=["public"])


@router.post("/readers", response_model=ReaderToken)
async def issue_token(
    request: Request, body: Annotated[NewReader, examples.NEW_READER]
) -> Response:
    """A token for a new anonymous reader, or a fresh one for the reader of `token`."""
    callers = _callers(request)
    if body.token is None:
        return as_json({"token": callers.new_reader(request)})
    if not (reader := callers.identify(body.token)).anonymous:
        raise HTTPException(403, "a member's token is renewed by the site that signed it")
    return as_json({"token": callers.tokens.issue(reader.user_id)})


@router.post("/recommend", response_model=PublicPage)
async def public_rail(request: Request, body: RailRequest) -> Response:
    """Fill a public rail. This stores nothing."""
    user_id = "" if body.token is None else _callers(request).identify(body.token).user_id
    return as_json(await _page(request, body, user_id))


@router.get("/rails/{name}", response_model=PublicPage)
async def shared_rail(
    request: Request, name: Label, asked: Annotated[SharedRequest, fastapi.Query()]
) -> Response:
    """A passer-by's page, which a CDN may give to many."""
    body = RailRequest(rail=name, **dict(asked))
    return as_json(await _page(request, body, EVERYONE), CACHED)


@router.post("/events", response_model=EventsStored)
async def public_events(request: Request, body: PublicEvents) -> Response:
    """Report what a visitor saw and did. An event that cannot be believed is `refused`."""
    callers = _callers(request)
    user_id = "" if body.token is None else callers.identify(body.token).user_id
    callers.admit_events(request, len(body.events))
    if any(event.current for event in body.events):  # only these wait in the queue for ranking
        await admission_of(request).caught_up()
        match = partial(_match, body, engine_of(request).clock())
        await admission_of(request).queued(request, lambda: engine_of(request).inspect(match))
    why_nobody = callers.people.why_nobody(request.headers)
    call = Call(body, user_id, callers.address_of(request), why_nobody)
    added, met_bound = await admission_of(request).store_events(
        request.app.state.take_events, call, len(body.events), GATHER_SECONDS
    )
    if met_bound:
        callers.note_limited(request)
    if not call.address:
        engine_of(request).metrics.note_no_address()
    # Whether an address is at its bound is not said: it would tell what others there have read.
    marks = ", ".join(filter(None, [NO_ADDRESS * (not call.address), why_nobody]))
    return as_json(dict(added), {"X-Degraded": marks} if marks else None)


@router.post("/readers/erase", status_code=204)
async def erase_reader(request: Request, body: ReaderToken) -> Response:
    """Remove this reader's history and events."""
    user_id = _callers(request).identify(body.token).user_id
    await _erase(request, user_id, partial(engine_of(request).delete_reader, user_id))
    return Response(status_code=204)


@router.post("/readers/join", status_code=204)
async def join_readers(request: Request, body: Join) -> Response:
    """Give an anonymous reader's history to the member of `token`, and erase the former."""
    member, visitor = map(_callers(request).identify, (body.token, body.anonymous_token))
    if member.anonymous or not visitor.anonymous:
        raise HTTPException(403, "token must be a member's, and anonymous_token an anonymous one")
    join = partial(engine_of(request).join_readers, visitor.user_id, member.user_id)
    await _erase(request, visitor.user_id, join)
    return Response(status_code=204)


def _callers(request: Request) -> Callers:
    return request.app.state.callers


async def _page(request: Request, body: RailRequest, user_id: str | None) -> dict[str, Any]:
    engine, shared, key, page = engine_of(request), request.app.state.shared_pages, b"", None
    degraded = await admission_of(request).caught_up()
    edition, rail = engine.edition, _public_rail(request, body.rail)
    if not user_id and body.cursor is None:
        variant, request_id = rail.draw(REQUEST_ID.get() or "")
        page = shared.get(key := shared.key_of(body, variant, edition))
    if page:
        engine.metrics.shared_pages.inc()
        for reason in degraded:
            engine.metrics.note_fallback(reason, request_id)
        if page.served:
            engine.kept.note_page(request_id, page.served, engine.clock())
    else:
        asked = {"contributions": False, "narrowing": body, "is_shared": bool(key)}
        query = _query(body, user_id)
        try:
            answer = await ranked(request, query, trusted=False, explain=True, **asked)
        finally:
            rail = _public_rail(request, body.rail)  # if it has gone, the error would list others
        page = Page.of(answer, rail.stored.metadata)
        if key and answer["degraded"] == degraded:  # or the next would not be told of its fallback
            shared.put(key, page)
        request_id, degraded = answer["request_id"], answer["degraded"]
    first = len(read_cursor(body.cursor)) + 1 if body.cursor else 1
    return page.fields | {
        "request_id": _callers(request).proofs.attach(request_id, user_id, first, page.ids),
        "next_cursor": with_view(page.fields["next_cursor"], request_id),
        "degraded": degraded,
        "items": orjson.Fragment(page.items),
    }


def _match(body: PublicEvents, now: float, catalogue: Catalogue) -> None:
    """Each address is a search of the catalogue, and one page has few."""
    names = [*dict.fromkeys(event.current for event in body.events if event.current)]
    found = {name: catalogue.match(name, now) for name in names[:MOST_ADDRESSES]}
    for event in body.events:
        event.article_id = event.article_id or found.get(event.current or "") or event.current


def take_events(engine: Engine, callers: Callers, *calls: Call) -> list[tuple[EventsStored, bool]]:
    """On a busy site no page waits for their counts, which every worker has within moments."""
    add = partial(engine.add_events, announced=len(calls) == 1)
    return take(calls, callers, engine.store, engine.metrics, add)


async def _erase(request: Request, user_id: str, erase: Callable[[], None]) -> None:
    _callers(request).admit_erasure(request)
    await admission_of(request).after_events(
        partial(_callers(request).bounds.note_erasure, user_id)
    )
    await edit(request, erase)


def _public_rail(request: Request, name: str) -> ServedRail:
    rail = engine_of(request).rails.get(name)
    if rail is None or not rail.public:
        raise HTTPException(404, "no public rail has this name")
    return rail


def _query(body: RailRequest, user_id: str | None) -> Query:
    """These replace the rail's fields, so none of them may be a filter."""
    names = "rail", "current", "cursor", "language", "follow"
    given = {name: value for name in names if (value := getattr(body, name)) is not None}
    try:
        return Query(user_id=user_id or None, **given)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None
