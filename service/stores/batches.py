"""Events as they are stored: some of one reader's, as JSON of their fields' columns.

A batch costs far less than its events would apart, and a new field needs no change to a store.
"""

from collections.abc import Iterator, Sequence

import orjson

from model_store.events.kinds import Event
from service.stores.base import Batch, chunks

MOST_EVENTS = 100


def packed(events: Sequence[Event]) -> Iterator[Batch]:
    for some in chunks(events, MOST_EVENTS):
        types, readers, *columns = zip(*some, strict=True)
        while not any(value is not None for value in columns[-1]):
            columns.pop()
        ids = [event.event_id for event in some if event.event_id is not None]
        yield Batch(readers[0], orjson.dumps([types, *columns]), ids)


def unpacked(user_id: str, body: bytes) -> list[Event]:
    """Without the fields that only a later release knows."""
    columns = orjson.loads(body)[: len(Event._fields) - 1]
    return [Event(type_, user_id, *rest) for type_, *rest in zip(*columns, strict=True)]


def event_ids(body: bytes) -> list[str]:
    return [event.event_id for event in unpacked("", body) if event.event_id is not None]
