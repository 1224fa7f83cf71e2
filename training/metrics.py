"""MIND's ranking metrics: means over impressions, from 0 to 100."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

NAMES = ("auc", "mrr", "ndcg5", "ndcg10")


def impression_metrics(scores: NDArray[Any], labels: NDArray[np.bool_]) -> list[float]:
    """AUC, MRR, nDCG@5 and nDCG@10 of one slate that holds both classes, from 0 to 1.

    AUC is the share of (clicked, unclicked) pairs in the right order, a tie counting half.
    MRR is Σ(label / rank) / Σ label, and nDCG@k is Σ label / log2(rank + 1) over the first k,
    divided by its best value. In those a tied click ranks last, so input order never helps.
    """
    auc = (np.sign(scores[labels, None] - scores[~labels]).mean() + 1) / 2
    ranks = click_ranks(scores, labels)
    return [auc, (1 / ranks).mean(), ndcg(ranks, 5), ndcg(ranks, 10)]


def click_ranks(scores: NDArray[Any], labels: NDArray[np.bool_]) -> NDArray[np.intp]:
    """From 1, in order. A tied click ranks last."""
    return 1 + np.flatnonzero(labels[np.lexsort((labels, -scores))])


def ndcg(ranks: NDArray[np.intp], k: int) -> float:
    best = 1 / np.log2(np.arange(min(len(ranks), k)) + 2)
    return (1 / np.log2(ranks[ranks <= k] + 1)).sum() / best.sum()


def estimate(values: NDArray[Any]) -> tuple[float, float]:
    """The mean, and the half-width of its 95% normal interval; 100 for a single value."""
    error = 1.96 * values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 100
    return float(values.mean()), float(error)


def report(slates: Iterable[tuple[NDArray[Any], NDArray[np.bool_]]]) -> dict[str, float]:
    """Each metric, with the half-width of its 95% normal interval as `NAME_ci95`.

    A slate with one class has no AUC. It is left out of every metric and counted as `skipped`.
    At least one slate must hold both classes.
    """
    rows, skipped = [], 0
    for scores, labels in slates:
        if labels.any() and not labels.all():
            rows.append(impression_metrics(scores, labels))
        else:
            skipped += 1
    figures: dict[str, float] = {}
    for name, values in zip(NAMES, 100 * np.array(rows).T, strict=True):
        mean, error = estimate(values)
        figures |= {name: round(mean, 2), f"{name}_ci95": round(error, 2)}
    return figures | {"impressions": len(rows), "skipped": skipped}


def as_line(figures: dict[str, float]) -> str:
    titles = ("AUC", "MRR", "nDCG@5", "nDCG@10")
    return "  ".join(
        f"{title} {figures[name]:.1f} ±{figures[f'{name}_ci95']:.1f}"
        for title, name in zip(titles, NAMES, strict=True)
    )
