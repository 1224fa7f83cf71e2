"""The terms that a score adds to relevance: each is a small function and a row of `TERMS`."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from model_store.feed.counts import (
    CLICKS,
    DAY,
    HALF_LIVES,
    HOUR,
    IMPRESSIONS,
    OWN_ATTENTION,
    OWN_CLICKS,
    OWN_IMPRESSIONS,
    Array,
)
from model_store.feed.events import attention
from model_store.feed.signals import FEW_READERS, RANKED_BY_AGE, Signals

MINUTES, HALF_HOUR, TWO_HOURS, ONE_DAY = map([*HALF_LIVES].index, ("10m", "30m", "2h", "1d"))
FRESHNESS_HALF_LIFE, OLDEST = 12 * HOUR, 365 * DAY
SITE_PRIOR_RATE, SITE_PRIOR_IMPRESSIONS = 0.04, 200
CATALOGUE_PRIOR = 10
"""A history is padded with this many articles in the catalogue's own mix of topics."""
MOST_PASSES = 8


def freshness(signals: Signals) -> Array:
    """1 at publication, halving every twelve hours."""
    return np.exp2(signals.age / -FRESHNESS_HALF_LIFE)


def age(signals: Signals) -> Array:
    """Falls with the logarithm of the age, to 0 at a year."""
    return np.log(OLDEST / np.minimum(signals.age + HOUR, OLDEST))


def age_rank(signals: Signals) -> Array:
    """Falls with the logarithm of the rank by age, which means the same on any site."""
    return np.log((1 + RANKED_BY_AGE) / (1 + signals.newer))


def readers(half_life: int, signals: Signals) -> Array:
    """The log of the site's readers, in thousandths of them all, so that size plays no part."""
    return _trust(signals) * np.log1p(1000 * signals.shares[half_life])


def readers_alone(signals: Signals) -> Array:
    """Stands in for `featured`, as far as the site reports clicks with no impressions."""
    clicks, shown = signals.totals[[CLICKS, IMPRESSIONS], HALF_HOUR, 0]
    return (clicks + 1) / (clicks + shown + 1) * readers(HALF_HOUR, signals)


def most_read(half_life: int, signals: Signals) -> Array:
    """The box's own count, which takes every click, wherever it came from."""
    return np.log1p(signals.counts[CLICKS, half_life] + signals.counts[OWN_CLICKS, half_life])


def trend(signals: Signals) -> Array:
    """The log of an article's smoothed click rate over the site's, from all events.

    An article that nobody has seen gets 0, as does an average one. Where only page views are
    reported, this is their log count.
    """
    clicks, expected = _clicks_and_expected(signals, TWO_HOURS)
    return np.log((clicks + 1) / (expected + 1))


def featured(signals: Signals) -> Array:
    """Up to 1 while the site's other pages show it.

    It is bounded, and fades below half the usual click rate, so exposure alone earns nothing.
    """
    shown, total = signals.counts[IMPRESSIONS, MINUTES], signals.totals[IMPRESSIONS, MINUTES, 0]
    if not total:
        return shown
    clicks, expected = _clicks_and_expected(signals, TWO_HOURS)
    taken_up = np.minimum(2 * (clicks + 1) / (expected + 1), 1) ** 2
    return _trust(signals) * taken_up * shown / (shown + 1.5 + total / 500)


def click_rate(signals: Signals) -> Array:
    """The log of the clicks on our pages over those expected at the positions that it had."""
    return np.log((signals.counts[OWN_CLICKS, ONE_DAY] + 1.5) / (own_expected(signals) + 1.5))


def own_expected(signals: Signals) -> Array:
    """The clicks that an average article would have earned on our pages in this one's place."""
    rate = _rate(signals.totals[OWN_CLICKS, ONE_DAY, 0], _own_shown(signals.totals[:, ONE_DAY, 0]))
    return rate * _own_shown(signals.counts[:, ONE_DAY])


def passed_over(signals: Signals) -> Array:
    return 0 - np.minimum(signals.looked_up(signals.reader.passed_over), MOST_PASSES)


def read_next(signals: Signals) -> Array:
    return np.log1p(signals.looked_up(signals.reader.read_next))


def interest(signals: Signals) -> Array:
    """The log of the topic's share of the reader's history over its share of the catalogue."""
    shares = signals.scene.articles.topic_shares[signals.topics]
    read = signals.reader.reads(signals.topics) / np.maximum(shares, 1e-3)
    return np.log((read + CATALOGUE_PRIOR) / (len(signals.reader.topics) + CATALOGUE_PRIOR))


def similar(signals: Signals) -> Array:
    """The cosine to the nearest article that the reader has read."""
    if signals.reader.directions is None:
        return np.zeros(len(signals.rows))
    return (signals.reader.directions @ signals.scene.articles.directions(signals.rows).T).max(0)


def _trust(signals: Signals) -> float:
    """While the whole site has had only a few readers, what they did counts for little."""
    everyone = float(signals.totals[CLICKS, -1, 0])
    return everyone / (everyone + FEW_READERS)


def _clicks_and_expected(signals: Signals, half_life: int) -> tuple[Array, Array]:
    counts, totals = signals.counts[:, half_life], signals.totals[:, half_life, 0]
    clicks, shown = counts[CLICKS], counts[IMPRESSIONS]
    if totals[OWN_IMPRESSIONS] or totals[OWN_CLICKS]:
        clicks, shown = clicks + counts[OWN_CLICKS], shown + _own_shown(counts)
    rate = _rate(totals[CLICKS] + totals[OWN_CLICKS], totals[IMPRESSIONS] + _own_shown(totals))
    return clicks, rate * shown


def _own_shown(counts: Array) -> Array:
    """Our impressions, each by its position. A click implies one, even if none was reported."""
    return np.maximum(counts[OWN_ATTENTION] / attention(None), counts[OWN_CLICKS])


def _rate(clicks: Array, shown: Array) -> float:
    smoothed = clicks + SITE_PRIOR_RATE * SITE_PRIOR_IMPRESSIONS
    return min(float(smoothed / (shown + SITE_PRIOR_IMPRESSIONS)), 1)


class Term(NamedTuple):
    of: Callable[[Signals], Array]
    reads: Literal["date", "site", "reader", "own", "passes"]
    """Its date; the site's traffic; the reader's history; what all readers, or this one, did with
    our own pages."""
    feed: float
    """The default weight in a feed, in log-odds of a click."""
    slate: float = 0
    """The default weight among given candidates."""


_READERS = {"10m": 0.3, "30m": 0.05, "2h": 0.1, "8h": 0.05, "1d": 0.05, "3d": 0.1}

TERMS = {
    "trend": Term(trend, "site", 0.1, 1),
    "freshness": Term(freshness, "date", 0.1, 0.5),
    "age": Term(age, "date", 0.4),
    "age_rank": Term(age_rank, "date", 0.05),
    **{
        f"readers_{name}": Term(partial(readers, index), "site", _READERS[name])
        for index, name in enumerate(HALF_LIVES)
    },
    "readers_alone": Term(readers_alone, "site", 0.45),
    "featured": Term(featured, "site", 3.5),
    "interest": Term(interest, "reader", 0.2),
    "similar": Term(similar, "reader", 1.1),
    "read_next": Term(read_next, "reader", 1.5, 1),
    "click_rate": Term(click_rate, "own", 2),
    "passed_over": Term(passed_over, "passes", 0.4, 0.4),
    **{
        f"most_read_{name}": Term(partial(most_read, index), "site", 0)
        for index, name in enumerate(HALF_LIVES)
    },
}
