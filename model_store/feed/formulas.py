"""The terms' formulas, for training and serving alike.

They are compiled, since a request needs them for so few articles that NumPy would spend its time
on being called.
"""

import math
from typing import NamedTuple

import numpy as np

from model_store.compiled import compiled
from model_store.events.traffic import attention
from model_store.feed.counts import (
    CLICKS,
    DAY,
    HALF_LIVES,
    HOUR,
    IMPRESSIONS,
    OWN_ATTENTION,
    OWN_CLICKS,
    Array,
)
from model_store.feed.signals import Signals
from model_store.feed.terms import PLACE, TERMS

MINUTES, HALF_HOUR, TWO_HOURS, ONE_DAY = map([*HALF_LIVES].index, ("10m", "30m", "2h", "1d"))
SLOWEST = len(HALF_LIVES) - 1
FRESHNESS_HALF_LIFE, OLDEST = 12 * HOUR, 365 * DAY
RANKED_BY_AGE = 2000
FEW_READERS = 20
SITE_PRIOR_RATE, SITE_PRIOR_IMPRESSIONS = 0.04, 200
USUAL_ATTENTION = attention(None)
CATALOGUE_PRIOR = 10
"""A history is padded with this many articles in the catalogue's own mix of topics."""
MOST_PASSES = 8

FRESHNESS, AGE, AGE_RANK = (PLACE[name] for name in ("freshness", "age", "age_rank"))
TREND, FEATURED, CLICK_RATE = (PLACE[name] for name in ("trend", "featured", "click_rate"))
READERS, READERS_ALONE = PLACE["readers_10m"], PLACE["readers_alone"]
MOST_READ = PLACE["most_read_10m"]


class Values(NamedTuple):
    terms: Array
    """[TERMS, rows], before their weights."""
    newer: Array
    """How many articles have been published since each, up to `RANKED_BY_AGE`."""
    expected: Array
    """The clicks that an average article would have earned on our pages in each one's place."""


def values(signals: Signals) -> Values:
    state, reader, rows = signals.state, signals.reader, signals.rows
    articles, counts, terms = state.articles, state.counts, np.zeros((len(TERMS), len(rows)))
    newer = _from_dates(terms, articles.published[rows], articles.dates, signals.clock)
    expected = _from_counts(terms, state.slots[rows], counts.values, counts.sums, signals.fading)
    if len(reader.topics):
        terms[PLACE["interest"]] = interest(articles.topics[rows], reader.topics, articles.shares)
    if reader.directions is not None:
        terms[PLACE["similar"]] = similar(signals)
    if reader.read_next:
        terms[PLACE["read_next"]] = np.log1p(signals.looked_up(reader.read_next))
    if reader.passed_over:
        terms[PLACE["passed_over"]] = passed_over(signals.looked_up(reader.passed_over))
    return Values(terms, newer, expected)


@compiled
def by_date(published: Array, dates: Array, clock: float, weights: Array) -> Array:
    """The weighted sum of the terms from the date, with no table of them. `weights` is by term."""
    newest, sums = _newest(dates, clock), np.zeros(len(published), np.float32)
    for n, at in enumerate(published):
        if not math.isnan(at):
            sums[n] = (
                weights[FRESHNESS] * freshness(clock - at)
                + weights[AGE] * age(clock - at)
                + weights[AGE_RANK] * age_rank(_newer(at, newest))
            )
    return sums


@compiled
def _from_dates(terms: Array, published: Array, dates: Array, clock: float) -> Array:
    """An undated article gets 0 from each. Returns `newer`."""
    newest, newer = _newest(dates, clock), np.full(len(published), RANKED_BY_AGE)
    for n, at in enumerate(published):
        if not math.isnan(at):
            newer[n] = _newer(at, newest)
            terms[FRESHNESS, n], terms[AGE, n] = freshness(clock - at), age(clock - at)
            terms[AGE_RANK, n] = age_rank(newer[n])
    return newer


@compiled
def _from_counts(terms: Array, slots: Array, stored: Array, sums: Array, fading: Array) -> Array:
    """Returns `expected`. An article's `own` counts and the `site`'s are by kind and half-life."""
    own, site, expected = np.empty_like(sums), np.empty_like(sums), np.empty(len(slots))
    _fade(sums, fading, site)
    # While the whole site has had only a few readers, what they did counts for little.
    trust = site[CLICKS, SLOWEST] / (site[CLICKS, SLOWEST] + FEW_READERS)
    # `readers_alone` stands in for `featured`, as far as clicks come with no impressions.
    alone = (site[CLICKS, HALF_HOUR] + 1) / (
        site[CLICKS, HALF_HOUR] + site[IMPRESSIONS, HALF_HOUR] + 1
    )
    rate = _rate(_clicks(site, TWO_HOURS), _shown(site, TWO_HOURS))
    own_rate = _rate(site[OWN_CLICKS, ONE_DAY], _own_shown(site, ONE_DAY))
    for n, slot in enumerate(slots):
        _fade(stored[slot], fading, own)
        share = 0.0
        for pace in range(SLOWEST, -1, -1):
            share = _share(own[CLICKS, pace], site[CLICKS, pace], share)
            terms[READERS + pace, n] = trust * math.log1p(1000 * share)
            terms[MOST_READ + pace, n] = math.log1p(_clicks(own, pace))
        terms[READERS_ALONE, n] = alone * terms[READERS + HALF_HOUR, n]
        # 1 for an average article, and for one that nobody has seen.
        uptake = (_clicks(own, TWO_HOURS) + 1) / (rate * _shown(own, TWO_HOURS) + 1)
        terms[TREND, n] = math.log(uptake)
        shown, all_shown = own[IMPRESSIONS, MINUTES], site[IMPRESSIONS, MINUTES]
        terms[FEATURED, n] = trust * featured(shown, all_shown, uptake)
        expected[n] = own_rate * _own_shown(own, ONE_DAY)
        terms[CLICK_RATE, n] = math.log((own[OWN_CLICKS, ONE_DAY] + 1.5) / (expected[n] + 1.5))
    return expected


@compiled
def freshness(seconds: float) -> float:
    """1 at publication, halving every twelve hours."""
    return np.exp2(max(seconds, 0) / -FRESHNESS_HALF_LIFE)


@compiled
def age(seconds: float) -> float:
    """Falls with the logarithm of the age, to 0 at a year."""
    return math.log(OLDEST / min(max(seconds, 0) + HOUR, OLDEST))


@compiled
def age_rank(newer: int) -> float:
    """Falls with the logarithm of the rank by age, which means the same on any site."""
    return math.log((1 + RANKED_BY_AGE) / (1 + newer)) if newer < RANKED_BY_AGE else 0


@compiled
def featured(shown: float, all_shown: float, uptake: float) -> float:
    """Up to 1 while the site's other pages show it.

    It is bounded, and fades below half the usual click rate, so exposure alone earns nothing.
    """
    return min(2 * uptake, 1) ** 2 * shown / (shown + 1.5 + all_shown / 500)


@compiled
def interest(topics: Array, read: Array, shares: Array) -> Array:
    """The log of the topic's share of the reader's history over its share of the catalogue."""
    interests = np.empty(len(topics))
    for n, topic in enumerate(topics):
        scaled = reads(read, topic) / max(shares[topic], 1e-3)
        interests[n] = math.log((scaled + CATALOGUE_PRIOR) / (len(read) + CATALOGUE_PRIOR))
    return interests


@compiled
def reads(read: Array, topic: int) -> int:
    """How many of the topics that were `read` are this one."""
    count = 0
    for n in range(len(read)):
        count += read[n] == topic
    return count


def similar(signals: Signals) -> Array:
    """The cosine to the nearest article that the reader has read."""
    if signals.reader.directions is None:
        return np.zeros(len(signals.rows))
    return (signals.reader.directions @ signals.state.articles.directions(signals.rows).T).max(0)


def passed_over(passes: Array) -> Array:
    return 0 - np.minimum(passes, MOST_PASSES)


@compiled
def _newest(dates: Array, clock: float) -> Array:
    end = len(dates) - _newer(clock, dates)
    return dates[max(end - RANKED_BY_AGE, 0) : end]


@compiled
def _newer(at: float, dates: Array) -> int:
    """How many of these sorted dates are later. By bisection, unless all are."""
    low, high = 0, len(dates) if len(dates) and dates[0] <= at else 0
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if dates[middle] <= at else (low, middle)
    return len(dates) - low


@compiled
def _fade(stored: Array, fading: Array, now: Array) -> None:
    for kind in range(len(now)):
        for pace in range(SLOWEST + 1):
            now[kind, pace] = stored[kind, pace] * fading[kind, pace]


@compiled
def _share(readers: float, everyone: float, slower: float) -> float:
    """Of the site's readers, padded with a few in the proportions of the next slower count.

    So a quiet site leans on its slow counts and a busy one on its fast ones, with the same weights.
    """
    return (readers + FEW_READERS * slower) / (everyone + FEW_READERS)


@compiled
def _clicks(counts: Array, pace: int) -> float:
    return counts[CLICKS, pace] + counts[OWN_CLICKS, pace]


@compiled
def _shown(counts: Array, pace: int) -> float:
    return counts[IMPRESSIONS, pace] + _own_shown(counts, pace)


@compiled
def _own_shown(counts: Array, pace: int) -> float:
    """Our impressions, each by its position. A click implies one, even if none was reported."""
    return max(counts[OWN_ATTENTION, pace] / USUAL_ATTENTION, counts[OWN_CLICKS, pace])


@compiled
def _rate(clicks: float, shown: float) -> float:
    smoothed = clicks + SITE_PRIOR_RATE * SITE_PRIOR_IMPRESSIONS
    return min(smoothed / (shown + SITE_PRIOR_IMPRESSIONS), 1)
