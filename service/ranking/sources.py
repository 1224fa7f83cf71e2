"""Where candidates come from. Each source names some tens of articles, and all are then scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from model_store.feed.terms import passed_over
from model_store.tokens import Floats, Ints
from service.ranking.scoring import Scorer
from service.ranking.shared_scores import SharedScores
from service.runtimes.index import Mask, Rows, best

SCORED_WHOLE_UP_TO = 500
DEPTH = 30
"""Candidates beyond those asked for, since the reader's own terms will reorder them."""
INTEREST = 0.15
"""The share of a history from which a topic gets candidates of its own."""
HYBRID_DEPTH = 500
JOINED = 20
NEGLIGIBLE = 0.001

Recall = Callable[[Mask, int], Rows]
"""Given the allowed rows, of which there is at least one, and how many are wanted: candidates."""


@dataclass(frozen=True)
class Sources:
    scorer: Scorer
    shared: SharedScores
    just_read: list[int]
    """Clicked since the shared scores were computed."""

    def dense(self, allowed: Mask, count: int) -> Rows:
        if len(allowed) <= SCORED_WHOLE_UP_TO:
            return np.flatnonzero(allowed)
        if self.scorer.vector is None:
            found = [self._leading(allowed, count + DEPTH + len(self.scorer.reader.passed_over))]
        else:
            # The term `similar` reorders most, and the more so the closer the candidates stand.
            further = DEPTH + math.isqrt(len(allowed)) // 5
            depth = DEPTH + further * (self.scorer.reader.directions is not None)
            found = [self._nearest(allowed, count + depth)]
            if self.scorer.variety:
                found += self._of_unmet_interests(allowed, found[0], count)
        return self._joined(allowed, found)

    def by_keywords(
        self, keywords: Ints, weights: Floats, rerank: bool, exhausted: Callable[[], None]
    ) -> Recall:
        """BM25 chooses the page's own articles, or with `rerank` many more for the score to choose.

        When no allowed article holds a keyword, `exhausted` is told and `dense` fills the page.
        """
        catalogue = self.scorer.catalogue
        matches = catalogue.sparse.scores(keywords, weights, catalogue.size)

        def recall(allowed: Mask, count: int) -> Rows:
            depth = max(HYBRID_DEPTH, 10 * count) if rerank else count
            if not len(found := best(np.where(allowed & (matches > 0), matches, -np.inf), depth)):
                exhausted()
                return self.dense(allowed, count)
            leading = self._leading(allowed, JOINED + count * bool(self.scorer.asked))
            return self._joined(allowed, [found, leading[self.shared.values[leading] > NEGLIGIBLE]])

        return recall

    def _joined(self, allowed: Mask, found: list[Rows]) -> Rows:
        reader = self.scorer.reader
        partners, won, due = reader.pairs.T
        paired = partners[best(np.where(won > due, won - due, -np.inf), JOINED)].tolist()
        named = np.array([*self.just_read, *reader.read_next, *paired], np.intp)
        return np.array(
            sorted({*np.concatenate([*found, named[allowed[named]]]).tolist()}), np.intp
        )

    def _leading(self, allowed: Mask, count: int) -> Rows:
        """The most read, the newest, the boosted and the followed, as the ranker weighs them."""
        leaders = self.shared.leaders()
        leaders = leaders[allowed[leaders]]
        return leaders[:count] if len(leaders) >= count else self.shared.highest(allowed, count)

    def _nearest(self, allowed: Mask, count: int) -> Rows:
        """Shared scores are part of the search, so no widely read or new article is missed."""
        scorer, index = self.scorer, self.scorer.catalogue.dense
        passed = np.fromiter(scorer.reader.passed_over, np.intp)
        scorer.flops += index.scan_flops(len(allowed))
        lowered = scorer.ranker.weight("passed_over") * passed_over(scorer.signals(passed))
        with self.shared.changed(passed, lowered):
            query = scorer.query * np.float32(1 / scorer.ranker.unit)
            return index.search(query, self.shared.values, count, allowed)

    def _of_unmet_interests(self, allowed: Mask, found: Rows, count: int) -> list[Rows]:
        """The nearest may all be of one topic, which would leave variety nothing to choose."""
        read, met = self.scorer.reader.topics.tolist(), self.scorer.catalogue.topics[found].tolist()
        added = []
        for topic in set(read):
            share = read.count(topic) / len(read)
            if share >= INTEREST and met.count(topic) < (due := math.ceil(share * count / 2)):
                rows = self.shared.leaders(topic)
                rows = rows[allowed[rows]]
                values = (
                    self.scorer.relevance(rows) / self.scorer.ranker.unit + self.shared.values[rows]
                )
                added.append(rows[best(values, 2 * due)])
        return added
