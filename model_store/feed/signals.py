"""What the terms are computed from. The service and the replay of a log each fill these in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from model_store.feed.counts import IMPRESSIONS, Array, Counts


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
    def shares(self) -> Array:
        """By topic."""
        sizes = np.bincount(self.topics, self.present, 1)
        return sizes / max(sizes.sum(), 1)


@dataclass(frozen=True, eq=False)
class SiteState:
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


@dataclass
class Signals:
    """Some rows, for one reader at one time."""

    state: SiteState
    reader: Reader
    rows: Array
    clock: float
    fading: Array = field(init=False)

    def __post_init__(self) -> None:
        self.clock = float(self.clock)
        self.fading = self.state.counts.fading(self.clock)

    @property
    def age(self) -> Array:
        """In seconds; infinite for an undated article."""
        age = self.clock - self.state.articles.published[self.rows]
        return np.maximum(np.fmin(age, np.inf), 0)

    @cached_property
    def counts(self) -> Array:
        return self.state.counts.of(self.state.slots[self.rows], self.clock)

    @property
    def totals(self) -> Array:
        return self.state.counts.totals(self.clock)

    def without_impressions(self) -> Self:
        """For the terms of a site that reports only the clicks on its other pages."""
        self.fading[IMPRESSIONS] = 0
        return self

    def looked_up(self, by_row: Mapping[int, float]) -> Array:
        return np.fromiter(map(by_row.get, self.rows.tolist(), repeat(0)), float, len(self.rows))
