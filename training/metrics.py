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
    ranks = 1 + np.flatnonzero(labels[np.lexsort((labels, -scores))])
    gains, best = 1 / np.log2(ranks + 1), 1 / np.log2(np.arange(len(ranks)) + 2)
    return [auc, (1 / ranks).mean(), *(gains[ranks <= k].sum() / best[:k].sum() for k in (5, 10))]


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
    values = 100 * np.array(rows)
    errors = values.std(0, ddof=1) / np.sqrt(len(rows)) if len(rows) > 1 else np.full(4, 100 / 1.96)
    figures: dict[str, float] = {}
    for name, mean, error in zip(NAMES, values.mean(0), errors, strict=True):
        figures |= {name: round(float(mean), 2), f"{name}_ci95": round(1.96 * float(error), 2)}
    return figures | {"impressions": len(rows), "skipped": skipped}


def as_line(figures: dict[str, float]) -> str:
    titles = ("AUC", "MRR", "nDCG@5", "nDCG@10")
    return "  ".join(
        f"{title} {figures[name]:.1f} ±{figures[f'{name}_ci95']:.1f}"
        for title, name in zip(titles, NAMES, strict=True)
    )
