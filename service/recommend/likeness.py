"""Whether two articles are really alike, as a reader would judge it.

Their cosine is a poor judge: its scale depends on the model, and two headlines in the same manner
are close too. Two on one subject also have the same neighbours, and often the same rare words.
"""

import math
from typing import NamedTuple

import numpy as np

from model_store.compiled import compiled
from model_store.feed.counts import Array
from model_store.tokens import SELECTABLE, Floats, GateInput, Ints
from service.catalogue.catalogue import Catalogue
from service.runtimes.cascade import products
from service.runtimes.index import Rows

SIZE, PAIRED = 4096, 256
"""Articles in a sample, and those of them whose cosines give the scale."""
NEAR = 0.96
"""The quantile of the site's cosines from which two articles are neighbours."""
FULL = 0.3
"""A neighbour counts in full at this much more, as a share of the way from the median to 1."""
ENOUGH = 1000
"""In a smaller sample, unrelated articles share neighbours for want of better ones."""
COMMON, PADDING = 0.135, 100
"""A token says nothing if this share holds it, of the sample and so many more articles."""
ROUNDING = 1e-4


class Traits(NamedTuple):
    """Of one article. Finding them reads the whole sample, and comparing two then costs little."""

    neighbours: Array
    """Their places in the sample, in order."""
    nearness: Floats
    """Of each."""
    square: float
    """The sum of the squares of those."""
    words: dict[int, float]
    """By token: its rarity, scaled to make a unit vector."""

    def shared_words(self, other: "Traits") -> float:
        shared = self.words.keys() & other.words.keys()
        return sum(self.words[token] * other.words[token] for token in shared)


class Sample:
    """Of a catalogue, until that changes. Every worker draws the same one."""

    def __init__(self, catalogue: Catalogue) -> None:
        present = np.flatnonzero(catalogue.articles.present)
        if len(present) > SIZE:
            present = present[catalogue.keys[present].argpartition(SIZE)[:SIZE]]
        self.rows = present[catalogue.keys[present].argsort()]
        self.usual_vector: Floats = catalogue.vectors[self.rows[:PAIRED]].mean(0)
        directions = catalogue.directions(self.rows)
        some = directions[:PAIRED]
        cosines = (some @ some.T)[np.triu_indices(len(some), 1)]
        usual, near = np.quantile(cosines, [0.5, NEAR]).tolist() if len(cosines) else (1, 1)
        self._near, self._full = near + ROUNDING, max(FULL * (1 - usual), ROUNDING)
        self._trust = min(len(self.rows) / ENOUGH, 1) ** 0.5

        # One byte an axis, since reading them takes longer than the arithmetic.
        self._mean = directions.mean(0)
        directions -= self._mean
        self._steps = np.abs(directions).max(1).clip(1e-12) / 127
        self._codes = np.rint(directions / self._steps[:, None]).astype(np.int8)
        self._tokens = _selectable(catalogue.gate_input(self.rows))
        # By token. The last stands for every token that the sample lacks.
        holders = np.append(np.bincount(self._tokens[self._tokens >= 0]), 0)
        self._rarity = np.log(COMMON * (len(self.rows) + PADDING) / (1 + holders)).clip(0)

    def nearness(self, cosines: Floats) -> Floats:
        """On the site's own scale: 0 for all but neighbours, and up to 1."""
        return np.minimum(np.maximum((cosines - self._near) / self._full, 0), 1)

    def holding(self, token: int) -> Rows:
        return self.rows[np.flatnonzero(self._tokens == token) // self._tokens.shape[1]]

    def traits(self, direction: Floats, tokens: Ints) -> Traits:
        """`tokens` are those of the article that may be keywords."""
        cosines = products(self._codes, np.arange(len(self.rows)), direction) * self._steps
        cosines += self._mean @ direction
        neighbours = (cosines > self._near).nonzero()[0].astype(np.int16)
        nearness = self.nearness(cosines[neighbours])
        rarity = self._rarity.take(tokens, mode="clip")
        rarity /= max(math.sqrt(rarity @ rarity), 1e-3)
        words = dict(zip(tokens.tolist(), rarity.tolist(), strict=True))
        return Traits(neighbours, nearness, float(nearness @ nearness), words)

    def shared_neighbours(self, one: Traits, other: Traits, mutual: float) -> float:
        """From 0 to 1. Each is a neighbour of itself, and by their `mutual` nearness of the other,
        so that a subject which the sample lacks is still found."""
        overlap = _overlap(one.neighbours, one.nearness, other.neighbours, other.nearness)
        own = 1 + mutual**2
        shared = (overlap + 2 * mutual) / math.sqrt((one.square + own) * (other.square + own))
        return self._trust * shared + (1 - self._trust) * mutual**2


def _selectable(articles: GateInput) -> Ints:
    """Their tokens that may be keywords, with -1 for the others."""
    return np.where(articles.roles == SELECTABLE, articles.tokens, -1)


@compiled
def _overlap(places: Array, values: Floats, other_places: Array, other_values: Floats) -> float:
    """The inner product of two vectors, each given by the ordered places at which it is not 0."""
    total, at = 0.0, 0
    for n, place in enumerate(places):
        while at < len(other_places) and other_places[at] < place:
            at += 1
        if at < len(other_places) and other_places[at] == place:
            total += values[n] * other_values[at]
    return total
