"""The part of each score that is the same for all readers. Requests share it for a few seconds.

It only chooses candidates. Each request then computes their terms afresh.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from model_store.feed.counts import Array
from model_store.feed.ranker import Ranker
from model_store.feed.signals import SiteState
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Mask, Rows, top

SECONDS = 5
LEADERS = 300


class SharedScores:
    """In log-odds. Most articles stand by their date alone, and the *notable* have counts too."""

    def __init__(self, catalogue: Catalogue, by_date: Array, clock: float) -> None:
        self._catalogue, self._clock, size = catalogue, clock, catalogue.size
        self._by_date = by_date
        self.values, self.epoch = self._by_date.copy(), -1
        over = catalogue.expires[:size] < clock - SECONDS
        early = catalogue.published[:size] > clock + SECONDS
        self._live = catalogue.present[:size] & ~over & ~early
        self._notable: Rows = np.zeros(0, np.intp)
        self._leaders: dict[int | None, Rows] = {}
        self._leaders_by_date: dict[int | None, Rows] = {}

    def count(self, ranker: Ranker, state: SiteState, epoch: int) -> None:
        """Take in the counts as they now are."""
        self.values[self._notable] = self._by_date[self._notable]
        rows = np.flatnonzero(state.slots)
        self._notable, self._leaders, self.epoch = rows[self._live[rows]], {}, epoch
        self.values[self._notable] += ranker.by_counts(state, self._notable, self._clock)

    def plus(self, added: Array) -> Self:
        """One request's own copy, with something added by row."""
        own = copy.copy(self)
        own.values, own._leaders, own._leaders_by_date = self.values + added.astype("f4"), {}, {}
        return own

    @contextmanager
    def changed(self, rows: Rows, added: Array) -> Iterator[None]:
        """As `plus` for a few rows and a moment, with no copy of the rest."""
        before = self.values[rows]
        self.values[rows] = before + added
        try:
            yield
        finally:
            self.values[rows] = before

    def leaders(self, topic: int | None = None) -> Rows:
        """The few hundred that stand highest, in all or in one topic, in order."""
        if topic not in self._leaders:
            topics, notable = self._catalogue.topics, self._notable
            if topic not in self._leaders_by_date:
                others = self._live & (topic is None or topics[: len(self._live)] == topic)
                others[notable] = False
                self._leaders_by_date[topic] = self.highest(others, LEADERS)
            notable = notable if topic is None else notable[topics[notable] == topic]
            rows = np.union1d(self._leaders_by_date[topic], notable)
            self._leaders[topic] = self._highest_of(rows, LEADERS)
        return self._leaders[topic]

    def highest(self, among: Mask, count: int) -> Rows:
        return self._highest_of(np.flatnonzero(among), count)

    def _highest_of(self, rows: Rows, count: int) -> Rows:
        keys = [self.values[rows], self._catalogue.recency[rows], self._catalogue.keys[rows]]
        kept = top(keys, count) if count < len(rows) else slice(None)
        return rows[kept][np.lexsort([key[kept] for key in keys[::-1]])[::-1]]
