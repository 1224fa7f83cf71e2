"""Decayed impressions and clicks by article, added up from the store's counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model_store import live
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Rows

NEGLIGIBLE = 1e-6


class Trends:
    """Counts are kept as they weigh at one reference time, so time passes at no cost.

    They are kept by id, since events may come before their article does.
    """

    def __init__(self, counts: Sequence[Any] = (), latest: float | None = None) -> None:
        self.latest = -np.inf
        """The time of the latest event."""
        self.revision = 0
        self._reference = -np.inf
        self._slot_of: dict[str, int] = {}
        self._counts, self._totals = np.zeros((0, 2)), np.zeros(2)
        self._aligned: tuple[Catalogue, int] | None = None
        self._slots = np.zeros(0, np.intp)
        self._unaligned: list[str] = []
        if latest is not None:
            self.add(counts, latest)

    def add(self, counts: Sequence[Any], latest: float) -> None:
        """Each count is a bucket, an article's id, its impressions and its clicks."""
        self.latest, self.revision = max(self.latest, latest), self.revision + 1
        if self.latest - self._reference > live.TREND_HALF_LIFE:
            self._move_reference()
        if not counts:
            return
        buckets, ids, *events = zip(*(count[:4] for count in counts), strict=True)
        for id_ in dict.fromkeys(ids):
            if id_ not in self._slot_of:
                self._slot_of[id_] = len(self._slot_of)
                if self._aligned:
                    self._unaligned.append(id_)
        if (missing := len(self._slot_of) - len(self._counts)) > 0:
            self._counts = np.pad(self._counts, [(0, missing + len(self._counts)), (0, 0)])
        weighted = np.array(events).T * live.decay(self._reference - np.array(buckets))[:, None]
        np.add.at(self._counts, [self._slot_of[id_] for id_ in ids], weighted)
        self._totals += weighted.sum(0)

    def of(self, catalogue: Catalogue, rows: Rows | slice, clock: float) -> NDArray[np.float64]:
        """`live.trend` of these rows at a time no earlier than the events."""
        slots = self._slots_of(catalogue)[rows]
        trend, active = np.zeros(len(slots)), np.flatnonzero(slots >= 0)
        if len(active):
            faded = live.decay(max(clock, self.latest) - self._reference)
            trend[active] = live.trend(self._counts[slots[active]] * faded, self._totals * faded)
        return trend

    def _slots_of(self, catalogue: Catalogue) -> Rows:
        """By row of the catalogue; -1 for an article with no events."""
        if self._aligned != (catalogue, catalogue.revision):
            self._aligned = catalogue, catalogue.revision
            self._slots, self._unaligned = np.full(catalogue.size, -1), list(self._slot_of)
        for id_ in self._unaligned:
            if (row := catalogue.row_of.get(id_)) is not None:
                self._slots[row] = self._slot_of[id_]
        self._unaligned = []
        return self._slots

    def _move_reference(self) -> None:
        """Keep the weights in range, and forget the articles whose events have faded away."""
        faded, self._reference = live.decay(self.latest - self._reference), self.latest
        counts, self._totals = self._counts * faded, self._totals * faded
        slots = np.flatnonzero(counts.sum(1) > NEGLIGIBLE)
        ids = list(self._slot_of)
        self._slot_of = {ids[old]: new for new, old in enumerate(slots)}
        self._counts, self._aligned = counts[slots], None
