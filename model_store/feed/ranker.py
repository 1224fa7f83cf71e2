"""The weighted sum. Every term is scaled so that `relevance` keeps a weight of 1."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from model_store.feed.counts import OWN_ATTENTION, Array
from model_store.feed.signals import Reader, Scene, Signals
from model_store.feed.terms import ONE_DAY, TERMS, own_expected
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


class Ranker:
    def __init__(self, weights: Mapping[str, float], scene: Scene) -> None:
        self.scene = scene
        self.unit = 1 / weights.get(RELEVANCE, 1)
        """What one unit of log-odds adds to a score."""
        self._weights = {name: self.unit * w for name, w in weights.items() if name != RELEVANCE}

    def terms(self, signals: Signals, reading: Collection[str] = ()) -> dict[str, Array]:
        """Each term as it enters the score: all of them, or those that read these things."""
        terms = {
            name: weight * TERMS[name].of(signals)
            for name, weight in self._weights.items()
            if not reading or TERMS[name].reads in reading
        }
        if "click_rate" in terms and self._usual:
            terms |= self._against_the_usual(signals, terms)
        return terms

    def standing(self, clock: float) -> Array:
        """For every row, the sum of the terms that are the same for all readers."""
        published, notable = self.scene.articles.published, self.scene.slots > 0
        values, dated = np.zeros(len(published), np.float32), np.flatnonzero(~np.isnan(published))
        signals = Signals(self.scene, Reader(), dated, clock)
        values[dated] = total(self.terms(signals, ["date"]))
        # The counts cost most, and say nothing of an older article that has none.
        notable[dated[signals.newer < 20 * NEW_ARTICLES]] = True
        signals = Signals(self.scene, Reader(), np.flatnonzero(notable), clock)
        values[notable] = total(self.terms(signals, [*PRIOR, "own"]))
        return values

    def _against_the_usual(self, signals: Signals, terms: dict[str, Array]) -> dict[str, Array]:
        """Date and popularity are a guess, and our own click rate is the evidence.

        As the evidence on an article grows, `tested` moves that guess to the usual one among what
        we show, which leaves the click rate to decide. Until then, `new_article` lifts the very
        newest to that level, so that they get their evidence.
        """
        by_date, by_site = (
            usual - total({name: v for name, v in terms.items() if TERMS[name].reads == kind})
            for kind, usual in zip(PRIOR, self._usual, strict=True)
        )
        kept = np.clip(by_date, -AGEING * self.unit, AGEING * self.unit)
        gap = by_date - kept + by_site
        doubt = 1 / (1 + own_expected(signals))
        lift = doubt * np.maximum(gap, 0) * np.exp2(signals.newer / -NEW_ARTICLES)
        return {"tested": (1 - doubt) * gap, "new_article": lift}

    @cached_property
    def _usual(self) -> list[float]:
        """Each `PRIOR` of what we show, as a mean by exposure. Empty before we show any."""
        rows = self.scene.rows[self.scene.counts.leading(OWN_ATTENTION, USUALLY_SHOWN)]
        if not len(rows := rows[rows >= 0]):
            return []
        rows = np.sort(rows)[:: 1 + len(rows) // USUAL_SAMPLE]
        signals = Signals(self.scene, Reader(), rows, self.scene.counts.latest)
        exposure = signals.counts[OWN_ATTENTION, ONE_DAY]
        shares = exposure / exposure.sum().clip(1)
        return [float((total(self.terms(signals, [kind])) * shares).sum()) for kind in PRIOR]


def total(terms: Mapping[str, Array]) -> Array:
    return sum(terms.values(), np.zeros(1))
