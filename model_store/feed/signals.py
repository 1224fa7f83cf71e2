"""What the terms are computed from. The service and the replay of a log each fill these in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from model_store.feed.counts import CLICKS, IMPRESSIONS, READINGS, Array, Counts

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


@dataclass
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
    current: int | None = None
    """That article's row."""
    pairs: Array = field(default_factory=lambda: np.zeros((0, 3)))
    """For each pair with an article that they read: the other's row, and the clicks won and due."""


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

    @cached_property
    def age(self) -> Array:
        """In seconds; infinite for an undated article."""
        age = self.clock - self.state.articles.published[self.rows]
        return np.maximum(np.fmin(age, np.inf), 0)

    @cached_property
    def counts(self) -> Array:
        """[kinds, half-lives, rows], of the kinds that the click model reads."""
        values = self.state.counts.values[self.state.slots[self.rows], :READINGS]
        return (values * self.fading[:READINGS]).transpose(1, 2, 0)

    @cached_property
    def totals(self) -> Array:
        """[kinds, half-lives]"""
        return self.state.counts.sums * self.fading

    @property
    def trust(self) -> float:
        """While the whole site has had only a few readers, what they did counts for little."""
        return self.totals[CLICKS, -1] / (self.totals[CLICKS, -1] + FEW_READERS)

    @cached_property
    def readership(self) -> Array:
        """[half-lives, rows]: the logarithm of each one's share of the site's readers.

        A share is padded with a few readers in the proportions of the next slower one. So a quiet
        site leans on its slow counts and a busy one on its fast ones, with the same weights.
        """
        own = 1 / (self.totals[CLICKS] + FEW_READERS)
        # The share at one half-life is thus a weighted sum of the counts at it and all slower.
        kept = np.append(1, (FEW_READERS * own[:-1]).cumprod())
        shares = (self.counts[CLICKS] * (own * kept)[:, None])[::-1].cumsum(0)[::-1]
        return self.trust * np.log1p(shares * (1000 / kept)[:, None])

    @cached_property
    def directions(self) -> Array:
        return self.state.articles.directions(self.rows)

    @cached_property
    def pairs(self) -> Array:
        """[2, rows]: won and due, over all the reader's pairs."""
        partners, *counts = self.reader.pairs.T
        if not len(partners) or not len(self.rows):
            return np.zeros((2, len(self.rows)))
        order = self.rows.argsort()
        places = order[self.rows[order[:-1]].searchsorted(partners)]
        found = self.rows[places] == partners
        return np.array([np.bincount(places, found * each, len(order)) for each in counts])

    def without_impressions(self) -> Self:
        """For the terms of a site that reports only the clicks on its other pages."""
        self.fading[IMPRESSIONS] = 0
        return self

    def looked_up(self, by_row: Mapping[int, float]) -> Array:
        if not by_row:
            return np.zeros(len(self.rows))
        return np.fromiter(map(by_row.get, self.rows.tolist(), repeat(0)), float, len(self.rows))
