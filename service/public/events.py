"""What is believed of the events that a browser reports."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

import orjson

from model_store.events.kinds import Event
from model_store.events.traffic import VISIT
from service.catalogue.catalogue import Catalogue
from service.public.proofs import Proofs
from service.public.schemas import PublicEvent
from service.stores.events import Click


def believed(
    events: Sequence[PublicEvent], user_id: str, proofs: Proofs, now: float
) -> Iterator[Event]:
    """Those that a proof bears out, or that need none. The caller cannot set their time."""
    named = {event.request_id for event in events}
    pages = {id_: proofs.check(id_, user_id) for id_ in named if id_ is not None}
    for event in events:
        request_id = position = None
        if event.request_id is not None:
            if not (page := pages[event.request_id]):
                continue
            if event.article_id and not (position := page.position_of(event.article_id)):
                continue
            request_id = page.request_id
        elif event.type == "impression":  # no page but ours can show that one was made
            continue
        # A replay gets the same id, and so counts once. But a reader may view an article again.
        is_view = event.type == "click" and request_id is None
        same = orjson.dumps([user_id, request_id, event.type, event.article_id, event.name])
        yield Event(
            type=event.type,
            user_id=user_id,
            article_id=event.article_id or "",
            at=now,
            position=position,
            event_id=None if is_view else hashlib.blake2s(same, digest_size=12).hexdigest(),
            request_id=request_id,
            name=event.name,
        )


def about_published(events: Sequence[Event], now: float, catalogue: Catalogue) -> list[Event]:
    """An embargoed article is treated as one that does not exist. A goal may name none."""
    rows = catalogue.rows([event.article_id for event in events], now)
    return [e for e, row in zip(events, rows, strict=True) if row is not None or not e.article_id]


def without_repeats(events: Sequence[Event], history: Callable[[], Sequence[Click]]) -> list[Event]:
    """Less each view of the article that the reader is already on, by a rail's link or a reload.

    A return to an earlier article stays, since what they read next follows from that one.
    """
    views = any(event.type == "click" and event.request_id is None for event in events)
    last = next(reversed(history()), None) if views else None
    kept = []
    for event in events:
        if event.type == "click":
            on_it = last and last.article_id == event.article_id and event.at - last.at <= VISIT
            if on_it and event.request_id is None:
                continue
            last = Click(event.article_id, event.at)
        kept.append(event)
    return kept
