"""The live signals that a score adds to relevance. Times are in seconds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

HOUR = 3600
TREND_HALF_LIFE = 2 * HOUR
TREND_WINDOW = 20 * TREND_HALF_LIFE
"""An event older than this weighs under a millionth, and need not be read."""
FRESHNESS_HALF_LIFE = 12 * HOUR

PRIOR_CLICKS = 1.0
SITE_PRIOR_RATE, SITE_PRIOR_IMPRESSIONS = 0.04, 200


def decay(age: Any) -> Any:
    """The weight of an event of this age."""
    return np.exp2(-age / TREND_HALF_LIFE)


def trend(counts: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
    """The log of an article's smoothed click rate over the site's.

    `counts` [n, 2] and the site's `totals` [2] are decayed impressions and clicks. An article
    that nobody has seen gets 0, as does an average one, so a newcomer starts level whatever the
    site's rate. Where only clicks are reported, this is their log count.
    """
    rate = (totals[1] + SITE_PRIOR_RATE * SITE_PRIOR_IMPRESSIONS) / (
        totals[0] + SITE_PRIOR_IMPRESSIONS
    )
    expected = counts[:, 0] * min(rate, 1.0)
    return np.log((counts[:, 1] + PRIOR_CLICKS) / (expected + PRIOR_CLICKS))


def freshness(age: NDArray[Any]) -> NDArray[Any]:
    """1 at publication, halving every twelve hours; 0 for an undated article, whose age is NaN."""
    half_lives = np.multiply(age, -1 / FRESHNESS_HALF_LIFE, dtype=np.float32)
    return np.fmax(np.exp2(half_lives.clip(-60, 0)), 0)
