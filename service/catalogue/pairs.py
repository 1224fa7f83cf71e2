"""For two articles: the clicks that either won under the other, and those that were due to it."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import nlargest

import numpy as np

from model_store.feed.counts import FULL_CLICK, LONGEST, MOST_FOLLOWERS, Array

FADED = 0.05
"""Clicks, below which a pair is forgotten."""


class Pairs:
    """Counts have the longest half-life, and are kept as they weigh at one reference time."""

    def __init__(self) -> None:
        self._beside: defaultdict[str, dict[str, list[float]]] = defaultdict(dict)
        self._tables: dict[str, Array] = {}
        self._reference = -np.inf

    def add(self, bucket: float, rows: Iterable[tuple[str, str, int]], *, won: bool) -> None:
        if bucket > self._reference + LONGEST:
            self._move_to(bucket)
        weight = 2 ** ((bucket - self._reference) / LONGEST) / (1 if won else FULL_CLICK)
        for one, other, amount in rows:  # interned, or each pair would hold copies
            for key, partner in (one, sys.intern(other)), (other, sys.intern(one)):
                self._tables.pop(key, None)
                beside = self._beside[key]
                beside.setdefault(partner, [0, 0])[not won] += weight * amount
                if len(beside) > 2 * MOST_FOLLOWERS:
                    best = nlargest(MOST_FOLLOWERS, beside.items(), key=lambda item: sum(item[1]))
                    self._beside[key] = dict(best)

    def of(self, shares: Mapping[str, float], row_of: Mapping[str, int], clock: float) -> Array:
        """[pairs, 3]: a partner's row, won and due, of which each article counts its share."""
        known = [id_ for id_ in shares if id_ in self._beside]
        if not known:
            return np.zeros((0, 3))
        for id_ in known:
            if id_ not in self._tables:
                partners = self._beside[id_].items()
                self._tables[id_] = np.array([(row_of.get(p, -1), *both) for p, both in partners])
        tables = [self._tables[id_] for id_ in known]
        fading = 2 ** (min(self._reference - clock, 0) / LONGEST)
        weights = np.repeat([fading * shares[id_] for id_ in known], [*map(len, tables)])
        found = np.concatenate(tables)
        found[:, 1:] *= weights[:, None]
        return found[found[:, 0] >= 0]

    def forget_rows(self) -> None:
        """Call it when the catalogue has changed."""
        self._tables = {}

    def _move_to(self, reference: float) -> None:
        fading = 2 ** ((self._reference - reference) / LONGEST)
        before, self._beside, self._tables = self._beside, defaultdict(dict), {}
        for key, beside in before.items():
            for partner, (won, due) in beside.items():
                if fading * (won + due) > FADED:
                    self._beside[key][partner] = [fading * won, fading * due]
        self._reference = reference
