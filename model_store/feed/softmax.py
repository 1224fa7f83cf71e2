"""The most probable weights of a linear score, given contests that clicks won."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from model_store.feed.counts import Array

STEPS, TOLERANCE = 30, 1e-3


class Contest(NamedTuple):
    """Rivals that share some clicks out, each in proportion to exp(weights · values)."""

    values: Array
    """[rivals, weights]"""
    clicks: Array
    """By rival. They may be fractions, to count for less."""


def fit_softmax(
    contests: Sequence[Contest], prior: Array, precision: Array, least: Array, most: Array
) -> tuple[Array, Array]:
    """By Newton's method, under a normal prior and within bounds. Also their precision."""
    values = np.concatenate([each.values - each.values[0] for each in contests], dtype=float)
    clicks = np.concatenate([each.clicks for each in contests], dtype=float)
    sizes = np.array([len(each.clicks) for each in contests])
    starts = sizes.cumsum() - sizes
    totals, won = np.add.reduceat(clicks, starts), clicks @ values

    def loss_and_chances(weights: Array) -> tuple[float, Array]:
        scores, moved = values @ weights, weights - prior
        highest = np.maximum.reduceat(scores, starts)
        odds = np.exp(scores - highest.repeat(sizes))
        sums = np.add.reduceat(odds, starts)
        loss = totals @ (np.log(sums) + highest) - won @ weights + moved @ precision @ moved / 2
        return loss, odds / sums.repeat(sizes)

    weights = prior.clip(least, most)
    loss, chances = loss_and_chances(weights)
    for _ in range(STEPS):
        weighted = values * chances[:, None]
        means = np.add.reduceat(weighted, starts)
        slope = totals @ means - won + precision @ (weights - prior)
        curvature = precision + (weighted.T * totals.repeat(sizes)) @ values
        curvature -= (means.T * totals) @ means
        free = np.where(slope > 0, weights > least, weights < most)
        step = np.zeros(len(weights))
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        while np.abs(step).max() > TOLERANCE:
            moved = (weights + step).clip(least, most)
            if (found := loss_and_chances(moved))[0] < loss:
                weights, (loss, chances) = moved, found
                break
            step /= 2
        else:
            break
    return weights, curvature


def log_likelihood(contests: Sequence[Contest], weights: Array) -> float:
    scored = ((values @ weights, clicks) for values, clicks in contests)
    return float(sum(clicks @ (scores - np.logaddexp.reduce(scores)) for scores, clicks in scored))
