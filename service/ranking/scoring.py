"""One request's scores: relevance, plus the ranker's terms."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from model_store import flops
from model_store.compiled import compiled
from model_store.feed import formulas, variety
from model_store.feed.counts import Array
from model_store.feed.ranker import Ranker
from model_store.feed.signals import Reader, Signals
from model_store.feed.terms import PLACE
from model_store.tokens import Floats
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Mask, Rows

TRENDING_FROM = 0.1
"""The trend, before its weight, from which an article is trending: about 10% over the site."""


class Scores(NamedTuple):
    rows: Rows
    total: Array
    relevance: Floats
    names: list[str]
    terms: Array
    """[names, rows]"""

    def taken(self, places: Rows | slice) -> "Scores":
        rows, total, relevance, names, terms = self
        return Scores(rows[places], total[places], relevance[places], names, terms[:, places])

    def followed_by(self, other: "Scores") -> "Scores":
        rows, total, relevance = map(np.append, self[:3], other[:3])
        return Scores(rows, total, relevance, self.names, np.hstack([self.terms, other.terms]))


@dataclass
class Scorer:
    catalogue: Catalogue
    ranker: Ranker
    clock: float
    vector: Floats | None
    """The reader's; None gives every article a relevance of 0."""
    reader: Reader = field(default_factory=Reader)
    variety: float = 0
    boosts: Array | None = None
    """By row, in log-odds."""
    above: Rows = field(default_factory=lambda: np.zeros(0, np.intp))
    """The pins and the earlier pages, which count toward variety."""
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
        self.flops += flops.scoring(self.catalogue.config, len(rows))
        return self.catalogue.dense.scores(self.query, rows)

    def signals(self, rows: Rows) -> Signals:
        return Signals(self.ranker.state, self.reader, rows, self.clock)

    def scores(self, rows: Rows) -> Scores:
        """With no variety, which depends on the order."""
        own = ["boost"] * (self.boosts is not None) + ["variety"] * bool(self.variety)
        relevance, terms = self.relevance(rows), self.ranker.terms(self.signals(rows), len(own))
        if self.reader.directions is not None:
            pairs = len(rows) * len(self.reader.directions)
            self.flops += flops.scoring(self.catalogue.config, pairs)
        if self.boosts is not None:
            terms[-len(own)] = self.ranker.unit * self.boosts[rows]
        return Scores(rows, relevance + terms.sum(0), relevance, self.ranker.names + own, terms)

    def ranked(self, rows: Rows) -> Scores:
        """Best first. A page is most often from the last ranking, and is not scored again."""
        last = self._last_ranked
        if last is None or len(places := _places(rows, last.rows)) < len(rows):
            scores = self.scores(rows)
        elif not len(places) or places[-1] == len(rows) - 1:
            return last.taken(slice(len(rows)))
        else:
            scores = last.taken(places)
            if self.variety:
                scores.terms[-1] = 0
                scores = scores._replace(total=scores.relevance + scores.terms.sum(0))
        order = self._order(scores)
        if self.variety and len(rows):
            topics = self.catalogue.topics
            gains = variety.gains(
                self.variety, self.reader.topics, topics[rows[order]], topics[self.above]
            )
            scores.terms[-1, order] = self.ranker.unit * gains
            scores = scores._replace(total=scores.total + scores.terms[-1])
            order = self._order(scores)
        self._last_ranked = scores.taken(order)
        return self._last_ranked

    def trending(self, rows: Rows) -> Mask:
        """Clicked more than expected lately or, on a slow site, clicked and not passed over."""
        terms = formulas.values(self.signals(rows)).terms
        trend, read = terms[PLACE["trend"]], terms[PLACE["most_read_3d"]]
        return (trend > TRENDING_FROM) | ((trend >= 0) & (read > 1))

    def _order(self, scores: Scores) -> Rows:
        """A tie goes to the newer article and then by a hash of the id, so that neither the input's
        order nor the worker decides it."""
        if not _has_ties(scores.total, order := (-scores.total).argsort()):
            return order
        keys, recency = self.catalogue.keys[scores.rows], self.catalogue.recency[scores.rows]
        return np.lexsort((keys, recency, scores.total))[::-1]


@compiled
def _has_ties(values: Array, order: Rows) -> bool:
    ties = 0
    for n in range(1, len(order)):
        ties += values[order[n]] == values[order[n - 1]]
    return ties > 0


@compiled
def _places(rows: Rows, among: Rows) -> Rows:
    """Of the rows, for as far as they are found `among` others in the same order."""
    places, found = np.empty(len(rows), np.intp), 0
    for place in range(len(among)):
        if found < len(rows) and among[place] == rows[found]:
            places[found], found = place, found + 1
    return places[:found]
