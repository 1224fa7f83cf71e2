"""Draw a page toward covering the reader's interests, in their proportions.

This is greedy calibration (Steck, RecSys 2018). What an article adds depends only on its topic and
on how many of that topic stand above it, so the greedy order is a sort, and the gain a term.
"""

import numpy as np

from model_store.feed.counts import Array
from model_store.feed.signals import Reader

DEFAULT = 0.5
STRENGTH = 0.98
"""The most that it adds at the default, in log-odds."""
HALF_AT, STEEPNESS = 0.15, 4
"""A topic with this share of the history gets half of the most for its first article. The curve
is steep, so that a passing interest does not push a better article off the page."""


def gains(variety: float, reader: Reader, topics: Array, above: Array) -> Array:
    """In log-odds, for the `topics` of candidates in rank order, below the topics `above`."""
    order = topics.argsort(kind="stable")
    ordered = topics[order]
    places = np.empty(len(order))
    places[order] = np.arange(len(order)) - ordered.searchsorted(ordered)
    if len(above):
        places += np.bincount(above, minlength=ordered[-1] + 1)[topics]
    # Sainte-Laguë's quotient, which shares out places in proportion.
    claim = reader.reads(topics) / ((len(reader.topics) + 1) * (2 * places + 1))
    odds = (claim / HALF_AT) ** STEEPNESS
    return STRENGTH * variety / (1.001 - variety) * odds / (1 + odds)
