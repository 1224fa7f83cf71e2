"""A worker's copy of the store's counts."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from model_store.events.traffic import APPEAL, ARTICLES, PAIR_DUE, PAIR_WON, READ_NEXT
from model_store.feed.counts import CLICKS, DAY, DUE, NAMES, OWN_CLICKS, WON, Counts, Followers
from model_store.feed.signals import SiteState
from service.catalogue.catalogue import Catalogue
from service.catalogue.pairs import Pairs
from service.runtimes.index import Mask

EPOCH_READ, EPOCH_COUNTS, EPOCH_SHARE = 30, 2000, 0.05
"""An epoch ends after so many articles were read, or counts changed, but not before its events are
this share of the last minutes'."""
AWAITED, AWAITED_BETWEEN_TRIMS = 100_000, 25_000
"""Ids that have counts and are not in the catalogue: how many are kept, and how many more come."""
COUNTS_AT_ONCE = 5000
PLACES = {name: place for place, name in enumerate(NAMES)}
ORDINARY_ID = 256
"""Characters. A longer id counts as several."""


class Traffic:
    """Kept by id, since events may come before their article does."""

    def __init__(self, buckets: Iterable[Any] = (), latest: float | None = None) -> None:
        self.latest = -np.inf
        """The time of the latest event."""
        self.followers: Followers[str] = Followers()
        self.pairs = Pairs()
        self.epoch = 0
        """Changes whenever enough has happened for the shared scores to be computed anew."""
        self.just_read: set[str] = set()
        """The first articles that were clicked in this epoch."""
        self._events = 0
        self._counts, self._counted, self._swept = Counts(1), 0, -np.inf
        self._slot_of = {"": 0}  # no article has this id, so its slot serves all that have no event
        self._last_counted = np.zeros(1)  # by slot
        self._untrimmed = 0
        self._state: SiteState | None = None
        self._unplaced: list[str] = []
        if latest is not None:
            self.add(buckets, latest)

    def add(self, buckets: Iterable[Any], latest: float) -> None:
        """Each is a `Bucket`. They are taken a few at a time, so that other threads can run."""
        self.latest = max(self.latest, latest)
        counts: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0] * len(NAMES))
        for family, start, rows in buckets:
            if family == READ_NEXT:
                for before, article, readers in rows:  # interned, or each pair would hold copies
                    self.followers.add(start, sys.intern(before), sys.intern(article), readers)
            elif family in (PAIR_WON, PAIR_DUE):
                self.pairs.add(start, rows, won=family == PAIR_WON)
            elif family in (ARTICLES, APPEAL):
                for article, name, amount in rows:
                    if name in PLACES:  # or it is another release's
                        counts[start, article][PLACES[name]] += amount
            if len(counts) > COUNTS_AT_ONCE:
                self._count(counts)
                counts.clear()
        if counts:
            self._count(counts)

    def state(self, catalogue: Catalogue) -> SiteState:
        if self._state is None or self._state.articles is not catalogue.articles:
            self._state = SiteState(catalogue.articles, self._counts, np.zeros(catalogue.size, int))
            self._unplaced = [*self._slot_of]
            self.pairs.forget_rows()
        if self._unplaced:
            first = len(self._slot_of) - len(self._unplaced)
            found = np.fromiter(map(catalogue.row_of.get, self._unplaced, repeat(-1)), np.intp)
            self._state.slots[found[found >= 0]] = first + np.flatnonzero(found >= 0)
            self._unplaced = []
        return self._state

    def forget_appeal(self) -> None:
        self._counts.values[:, [WON, DUE]] = self._counts.sums[[WON, DUE]] = 0
        self.pairs, self.epoch = Pairs(), self.epoch + 1

    def trim(self, catalogue: Catalogue) -> None:
        """Of the articles that the catalogue lacks, forget all but those with the latest events."""
        if self._untrimmed < AWAITED_BETWEEN_TRIMS:
            return
        self._untrimmed, known = 0, catalogue.row_of
        sizes = np.array([0 if id_ in known else _size(id_) for id_ in self._slot_of])
        if sizes.sum() > AWAITED:
            latest_first = self._last_counted[: len(sizes)].argsort(kind="stable")[::-1]
            kept = sizes == 0
            kept[latest_first[sizes[latest_first].cumsum() <= AWAITED]] = True
            self._keep(kept)
            self.followers.keep(known.keys() | self._slot_of.keys())

    def _count(self, counts: dict[tuple[int, str], list[int]]) -> None:
        buckets, ids = zip(*counts, strict=True)
        for id_ in dict.fromkeys(ids):
            if id_ not in self._slot_of:
                self._slot_of[id_] = len(self._slot_of)
                self._unplaced.append(id_)
                self._untrimmed += _size(id_)
        slots, amounts = (
            np.array([self._slot_of[id_] for id_ in ids]),
            np.array([*counts.values()]).T,
        )
        self._counts.add(np.array(buckets), slots, amounts)
        if (missing := len(self._slot_of) - len(self._last_counted)) > 0:
            self._last_counted = np.pad(self._last_counted, (0, missing + len(self._slot_of) // 2))
        np.maximum.at(self._last_counted, slots, buckets)

        clicked = np.flatnonzero(amounts[CLICKS] + amounts[OWN_CLICKS])
        for index in clicked.tolist():
            if len(self.just_read) <= EPOCH_READ:
                self.just_read.add(ids[index])
        self._counted += len(counts)
        self._events += amounts[:WON].sum()
        lately = (self._counts.sums * self._counts.fading(self.latest))[:WON, 0].sum()
        is_due = len(self.just_read) > EPOCH_READ or self._counted > EPOCH_COUNTS
        if is_due and self._events >= EPOCH_SHARE * lately:
            self.epoch, self.just_read, self._counted, self._events = self.epoch + 1, set(), 0, 0
        if self.latest - self._swept > DAY:
            self._sweep()

    def _sweep(self) -> None:
        """Forget the articles whose events have faded away."""
        self._keep(self._counts.alive()[: len(self._slot_of)])
        self.followers.sweep(self.latest)
        self._swept = self.latest

    def _keep(self, kept: Mask) -> None:
        kept[0] = True
        ids, slots = [*self._slot_of], np.flatnonzero(kept)
        self._slot_of = {ids[old]: new for new, old in enumerate(slots.tolist())}
        self._counts.keep(slots)
        self._last_counted, self._state, self._unplaced = self._last_counted[slots], None, []


def _size(article_id: str) -> int:
    return math.ceil(len(article_id) / ORDINARY_ID)
