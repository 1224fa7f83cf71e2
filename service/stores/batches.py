"""Events as they are stored: some of one reader's, as JSON of their fields' columns.

A batch costs far less than its events would apart, and a new field needs no change to a store.
A store knows a batch by its *owner*: a reader's id, or a name that starts with `NOBODY`.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import orjson
import xxhash

from model_store.events.kinds import Event
from model_store.events.reports import arm_of, view_of
from service.stores.base import Batch, chunks

MOST_EVENTS = 100
NOBODY = "\x1f"
VIEW = f"{NOBODY}view "
"""Starts the name of a passer-by's view of a rail. It has a state, which goes with its events."""
TIME_DIGITS = 8
"""Our requests' ids begin with the time. Names that begin with it too stay together in an index."""


def owner_of(event: Event, now: float) -> str:
    """What belongs to no view is filed by the second of its arrival, so that no list grows long."""
    return event.user_id or _owner_of_view(event.request_id) or f"{NOBODY}{now:.0f}"


@lru_cache(256)
def _owner_of_view(request_id: str | None) -> str | None:
    if not request_id or not (arm := arm_of(request_id)):
        return None
    view = view_of(request_id) or request_id
    return VIEW + view[:TIME_DIGITS] + xxhash.xxh3_64_hexdigest(f"{arm.test} {view}".encode())


def packed(owner: str, events: Sequence[Event]) -> Iterator[Batch]:
    for some in chunks(events, MOST_EVENTS):
        types, _, *columns = zip(*some, strict=True)
        while not any(value is not None for value in columns[-1]):
            columns.pop()
        ids = [event.event_id for event in some if event.event_id is not None]
        yield Batch(owner, orjson.dumps([types, *columns]), ids)


def unpacked(owner: str, body: bytes) -> list[Event]:
    """Without the fields that only a later release knows."""
    user_id = "" if owner.startswith(NOBODY) else owner
    columns = orjson.loads(body)[: len(Event._fields) - 1]
    return [Event(type_, user_id, *rest) for type_, *rest in zip(*columns, strict=True)]


def event_ids(body: bytes) -> list[str]:
    return [event.event_id for event in unpacked("", body) if event.event_id is not None]
