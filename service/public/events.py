"""What is believed of the events that a browser reports."""

import hashlib
from collections.abc import Callable, Container, Iterator, Sequence
from datetime import datetime
from functools import cache

import orjson

from model_store.events.kinds import Event
from model_store.events.traffic import VISIT
from service.public.callers import Callers
from service.public.proofs import EVERYONE
from service.public.schemas import PublicEvent, PublicEvents
from service.public.tokens import ANONYMOUS_ID
from service.stores.base import Store
from service.stores.events import Click


def believed(
    body: PublicEvents, user_id: str, address: str, callers: Callers, now: float
) -> Iterator[Event]:
    """Those that a proof bears out, or that need none. The caller cannot set their time."""
    check = cache(callers.proofs.check)
    for event in body.events:
        request_id = position = None
        is_choice = event.type in ("dismiss", "undismiss")
        if is_choice and not user_id:
            continue
        if event.request_id is not None:
            pages = (check(event.request_id, each) for each in _identities(event, user_id))
            if not (page := next(filter(None, pages), None)):
                continue
            if event.article_id and not (position := page.position_of(event.article_id)):
                continue
            request_id, what = page.request_id, (event.type, event.article_id, event.name)
            if not user_id and (body.view or check(event.request_id, EVERYONE)):
                view = body.view or callers.bounds.view_of_shared(address, request_id, *what)
                request_id += f"~{view}"
        elif event.type == "impression":  # no page but ours can show that one was made
            continue
        # A replay gets the same id, and so counts once. But a reader may view an article again.
        may_recur = request_id is None and (event.type == "click" or not user_id)
        seconds = event.seconds and round(event.seconds)  # so few that their ids bound a reader
        facts = [user_id, request_id, event.type, event.article_id, event.name or seconds]
        if event.event_id and (may_recur or is_choice):
            facts, may_recur = [*facts, event.event_id], False
        same = orjson.dumps(facts)
        yield Event(
            type=event.type,
            user_id=user_id,
            article_id=event.article_id or "",
            at=now,
            position=position,
            event_id=None if may_recur else hashlib.blake2s(same, digest_size=12).hexdigest(),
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


def about_published(events: Sequence[Event], now: float, store: Store) -> list[Event]:
    """An embargoed article is treated as one that does not exist. A goal may name none.

    The catalogue is not asked, since events would then wait in the queue for ranking.
    """
    published = {"", *(event.article_id for event in events if event.request_id is not None)}
    for article in store.articles([*{event.article_id for event in events} - published], ""):
        date = orjson.loads(article.body).get("published_at")
        if not date or datetime.fromisoformat(date).timestamp() <= now:
            published.add(article.id)
    return [event for event in events if event.article_id in published]


def without_repeats(
    events: Sequence[Event], history: Callable[[], Sequence[Click]], in_new_tabs: Container[str]
) -> list[Event]:
    """Less each view of the article that the reader is already on, by a rail's link or a reload.

    A return to an earlier article stays, since what they read next follows from that one. But new
    tabs load in any order, after all the clicks that opened them.
    """
    if not any(event.user_id for event in events):
        return [*events]
    views = any(event.type == "click" and event.request_id is None for event in events)
    clicks, kept = [*history()] if views else [], []
    for event in events:
        if event.type == "click":
            open_now = clicks if event.article_id in in_new_tabs else clicks[-1:]
            on_it = any(id_ == event.article_id and event.at - at <= VISIT for id_, at in open_now)
            if on_it and event.request_id is None:
                continue
            clicks.append(Click(event.article_id, event.at))
        kept.append(event)
    return kept
