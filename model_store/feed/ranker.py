"""The weighted sum. Every term is scaled so that `relevance` keeps a weight of 1."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from model_store.compiled import compiled
from model_store.feed import formulas
from model_store.feed.counts import OWN_ATTENTION, Array
from model_store.feed.signals import Reader, Signals, SiteState
from model_store.feed.terms import PLACE, TERMS
from model_store.feed.weights import RELEVANCE

PRIOR = ("date", "site")
"""What can be said of an article before this service has shown it."""
AGEING = 1.0
"""In log-odds: how much of its date's say a tested article keeps. Its click rate was earned when
it was younger, so ageing must still count; but an old article that is still clicked must not be
held to its date."""
NEW_ARTICLES = 5
"""The lift of a new article halves with every so many newer ones."""
USUALLY_SHOWN, USUAL_SAMPLE = 0.05, 200
"""Articles with this share of the highest exposure define the usual one, through a sample."""
_OF_PRIOR = np.array([[term.reads == kind for term in TERMS.values()] for kind in PRIOR])


class Ranker:
    def __init__(self, weights: Mapping[str, float], state: SiteState) -> None:
        self.state = state
        self.unit = 1 / weights.get(RELEVANCE, 1)
        """What one unit of log-odds adds to a score."""
        self._used = [name for name in weights if name != RELEVANCE]
        self._places = np.array([PLACE[name] for name in self._used], np.intp)
        self._weights = self.unit * np.array([weights.get(name, 0.0) for name in TERMS])
        self._priors = self._weights * _OF_PRIOR

    @cached_property
    def names(self) -> list[str]:
        return self._used + ["tested", "new_article"] * bool(len(self._usual))

    def terms(self, signals: Signals, spare: int = 0) -> Array:
        """[names, rows]: each as it enters the score, and below them `spare` rows of zeros."""
        terms, used = np.zeros((len(self.names) + spare, len(signals.rows))), len(self._used)
        if used:
            values, newer, expected = formulas.values(signals)
            _weigh(terms, values, self._weights, self._places)
            if len(self._usual):
                gaps = self._usual - self._priors @ values
                _against_the_usual(terms[used:], gaps, newer, expected, self.unit)
        return terms

    def passed_over(self, passes: Array) -> Array:
        return self._weights[PLACE["passed_over"]] * formulas.passed_over(passes)

    def shared_scores(self, clock: float) -> Array:
        """For every row, the sum of the terms that are the same for all readers."""
        values, rows = self.by_date(clock), self.notable(clock)
        values[rows] = self.shared_scores_of(rows, clock)
        return values

    def by_date(self, clock: float) -> Array:
        """For every row, its shared score unless it is notable."""
        articles = self.state.articles
        return formulas.by_date(articles.published, articles.dates, clock, self._weights)

    def notable(self, clock: float) -> Array:
        """The rows with counts, and the very newest. The counts say nothing of any other."""
        articles, notable = self.state.articles, self.state.slots > 0
        newest = articles.dates[: articles.dates.searchsorted(clock, "right")][-20 * NEW_ARTICLES :]
        since = newest[0] if len(newest) == 20 * NEW_ARTICLES else -np.inf
        return np.flatnonzero(notable | (articles.published >= since))

    def shared_scores_of(self, rows: Array, clock: float) -> Array:
        return self.terms(Signals(self.state, Reader(), rows, clock)).sum(0)

    @cached_property
    def _usual(self) -> Array:
        """Each `PRIOR` of what we show, as a mean by exposure [2, 1]. Empty before we show any."""
        if "click_rate" not in self._used:
            return np.zeros((0, 1))
        rows = self.state.rows[self.state.counts.leading(OWN_ATTENTION, USUALLY_SHOWN)]
        if not len(rows := rows[rows >= 0]):
            return np.zeros((0, 1))
        rows = np.sort(rows)[:: 1 + len(rows) // USUAL_SAMPLE]
        signals = Signals(self.state, Reader(), rows, self.state.counts.latest)
        exposure = signals.counts[OWN_ATTENTION, formulas.ONE_DAY, :, None]
        return self._priors @ formulas.values(signals).terms @ (exposure / exposure.sum().clip(1))


@compiled
def _weigh(terms: Array, values: Array, weights: Array, places: Array) -> None:
    for term, place in enumerate(places):
        for n in range(terms.shape[1]):
            terms[term, n] = weights[place] * values[place, n]


@compiled
def _against_the_usual(
    terms: Array, gaps: Array, newer: Array, expected: Array, unit: float
) -> None:
    """Date and popularity are a guess, and our own click rate is the evidence.

    As the evidence on an article grows, `tested` moves that guess to the usual one among what
    we show, which leaves the click rate to decide. Until then, `new_article` lifts the very
    newest to that level, so that they get their evidence. `gaps` is by `PRIOR`.
    """
    for n in range(terms.shape[1]):
        kept = min(max(gaps[0, n], -AGEING * unit), AGEING * unit)
        gap, doubt = gaps[0, n] - kept + gaps[1, n], 1 / (1 + expected[n])
        terms[0, n] = (1 - doubt) * gap
        terms[1, n] = doubt * max(gap, 0) * np.exp2(newer[n] / -NEW_ARTICLES)
