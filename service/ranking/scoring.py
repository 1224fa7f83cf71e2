"""One request's scores: relevance, plus the live terms."""

import math
from collections.abc import MutableMapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_store import flops, live
from model_store.bundle import Manifest
from model_store.tokens import Floats
from service.catalogue.catalogue import Catalogue
from service.catalogue.trends import Trends
from service.runtimes.index import Rows, top

TRENDING_FROM = 0.1
"""The trend, before its weight, from which an article is trending: about 10% over the site."""


class Terms(NamedTuple):
    trend: NDArray[Any]
    freshness: NDArray[Any]
    trending: NDArray[np.bool_]


class Scores(NamedTuple):
    rows: Rows
    total: NDArray[Any]
    relevance: Floats
    trend: NDArray[Any]
    freshness: NDArray[Any]
    trending: NDArray[np.bool_]

    def taken(self, places: Rows | slice) -> "Scores":
        return Scores(*(np.asarray(column)[places] for column in self))


class LiveTerms(NamedTuple):
    terms: Terms
    total: Floats


@dataclass
class Scorer:
    catalogue: Catalogue
    manifest: Manifest
    vector: Floats | None
    """The reader's; None gives the non-personal order."""
    trends: Trends | None
    """None leaves out both live terms."""
    clock: float
    shared: MutableMapping[object, LiveTerms]
    """LiveTerms that other requests have computed."""
    flops: int = 0
    _last_ranked: Scores | None = None

    @cached_property
    def query(self) -> Floats:
        assert self.vector is not None
        return self.vector / math.sqrt(len(self.vector))

    def relevance(self, rows: Rows) -> Floats:
        """GateFormer eq. 10."""
        if self.vector is None or not len(rows):
            return np.zeros(len(rows), np.float32)
        self.flops += flops.scoring(self.manifest.config, len(rows))
        return self.catalogue.dense.scores(self.query, rows)

    def terms(self, rows: Rows | slice) -> Terms:
        ages = self.clock - self.catalogue.published[rows]
        if self.trends is None:
            return Terms(np.zeros(len(ages)), np.zeros(len(ages)), np.zeros(len(ages), bool))
        trend, weights = self.trends.of(self.catalogue, rows, self.clock), self.manifest.live
        freshness = weights.freshness * live.freshness(ages)
        return Terms(weights.trend * trend, freshness, trend > TRENDING_FROM)

    def live_terms(self) -> LiveTerms:
        """Retrieval needs every row's terms, so requests within one second share them."""
        key = (
            self.catalogue,
            self.catalogue.revision,
            self.trends,
            self.trends and self.trends.revision,
            self.clock // 1,
        )
        if key not in self.shared:
            terms = self.terms(slice(self.catalogue.size))
            total = np.add(terms.trend, terms.freshness, dtype=np.float32)
            self.shared[key] = LiveTerms(terms, total)
        return self.shared[key]

    def scores(self, rows: Rows) -> Scores:
        """A page is most often the top of the last ranking, and is then not scored again."""
        if self._last_ranked and np.array_equal(self._last_ranked.rows[: len(rows)], rows):
            return self._last_ranked.taken(slice(len(rows)))
        relevance, terms = self.relevance(rows), self.terms(rows)
        return Scores(rows, relevance + terms.trend + terms.freshness, relevance, *terms)

    def ranked(self, rows: Rows, count: int | None = None) -> Rows:
        """The best `count` of these rows, best first.

        Without a reader, trending articles lead. A tie goes to the newer article and then by a
        hash of the id, so neither the input's order nor the worker decides it.
        """
        scores = self.scores(rows)
        keys = [scores.total, self.catalogue.recency[rows], self.catalogue.keys[rows]]
        if self.vector is None:
            keys.insert(0, scores.trending)
        if count is not None and count < len(rows):
            kept = top(keys, count)
            scores, keys = scores.taken(kept), [key[kept] for key in keys]
        self._last_ranked = scores.taken(np.lexsort(keys[::-1])[::-1])
        return self._last_ranked.rows
