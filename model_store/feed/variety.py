"""Draw a page toward covering the reader's interests, in their proportions.

This is greedy calibration (Steck, RecSys 2018). What an article adds depends only on its topic and
on how many of that topic stand above it, so the greedy order is a sort, and the gain a term.
"""

import numpy as np

from model_store.compiled import compiled
from model_store.feed.counts import Array

DEFAULT = 0.5
STRENGTH = 0.98
"""The most that it adds at the default, in log-odds."""
HALF_AT, STEEPNESS = 0.15, 4
"""A topic with this share of the history gets half of the most for its first article. The curve
is steep, so that a passing interest does not push a better article off the page."""


@compiled
def gains(variety: float, read: Array, topics: Array, above: Array) -> Array:
    """In log-odds, for the `topics` of candidates in rank order, below the topics `above`.

    `read` are the topics of the reader's history.
    """
    added = np.zeros(len(topics))
    for n, topic in enumerate(read):
        if reads(read[:n], topic):
            continue
        share, place = reads(read, topic) / (len(read) + 1), reads(above, topic)
        for candidate in range(len(topics)):
            if topics[candidate] == topic:
                # Sainte-Laguë's quotient, which shares out places in proportion.
                odds = (share / (2 * place + 1) / HALF_AT) ** STEEPNESS
                added[candidate] = STRENGTH * variety / (1.001 - variety) * odds / (1 + odds)
                place += 1
    return added


@compiled
def reads(read: Array, topic: int) -> int:
    """How many of the topics that were `read` are this one."""
    count = 0
    for n in range(len(read)):
        count += read[n] == topic
    return count
