"""What a score adds to relevance. A term is one function of some rows, before its weight.

Each is 0 where nothing is known, and is higher the more its label holds.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from model_store.feed.counts import (
    CLICKS,
    DAY,
    DUE,
    FULL_CLICK,
    HOUR,
    IMPRESSIONS,
    MOST_PASSES,
    OWN_CLICKS,
    PACE,
    READINGS,
    SECONDS,
    WON,
    Array,
)
from model_store.feed.signals import Signals, SiteState

Formula = Callable[[Signals], Array]
Group = Literal["newness", "readers", "interests", "editors"]
"""The first reads only the date. The second reads what other readers did."""

YEAR, RANKED_BY_AGE = 365 * DAY, 2000
SITE_PRIOR_RATE, SITE_PRIOR_IMPRESSIONS = 0.04, 200
APPEAL_PRIOR, PAIRING_PRIOR = 3, 2
"""Clicks, both won and due, with which every article, and every pair, starts."""
READING_PRIOR = 30
"""Readings of the site's mean length with which every article starts."""
CATALOGUE_PRIOR = 10
"""A history is padded with this many articles in the catalogue's own mix of topics."""


class Term(NamedTuple):
    of: Formula
    label: str
    """What it says of an article, for the console."""
    group: Group
    feed: float = 0
    """The default weight in a feed, in log-odds of a click."""
    spread: float = 0
    """How far a site's own weight is expected to lie from that."""
    slate: float = 0
    """The default weight among given candidates."""


TERMS: dict[str, Term] = {}


def term(
    label: str, group: Group, *, feed: float, spread: float, slate: float = 0
) -> Callable[[Formula], Formula]:
    def listed(formula: Formula) -> Formula:
        TERMS[formula.__name__] = Term(formula, label, group, feed, spread, slate)
        return formula

    return listed


@term("published in the last hours", "newness", feed=0.3, spread=1.5, slate=0.5)
def freshness(signals: Signals) -> Array:
    """1 at publication, halving every twelve hours."""
    return np.exp2(signals.age / (-12 * HOUR))


@term("published lately", "newness", feed=0.2, spread=0.3)
def age(signals: Signals) -> Array:
    """Falls with the logarithm of the age, to 0 at a year."""
    return np.log(YEAR / np.minimum(signals.age + HOUR, YEAR))


@term("among the site's newest", "newness", feed=0.3, spread=0.3)
def age_rank(signals: Signals) -> Array:
    """Falls with the logarithm of how many articles are newer, which suits a site of any pace."""
    dates, published = signals.state.articles.dates, signals.state.articles.published[signals.rows]
    newest = dates[: dates.searchsorted(signals.clock, "right")][-RANKED_BY_AGE:]
    values = np.zeros(len(published))
    if len(newest):
        ranked = published >= newest[0]
        newer = len(newest) - newest.searchsorted(published[ranked], "right")
        values[ranked] = np.log(RANKED_BY_AGE / (1 + newer))
    return values


@term("much read just now", "readers", feed=0.7, spread=0.3)
def readers_10m(signals: Signals) -> Array:
    """It gives way to `trend` and `featured` as far as the site reports impressions."""
    clicks, shown = signals.totals[[CLICKS, IMPRESSIONS], PACE["30m"]]
    return max((clicks + 1) / (clicks + shown + 1), 0.2) * signals.readership[PACE["10m"]]


@term("much read today", "readers", feed=0.15, spread=0.3)
def readers_8h(signals: Signals) -> Array:
    return signals.readership[PACE["8h"]]


@term("clicked more than expected elsewhere on the site", "readers", feed=0.5, spread=0.4, slate=1)
def trend(signals: Signals) -> Array:
    """The log of its clicks over those that an average article would earn if shown as often."""
    own, site = signals.counts[:, PACE["2h"]], signals.totals[:, PACE["2h"]]
    smoothed = site[CLICKS] + SITE_PRIOR_RATE * SITE_PRIOR_IMPRESSIONS
    rate = min(smoothed / (site[IMPRESSIONS] + SITE_PRIOR_IMPRESSIONS), 1)
    return np.log((own[CLICKS] + 1) / (rate * own[IMPRESSIONS] + 1))


@term("shown elsewhere on the site", "readers", feed=3.5, spread=2)
def featured(signals: Signals) -> Array:
    """Up to 1. It fades below half the usual click rate, so exposure alone earns nothing."""
    shown, all_shown = (of[IMPRESSIONS, PACE["10m"]] for of in (signals.counts, signals.totals))
    if not all_shown:
        return shown
    uptake = np.minimum(2 * np.exp(trend(signals)), 1)
    return signals.trust * uptake**2 * shown / (shown + 1.5 + all_shown / 500)


@term("often chosen by other readers", "readers", feed=1, spread=0.2, slate=1)
def appeal(signals: Signals) -> Array:
    """The log of its clicks on our pages over those that the other terms and its places explain."""
    counts = signals.counts[:, PACE["1d"]]
    return np.log((counts[WON] + APPEAL_PRIOR) / (counts[DUE] / FULL_CLICK + APPEAL_PRIOR))


@term("often read next", "readers", feed=1, spread=0.6, slate=1)
def read_next(signals: Signals) -> Array:
    return np.log1p(signals.looked_up(signals.reader.read_next))


@term("often chosen along with what you read", "readers", feed=0.8, spread=0.3)
def pairing(signals: Signals) -> Array:
    """As `appeal`, where either it or an article of the history was shown under the other."""
    won, due = signals.pairs
    return np.log((won + PAIRING_PRIOR) / (due + PAIRING_PRIOR))


@term("on a topic that you read", "interests", feed=0.3, spread=0.4)
def interest(signals: Signals) -> Array:
    """The log of its topic's share of the history, over that topic's share of the catalogue."""
    articles, read = signals.state.articles, signals.reader.topics
    reads = np.bincount(read, minlength=len(articles.shares))[: len(articles.shares)]
    scaled = reads / np.maximum(articles.shares, 1e-3)
    by_topic = np.log((scaled + CATALOGUE_PRIOR) / (len(read) + CATALOGUE_PRIOR))
    return by_topic[articles.topics[signals.rows]]


@term("like an article that you read", "interests", feed=1.1, spread=1)
def similar(signals: Signals) -> Array:
    """The cosine to the nearest article of the history."""
    if (read := signals.reader.directions) is None:
        return np.zeros(len(signals.rows))
    return (read @ signals.directions.T).max(0)


@term("like the article that is open", "interests", feed=0.5, spread=1.5)
def related(signals: Signals) -> Array:
    """The cosine to it."""
    if (current := signals.reader.current) is None:
        return np.zeros(len(signals.rows))
    return signals.directions @ signals.state.articles.directions(np.array([current]))[0]


@term("not passed over before", "interests", feed=0.4, spread=0.2, slate=0.4)
def passed_over(signals: Signals) -> Array:
    """−1 for each time that our pages showed it to this reader in vain."""
    return 0 - np.minimum(signals.looked_up(signals.reader.passed_over), MOST_PASSES)


def most_read(half_life: str) -> Term:
    """The box's one term, which counts the readers who came from our pages too.

    That feeds on our own exposure, so a feed gives it weight only where its clicks show the worth.
    """

    def readers(signals: Signals) -> Array:
        counts = signals.counts[:, PACE[half_life]]
        return np.log1p(counts[CLICKS] + counts[OWN_CLICKS])

    return Term(readers, "high in the most-read box", "readers", feed=0, spread=0.3)


TERMS["most_read"] = most_read("2h")  # a ranker puts in the site's own half-life


def reading(state: SiteState, clock: float) -> Array:
    """For every row, the log of the seconds that a click is expected to bring, over the site's.

    Added to the log-odds of a click, it ranks by expected reading time. So it has no weight to
    learn, and is not among `TERMS`.
    """
    kinds, counts = [READINGS, SECONDS], state.counts
    fading = counts.fading(clock)[READINGS, PACE["3d"]]
    readings, seconds = counts.values[:, kinds, PACE["3d"]].T * fading
    all_readings, all_seconds = counts.sums[kinds, PACE["3d"]] * fading
    usual = (all_seconds + 1) / (all_readings + 1)
    return np.log((seconds / usual + READING_PRIOR) / (readings + READING_PRIOR))[state.slots]


LABELS: dict[str, tuple[str, Group]] = {
    "relevance": ("suits your history as a whole", "interests"),
    **{name: term[1:3] for name, term in TERMS.items()},
    "reading": ("read for long by those who open it", "readers"),
    "variety": ("covers more of your topics", "interests"),
    "follow": ("by an author or on a topic that you follow", "interests"),
    "boost": ("promoted by the editors", "editors"),
}
"""Of all that a score can hold, each with its group."""
