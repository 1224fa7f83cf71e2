"""What is believed of the events that browsers report, and how much of it counts."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

import orjson

from gateformer.wire.schemas import EventsStored
from model_store.events.kinds import Event
from model_store.events.traffic import VISIT
from service.public.callers import Callers
from service.public.proofs import EVERYONE, Served
from service.public.schemas import PublicEvent, PublicEvents
from service.public.tokens import ANONYMOUS_ID
from service.stores.base import Store
from service.stores.batches import TIME_DIGITS
from service.stores.events import Click, Events
from service.telemetry.metrics import Metrics


class Call(NamedTuple):
    body: PublicEvents
    user_id: str
    address: str
    why_nobody: str
    """As `People` says it."""

    @property
    def is_ignored(self) -> bool:
        """A program with a token keeps a history of its own, which moves nothing for others."""
        return self.why_nobody == "prefetch" or bool(self.why_nobody and not self.user_id)


def take(
    calls: Sequence[Call],
    callers: Callers,
    store: Store,
    metrics: Metrics,
    add: Callable[..., list[EventsStored]],
) -> list[tuple[EventsStored, bool]]:
    """Each step is taken for all the calls. Also returns whether each met its address's bound."""
    now, histories = callers.clock(), dict[str, list[Click]]()
    check = cache(callers.proofs.check)
    proven = [[] if c.is_ignored else [*_believed(c, callers, check, now)] for c in calls]
    known = _published([event for events in proven for event in events], now, store)
    taken = [[event for event in events if event.article_id in known] for events in proven]
    for user_id in {call.user_id for call in calls if not call.is_ignored} - {""}:
        histories[user_id] = Events(store).last_clicks(user_id, now - VISIT)
    new = [_without_repeats(*both, histories) for both in zip(calls, taken, strict=True)]
    with callers.bounds.turn():
        new = [_marked(*both, callers) for both in zip(calls, new, strict=True)]

    results = []
    for call, believed, events, added in zip(calls, taken, new, add(*new), strict=True):
        refused, repeats = len(call.body.events) - len(believed), len(believed) - len(events)
        left_out = refused if call.is_ignored else sum(bool(e.uncounted) for e in events)
        if left_out:
            metrics.left_out.labels(call.why_nobody or "address").inc(left_out)
        if refused and not call.is_ignored:
            metrics.public_refused_events.inc(refused)
        if repeats:
            metrics.note_events(0, repeats, 0)
        added.duplicates, added.refused = added.duplicates + repeats, added.refused + refused
        results.append((added, bool(left_out and not call.why_nobody)))
    return results


def _believed(
    call: Call, callers: Callers, check: Callable[..., Served | None], now: float
) -> Iterator[Event]:
    """Those that a proof bears out, or that need none. The caller cannot set their time."""
    body, user_id = call.body, call.user_id
    for event in body.events:
        request_id = position = None
        is_choice = event.type in ("dismiss", "undismiss")
        if is_choice and not user_id:
            continue
        if event.request_id is not None:
            proofs = (check(event.request_id, each) for each in _identities(event, user_id))
            if not (page := next(filter(None, proofs), None)):
                continue
            if event.article_id and not (position := page.position_of(event.article_id)):
                continue
            request_id, what = page.request_id, (event.type, event.article_id, event.name)
            if not user_id and (body.view or page.user_id is EVERYONE):
                view = body.view or callers.bounds.view_of_shared(call.address, request_id, *what)
                request_id += f"~{view}"
        elif event.type == "impression":  # no page but ours can show that one was made
            continue
        # A replay gets the same id, and so counts once. But a reader may view an article again.
        may_recur = request_id is None and (event.type == "click" or not user_id)
        seconds = event.seconds and round(event.seconds)  # so few that their ids bound a reader
        facts = [user_id, request_id, event.type, event.article_id, event.name or seconds]
        if event.event_id and (may_recur or is_choice):
            facts, may_recur = [*facts, event.event_id], False
        digest = hashlib.blake2s(orjson.dumps(facts), digest_size=12).hexdigest()
        event_id = request_id[:TIME_DIGITS] + digest[TIME_DIGITS:] if request_id else digest
        yield Event(
            type=event.type,
            user_id=user_id,
            article_id=event.article_id or "",
            at=now,
            position=position,
            event_id=None if may_recur else event_id,
            request_id=request_id,
            name=event.name,
            seconds=seconds,
        )


def _identities(event: PublicEvent, user_id: str) -> list[str | None]:
    """To whom the event's page may have been served. A goal often comes after signing in."""
    if user_id and event.type != "goal":
        return [user_id]
    is_member = user_id and not ANONYMOUS_ID.fullmatch(user_id)
    joined = is_member and ANONYMOUS_ID.fullmatch(event.served_to or "")
    return [user_id, "", EVERYONE, *([event.served_to] if joined else [])]


def _published(events: Sequence[Event], now: float, store: Store) -> set[str]:
    """An embargoed article is treated as one that does not exist. A goal may name none.

    The catalogue is not asked, since events would then wait in the queue for ranking.
    """
    published = {"", *(event.article_id for event in events if event.request_id is not None)}
    for article in store.articles([*{event.article_id for event in events} - published], ""):
        date = orjson.loads(article.body).get("published_at")
        if not date or datetime.fromisoformat(date).timestamp() <= now:
            published.add(article.id)
    return published


def _without_repeats(
    call: Call, events: list[Event], histories: dict[str, list[Click]]
) -> list[Event]:
    """Less each view of the article that the reader is already on, by a rail's link or a reload.

    A return to an earlier article stays, since what they read next follows from that one. But new
    tabs load in any order, after all the clicks that opened them.
    """
    if not call.user_id or not events:
        return events
    in_new_tabs = {event.article_id for event in call.body.events if event.new_tab}
    clicks, kept = histories[call.user_id], []
    for event in events:
        if event.type == "click":
            open_now = clicks if event.article_id in in_new_tabs else clicks[-1:]
            on_it = any(id_ == event.article_id and event.at - at <= VISIT for id_, at in open_now)
            if on_it and event.request_id is None:
                continue
            clicks.append(Click(event.article_id, event.at))
        kept.append(event)
    return kept


def _marked(call: Call, events: list[Event], callers: Callers) -> list[Event]:
    if call.why_nobody:
        return [event._replace(uncounted=True, unreported=True) for event in events]
    return callers.bounds.marked(events, call.address)
