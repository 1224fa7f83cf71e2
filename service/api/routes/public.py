"""The routes that a browser calls with no key. The reader is whoever the token names, if any."""

import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Annotated, Any

import fastapi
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
from service.public.callers import Callers
from service.public.events import about_published, believed, without_repeats
from service.public.proofs import EVERYONE
from service.public.schemas import (
    Join,
    NewReader,
    PublicEvents,
    PublicItem,
    PublicPage,
    RailRequest,
    ReaderToken,
    SharedRequest,
)
from service.rails.serving import ServedRail
from service.ranking.query import Query, Selection
from service.stores.base import StoreError
from service.telemetry.metrics import NO_ADDRESS

CACHED = {"Cache-Control": "public, max-age=30", "Vary": "Origin"}
MOST_ADDRESSES = 5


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
    take = partial(_take, request, body, user_id, address := callers.address_of(request))
    added, left_out = await admission_of(request).use_store("events", take)
    if left_out == "address":
        callers.note_limited(request)
    if not address:
        engine_of(request).metrics.note_no_address()
    # Whether an address is at its bound is not said: it would tell what others there have read.
    marks = [NO_ADDRESS] * (not address) + [left_out] * (left_out in ("crawler", "prefetch"))
    return as_json(dict(added), {"X-Degraded": ", ".join(marks)} if marks else None)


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
    await admission_of(request).caught_up()
    _public_rail(request, body.rail)
    query = _query(body, user_id or None)
    narrowing = Selection(**{name: getattr(body, name) for name in Selection.model_fields})
    try:
        answer = await ranked(
            request, query, trusted=False, explain=True, contributions=False, narrowing=narrowing
        )
    finally:
        rail = _public_rail(request, body.rail)  # if it has just gone, the error would list others
    page = {name: answer[name] for name in PublicPage.model_fields if name in answer}
    page["items"] = [_for_browsers(item, rail.stored.metadata) for item in page["items"]]
    first, ids = len(read_cursor(body.cursor)) + 1, [item["id"] for item in page["items"]]
    page["request_id"] = _callers(request).proofs.attach(page["request_id"], user_id, first, ids)
    return page


def _match(body: PublicEvents, now: float, catalogue: Catalogue) -> None:
    """Each address is a search of the catalogue, and one page has few."""
    names = [*dict.fromkeys(event.current for event in body.events if event.current)]
    found = {name: catalogue.match(name, now) for name in names[:MOST_ADDRESSES]}
    for event in body.events:
        event.article_id = event.article_id or found.get(event.current or "") or event.current


def _take(
    request: Request, body: PublicEvents, user_id: str, address: str
) -> tuple[EventsStored, str]:
    """Also returns why some events move no article, if any do not."""
    callers, engine = _callers(request), engine_of(request)
    now, reason = engine.clock(), callers.people.why_nobody(request.headers)
    # A program with a token keeps a history of its own, which moves nothing for anyone else.
    if reason == "prefetch" or (reason and not user_id):
        engine.metrics.left_out.labels(reason).inc(len(body.events))
        return EventsStored(stored=0, duplicates=0, refused=len(body.events)), reason
    events = about_published([*believed(body, user_id, address, callers, now)], now, engine.store)
    engine.metrics.public_refused_events.inc(refused := len(body.events) - len(events))
    in_new_tabs = {event.article_id or "" for event in body.events if event.new_tab}
    new = without_repeats(events, lambda: engine.events.reader(user_id).clicks, in_new_tabs)
    engine.metrics.note_events(0, repeats := len(events) - len(new), 0)
    if reason:
        new = [event._replace(uncounted=True, unreported=True) for event in new]
    else:
        new = callers.bounds.marked(new, address)
    if left_out := sum(bool(event.uncounted) for event in new):
        engine.metrics.left_out.labels(reason := reason or "address").inc(left_out)
    added = engine.add_events(new) if new else EventsStored(stored=0, duplicates=0)
    added.duplicates, added.refused = added.duplicates + repeats, added.refused + refused
    return added, reason


async def _erase(request: Request, user_id: str, erase: Callable[[], None]) -> None:
    _callers(request).admit_erasure(request)
    await edit(request, partial(_callers(request).bounds.note_erasure, user_id))
    await edit(request, erase)


def _public_rail(request: Request, name: str) -> ServedRail:
    rail = engine_of(request).rails.get(name)
    if rail is None or not rail.public:
        raise HTTPException(404, "no public rail has this name")
    return rail


def _for_browsers(item: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    metadata = {key: item["metadata"][key] for key in keys if key in item["metadata"]}
    return {name: item[name] for name in PublicItem.model_fields} | {"metadata": metadata}


def _query(body: RailRequest, user_id: str | None) -> Query:
    """These replace the rail's fields, so none of them may be a filter."""
    names = "rail", "current", "cursor", "language", "follow"
    given = {name: value for name in names if (value := getattr(body, name)) is not None}
    try:
        return Query(user_id=user_id, **given)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None
