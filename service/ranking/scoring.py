"""One request's scores: relevance, plus the ranker's terms."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from model_store import flops
from model_store.feed import variety
from model_store.feed.counts import Array
from model_store.feed.ranker import Ranker
from model_store.feed.signals import Reader, Signals, SiteState
from model_store.tokens import Floats
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Rows


class Scores(NamedTuple):
    rows: Rows
    plain: Array
    """All but variety, which depends on the order."""
    total: Array
    values: Array
    """[rows, the ranker's names], before their weights."""

    def taken(self, places: Rows | slice) -> "Scores":
        return Scores(*(column[places] for column in self))

    def followed_by(self, other: "Scores") -> "Scores":
        return Scores(*map(np.concatenate, zip(self, other, strict=True)))


@dataclass
class Scorer:
    catalogue: Catalogue
    state: SiteState
    ranker: Ranker
    clock: float
    vector: Floats | None
    """The reader's; None gives every article a relevance of 0."""
    reader: Reader = field(default_factory=Reader)
    variety: float = 0
    asked: dict[str, Array] = field(default_factory=dict)
    """The terms that the request brings, whose weights are not learned: by row, in log-odds."""
    flops: int = 0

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
        return Signals(self.state, self.reader, rows, self.clock)

    def scores(self, rows: Rows) -> Scores:
        values = self.ranker.values(self.signals(rows), self.relevance(rows))
        if self.reader.directions is not None:
            pairs = len(rows) * len(self.reader.directions)
            self.flops += flops.scoring(self.catalogue.config, pairs)
        # Not by a product of matrices, whose rounding would depend on a row's neighbours.
        total = (self.ranker.scaled[:, None] * values).sum(0)
        for by_row in self.asked.values():
            total += self.ranker.unit * by_row[rows]
        return Scores(rows, total, total, values.T)

    def ordered(self, scores: Scores, above: Rows) -> Scores:
        """Best first, with the variety that each adds below the rows `above`."""
        scores = scores.taken(self._order(scores.rows, scores.plain))
        if not self.variety:
            return scores
        topics = self.catalogue.topics
        gains = variety.gains(self.variety, self.reader.topics, topics[scores.rows], topics[above])
        scores.values[:, -1], total = gains, scores.plain + self.ranker.scaled[-1] * gains
        return scores._replace(total=total).taken(self._order(scores.rows, total))

    def terms(self, scores: Scores) -> list[dict[str, float]]:
        """For each row, what its score adds to its relevance."""
        weighted = (scores.values * self.ranker.scaled).T
        columns = dict(zip(self.ranker.names, weighted, strict=True))
        del columns["relevance"]
        if not self.variety:
            del columns["variety"]
        for name, by_row in self.asked.items():
            columns[name] = self.ranker.unit * by_row[scores.rows]
        listed = {name: column.tolist() for name, column in columns.items()}
        return [{name: listed[name][n] for name in listed} for n in range(len(scores.rows))]

    def _order(self, rows: Rows, totals: Array) -> Rows:
        """A tie goes to the newer article and then by a hash of the id, so that neither the input's
        order nor the worker decides it."""
        ranked = totals[order := (-totals).argsort()]
        if (ranked[1:] != ranked[:-1]).all():
            return order
        return np.lexsort((self.catalogue.keys[rows], self.catalogue.recency[rows], totals))[::-1]
