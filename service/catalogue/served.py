"""The pages that a worker has lately filled, with their terms as they then were.

The learner reads them once the change log says what came of them. So a click is judged by what was
known before it, and serving writes nothing to the store.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from model_store.events.outcomes import key_of_page
from model_store.events.traffic import VISIT
from model_store.feed.counts import Array
from model_store.feed.ranker import Ranker

MOST_ROWS, ROWS_PER_ENTRY = 300_000, 10
"""About 25 MB, in which an entry itself takes as much room as so many articles."""


@dataclass(slots=True)
class Served:
    clock: float
    keys: Array
    """Of the articles, in order."""
    values: Array
    """[articles, the ranker's names]"""
    ranker: Ranker
    ids: Sequence[str] = ()
    """The same articles, if they were a page. One that is in no contest has an empty id."""
    rail: str = ""
    first: int = 1
    """The position of the first."""
    current: str = ""
    """The id of the article that was open, if the ranker read it."""
    shown: dict[int, int] = field(default_factory=dict)
    """By place among `ids`: the position of each that has had an impression."""
    impressions: int = 0
    clicks: int = 0
    used: int = 0
    """Those of the clicks that taught."""

    @property
    def size(self) -> int:
        return len(self.keys) + ROWS_PER_ENTRY

    def again(self, clock: float) -> "Served":
        """The same page for another reader, who has done nothing with it yet."""
        return Served(
            clock,
            self.keys,
            self.values,
            self.ranker,
            self.ids,
            self.rail,
            self.first,
            self.current,
        )


class Keeper:
    """Once it is full it takes only a sample, so that each entry stays for a visit's length."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, Served] = OrderedDict()
        self._rows, self._last, self._pause = 0, 0.0, 0.0
        self.get, self._putting = self._entries.get, threading.Lock()

    def takes(self, clock: float) -> bool:
        return not 0 <= clock - self._last < self._pause

    def put(self, key: str, served: Served) -> None:
        with self._putting:  # the event loop adds the pages that passers-by share
            if replaced := self._entries.pop(key, None):
                self._rows -= replaced.size
            self._entries[key], self._last = served, served.clock
            self._rows += served.size
            while self._rows > MOST_ROWS:
                self._rows -= self._entries.popitem(last=False)[1].size
                self._pause = VISIT * served.size / MOST_ROWS


@dataclass
class Kept:
    pages: Keeper = field(default_factory=Keeper)
    """By `outcomes.key_of_page`."""
    candidates: Keeper = field(default_factory=Keeper)
    """By `outcomes.key_of_visit`."""
    depths: dict[str, int] = field(default_factory=dict)
    """By rail: the most of a page that any reader has seen."""

    def note_page(self, request_id: str, page: Served, clock: float) -> None:
        if self.pages.takes(clock):
            self.pages.put(key_of_page(request_id), page.again(clock))
