"""Fit the weights of a linear score to contests, each of which a click won."""

from collections.abc import Sequence

import numpy as np

from model_store.feed.counts import Array

STEPS, TOLERANCE = 30, 1e-3


def fit_softmax(contests: Sequence[Array], prior: Array, spread: Array, least: Array) -> Array:
    """The most probable weights under a normal prior, by Newton's method, held above `least`.

    A contest is [rivals, terms]: each rival's terms less the winner's.
    """
    margins = np.concatenate(contests, dtype=np.float32)
    sizes = np.array([len(contest) for contest in contests])
    starts, precision = sizes.cumsum() - sizes, spread**-2.0

    def loss_and_chances(weights: Array) -> tuple[float, Array]:
        odds = np.exp((margins @ weights.astype(np.float32)).clip(max=60), dtype=float)
        sums = 1 + np.add.reduceat(odds, starts)
        loss = np.log(sums).sum() + precision @ (weights - prior) ** 2 / 2
        return loss, (odds / sums.repeat(sizes)).astype(np.float32)

    weights = np.maximum(prior, least)
    loss, chances = loss_and_chances(weights)
    for _ in range(STEPS):
        weighted = margins * chances[:, None]
        means = np.add.reduceat(weighted, starts).astype(float)
        slope = means.sum(0) + precision * (weights - prior)
        curvature = weighted.T @ margins - means.T @ means + np.diag(precision)
        free, step = (weights > least) | (slope < 0), np.zeros(len(weights))
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        while np.abs(step).max() > TOLERANCE:
            moved = np.maximum(weights + step, least)
            if (found := loss_and_chances(moved))[0] < loss:
                weights, (loss, chances) = moved, found
                break
            step /= 2
        else:
            break
    return weights
