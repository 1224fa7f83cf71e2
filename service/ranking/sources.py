"""The paper's three kinds of recall, each joined by what is trending and fresh."""

from collections.abc import Callable

import numpy as np

from model_store.tokens import Floats, Ints
from service.ranking.scoring import Scorer
from service.runtimes.index import Mask, Rows, best

HYBRID_DEPTH = 500
JOINED = 20
NO_LONGER_FRESH = 0.001

Recall = Callable[[Mask, int], Rows]
"""Given the allowed rows, of which there is at least one, and a count: rows in rank order."""


def dense(scorer: Scorer) -> Recall:
    """The live terms are part of the search, so a trending or fresh article cannot be missed."""

    def recall(allowed: Mask, count: int) -> Rows:
        if scorer.vector is None:
            return scorer.ranked(np.flatnonzero(allowed), count)
        index, bias = scorer.catalogue.dense, scorer.live_terms().total.copy()
        bias[~allowed] = -np.inf
        scorer.flops += index.scan_flops(len(bias))
        return scorer.ranked(index.search(scorer.query, bias, count), count)

    return recall


def by_keywords(
    scorer: Scorer, keywords: Ints, weights: Floats, rerank: bool, exhausted: Callable[[], None]
) -> Recall:
    """BM25 chooses the page's own articles, or with `rerank` many more for the vector to choose.

    When no allowed article holds a keyword, `exhausted` is told and dense recall fills the page.
    """
    matches = scorer.catalogue.sparse.scores(keywords, weights, scorer.catalogue.size)

    def recall(allowed: Mask, count: int) -> Rows:
        def leaders(values: np.ndarray, depth: int) -> Rows:
            return best(np.where(allowed & (values > 0), values, -np.inf), depth)

        found = leaders(matches, max(HYBRID_DEPTH, 10 * count) if rerank else count)
        if not len(found):
            exhausted()
            return dense(scorer)(allowed, count)
        terms = scorer.live_terms().terms
        live = terms.trend * terms.trending, terms.freshness - NO_LONGER_FRESH
        joined = [leaders(values, JOINED) for values in live]
        return scorer.ranked(np.unique(np.concatenate([found, *joined])))

    return recall
