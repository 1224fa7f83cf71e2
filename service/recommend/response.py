"""A ranking as the body of an answer."""

import numpy as np

from model_store.feed.counts import CLICKS, OWN_CLICKS
from model_store.feed.signals import Signals
from model_store.feed.terms import trend
from service.ranking.page_builder import Ranking
from service.ranking.scoring import Scorer
from service.recommend.job import Answer
from service.runtimes.index import Mask

TRENDING_FROM = 0.1
"""The trend, before its weight, from which an article is trending: about 10% over the site."""


def page_of(
    scorer: Scorer, ranking: Ranking, ranker: str, candidates: dict[str, int | None]
) -> Answer:
    """`candidates` gives the row of each, or None if the catalogue lacks it."""
    catalogue, scores = scorer.catalogue, ranking.scores
    if scorer.vector is not None:
        sources = ["personal"] * len(scores.rows)
    else:
        trending = _are_trending(scorer.signals(scores.rows)) & (ranker != "newest")
        sources = np.where(trending, "trending", "fresh").tolist()
    columns = scores.rows.tolist(), scores.values[:, 0].tolist(), scores.total.tolist(), sources
    items = []
    for row, relevance, score, source in zip(*columns, strict=True):
        items.append(item := catalogue.card(row))
        item["score"], item["relevance"] = score, relevance
        item["source"] = "pinned" if row in ranking.pinned else source
    dropped = {id_: "unknown" for id_, row in candidates.items() if row is None}
    if ranking.dropped:
        id_of = {row: id_ for id_, row in candidates.items()}
        dropped |= {id_of[row]: why for row, why in ranking.dropped.items()}
    return {
        "next_cursor": ranking.next_cursor,
        "dropped": [{"id": id_, "reason": why} for id_, why in dropped.items()],
        "items": items,
    }


def _are_trending(signals: Signals) -> Mask:
    """Clicked more than expected lately or, on a slow site, clicked and not passed over."""
    uptake, readers = trend(signals), signals.counts[[CLICKS, OWN_CLICKS], -1].sum(0)
    return (uptake > TRENDING_FROM) | ((uptake >= 0) & (readers > 1.7))
