"""A data set's events, counted by the fold that the service runs."""

from array import array
from itertools import groupby
from operator import attrgetter

import numpy as np

from model_store.events.fold import fold
from model_store.events.kinds import Event
from model_store.events.state import ReaderState
from model_store.events.traffic import ARTICLES, READ_NEXT
from model_store.feed.counts import NAMES, Array
from training.data.event_log import EventLog

EVENTS_AT_ONCE = 100_000


class ByReader:
    """Some events, to be looked up by reader."""

    def __init__(self, some: EventLog) -> None:
        self.events = some[np.lexsort((some.times, some.readers))]

    def before(self, reader: int, time: float) -> EventLog:
        start, end = self.events.readers.searchsorted([reader, reader + 1])
        return self.events[start : start + self.events.times[start:end].searchsorted(time)]


class Log:
    def __init__(self, events: EventLog) -> None:
        """Each event is taken to have arrived as it happened."""
        self.clicks = ByReader(events[events.clicked])
        self.shown = ByReader(events[events.served & ~events.clicked])
        self.counted, self.read_next = _folded(ByReader(events).events)
        """In order of time. A row of the first has a time, an article, a counter's place among
        `NAMES` and an amount. One of the second has a time, two articles and an amount."""


def _folded(events: EventLog) -> tuple[Array, Array]:
    """`events` are in order of reader, and then of time."""
    counted, read_next, places = array("d"), array("d"), {n: at for at, n in enumerate(NAMES)}
    every = (
        Event(
            "click" if clicked else "impression",
            str(reader),
            str(article),
            time,
            None if position < 0 else position,
            request_id="" if served else None,
        )
        for start in range(0, len(events.times), EVENTS_AT_ONCE)
        for time, reader, article, clicked, served, position in zip(
            *(column.tolist() for column in vars(events[start : start + EVENTS_AT_ONCE]).values()),
            strict=True,
        )
    )
    for _, theirs in groupby(every, attrgetter("user_id")):
        state = ReaderState()
        for time, together in groupby(theirs, attrgetter("at")):
            for family, _, key, name, amount in fold(state, together, time):
                if family == READ_NEXT:
                    read_next.extend((time, int(key), int(name), amount))
                elif family == ARTICLES:
                    counted.extend((time, int(key), places[name], amount))
    return _by_time(counted), _by_time(read_next)


def _by_time(values: "array[float]") -> Array:
    rows = np.frombuffer(values).reshape(-1, 4)
    return rows[rows[:, 0].argsort(kind="stable")]
