"""Do two readers of one article get different keywords, and are their own the better ones?"""

from collections import Counter

import numpy as np

from training import metrics
from training.corpus import Corpus
from training.data.dataset import Dataset, Rows
from training.experiments.contender import Measures, Scored
from training.experiments.recall import DEPTHS
from training.stages.selection import select

LONG_TITLE = 10
"""Words. A shorter title leaves the gate little to choose from."""
ARTICLES, READERS = 200, 100


def other_readers(histories: list[Rows]) -> list[Rows]:
    """For each history another one, at random. An empty one stays."""
    order = np.random.default_rng(0).permutation(np.flatnonzero([*map(len, histories)]))
    partner = dict(zip(order, np.roll(order, 1), strict=True))
    return [histories[partner.get(n, n)] for n in range(len(histories))]


def own_lead(data: Dataset, impressions: Rows, own: Scored, lent: Scored) -> Measures:
    """Keywords that varied at random would have no lead."""

    def auc(scored: Scored) -> np.ndarray:
        slates = zip(scored.slates, impressions, strict=True)
        return np.array([100 * metrics.impression_metrics(s, data.labels[n])[0] for s, n in slates])

    names = [f"sparse{depth}" for depth in DEPTHS]
    leads = {f"own_{name}": own.measures[name] - lent.measures[name] for name in names}
    return {"own_auc": auc(own) - auc(lent), **leads}


def agreement(corpus: Corpus, histories: list[Rows]) -> Measures:
    """For each of some articles, put at the end of many histories: the percentage of those readers
    who get its commonest keywords. These are compared as whole words, in any order."""
    rng, articles = np.random.default_rng(0), corpus.data.articles
    long = [row for row, article in enumerate(articles) if len(article.title.split()) >= LONG_TITLE]
    rows = rng.permutation(long)[:ARTICLES]
    readers = [histories[n] for n in rng.permutation(len(histories)) if len(histories[n])][:READERS]
    if not long or not readers:
        return {}
    pieces = [corpus.tokenizer.pieces(articles[row]) for row in rows]
    counts = [Counter[frozenset[str]]() for _ in rows]
    for history in readers:
        ended = [np.append(history, row)[-corpus.model.config.history :] for row in rows]
        _, places, kept, _ = select(corpus, ended)
        for count, own, chosen, real in zip(
            counts, pieces, places[:, -1], kept[:, -1], strict=True
        ):
            count[frozenset(own[place].word for place in chosen[real].tolist())] += 1
    return {"agreement": np.array([100 * max(count.values()) / len(readers) for count in counts])}
