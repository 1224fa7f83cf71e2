"""The weighted sum of relevance and the terms."""

from collections.abc import Container

import numpy as np

from model_store.feed.counts import Array
from model_store.feed.signals import Reader, Signals, SiteState
from model_store.feed.terms import TERMS, most_read
from model_store.feed.weights import RELEVANCE, Weights


class Ranker:
    def __init__(self, weights: Weights, name: str = "feed", slate: bool = False) -> None:
        used = weights.of(name, slate)
        self.names, self.weights = [*used], np.array([*used.values()])
        self.unit = 1 / used[RELEVANCE]
        """What one unit of log-odds adds to a score, in which relevance weighs 1."""
        self.scaled = self.weights / used[RELEVANCE]
        known = TERMS | {"most_read": most_read(weights.most_read)}
        self._terms = {place: known[name] for place, name in enumerate(self.names[1:-1], 1)}

    def values(self, signals: Signals, relevance: Array) -> Array:
        """[names, rows], before their weights. Variety is 0, since it depends on the order."""
        values = np.zeros((len(self.names), len(signals.rows)))
        values[0] = relevance
        for place, term in self._terms.items():
            values[place] = term.of(signals)
        return values

    def weight(self, name: str) -> float:
        return self.weights[self.names.index(name)] if name in self.names else 0

    def by_date(self, state: SiteState, clock: float) -> Array:
        """For every row, the log-odds that its date gives."""
        return self._sum(Signals(state, Reader(), np.arange(len(state.slots)), clock), ["newness"])

    def by_counts(self, state: SiteState, rows: Array, clock: float) -> Array:
        """The log-odds that other readers give these rows. It is 0 for a row with no counts."""
        return self._sum(Signals(state, Reader(), rows, clock), ["readers"])

    def _sum(self, signals: Signals, groups: Container[str]) -> Array:
        total = np.zeros(len(signals.rows), np.float32)
        for place, term in self._terms.items():
            if term.group in groups and self.weights[place]:
                total += self.weights[place] * term.of(signals)
        return total
