"""What the terms are computed from. The service and the replay of a log each fill these in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from model_store.feed.counts import CLICKS, IMPRESSIONS, Array, Counts

RANKED_BY_AGE = 2000
FEW_READERS = 20


@dataclass(frozen=True, eq=False)
class Articles:
    """The catalogue as columns, by row."""

    published: Array
    """NaN where there is no date."""
    topics: Array
    present: Array
    directions: Callable[[Array], Array]

    @cached_property
    def dates(self) -> Array:
        return np.sort(self.published[self.present & ~np.isnan(self.published)])

    @cached_property
    def topic_shares(self) -> Array:
        sizes = np.bincount(self.topics, self.present, 1)
        return sizes / max(sizes.sum(), 1)


@dataclass(frozen=True, eq=False)
class Scene:
    """The site between two events."""

    articles: Articles
    counts: Counts
    slots: Array
    """Each row's slot in the counts."""
    rows: Array
    """Each slot's row, or -1."""


@dataclass(frozen=True)
class Reader:
    """The default is a reader of whom nothing is known."""

    topics: Array = field(default_factory=lambda: np.zeros(0, np.intp))
    """Of the articles that they read lately."""
    directions: Array | None = None
    """Of the same."""
    passed_over: Mapping[int, float] = field(default_factory=dict)
    """By row: how often this service showed it to them in vain."""
    read_next: Mapping[int, float] = field(default_factory=dict)
    """By row: how many others went there from the article that this reader is on."""

    def reads(self, topics: Array) -> Array:
        """How many of their articles have each of these topics."""
        return np.bincount(self.topics, minlength=topics.max(initial=0) + 1)[topics]


@dataclass
class Signals:
    """Some rows, for one reader at one time. Each column is computed when a term asks for it."""

    scene: Scene
    reader: Reader
    rows: Array
    clock: float

    @cached_property
    def age(self) -> Array:
        """In seconds; infinite for an undated article."""
        age = self.clock - self._published
        return np.maximum(np.fmin(age, np.inf), 0)

    @cached_property
    def newer(self) -> Array:
        """How many articles have been published since, up to `RANKED_BY_AGE`."""
        dates = self.scene.articles.dates
        newest = dates[: dates.searchsorted(self.clock, "right")][-RANKED_BY_AGE:]
        newer = len(newest) - newest.searchsorted(self._published, "right")
        return np.where(self.age < np.inf, newer, RANKED_BY_AGE)

    @cached_property
    def counts(self) -> Array:
        return self.scene.counts.of(self.scene.slots[self.rows], self.clock)

    @cached_property
    def totals(self) -> Array:
        return self.scene.counts.totals(self.clock)

    @cached_property
    def shares(self) -> Array:
        """Of the site's readers, by half-life.

        Each count is padded with a few readers in the proportions of the next slower one. So a
        quiet site leans on its slow counts and a busy one on its fast ones, with the same weights.
        """
        everyone = self.totals[CLICKS] + FEW_READERS
        shares, padding = self.counts[CLICKS] / everyone, FEW_READERS / everyone
        for half_life in reversed(range(len(shares) - 1)):
            shares[half_life] += padding[half_life] * shares[half_life + 1]
        return shares

    @cached_property
    def topics(self) -> Array:
        return self.scene.articles.topics[self.rows]

    def without_impressions(self) -> Self:
        """As a site would have them that reports only the clicks on its other pages."""
        self.counts[IMPRESSIONS] = self.totals[IMPRESSIONS] = 0
        return self

    def looked_up(self, by_row: Mapping[int, float]) -> Array:
        if not by_row:
            return np.zeros(len(self.rows))
        return np.fromiter(map(by_row.get, self.rows.tolist(), repeat(0)), float, len(self.rows))

    @cached_property
    def _published(self) -> Array:
        return self.scene.articles.published[self.rows]
