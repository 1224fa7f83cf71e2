"""Whether two articles are really alike, as a reader would judge it.

Their cosine is a poor judge: its scale depends on the model, and two headlines in the same manner
are close too. Two on one subject also have the same neighbours, and often the same rare words.
"""

import numpy as np
from cachetools import LRUCache

from model_store.tokens import SELECTABLE, Floats, GateInput, Ints
from service.catalogue.catalogue import Catalogue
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
KEPT, ROUNDING = 512, 1e-4


class Sample:
    """Of a catalogue, until that changes. Every worker draws the same one."""

    def __init__(self, catalogue: Catalogue) -> None:
        present = np.flatnonzero(catalogue.articles.present)
        if len(present) > SIZE:
            present = present[catalogue.keys[present].argpartition(SIZE)[:SIZE]]
        self.rows = present[catalogue.keys[present].argsort()]
        self.directions = catalogue.directions(self.rows)
        self._tokens = _selectable(catalogue.gate_input(self.rows))
        # By token. The last stands for every token that the sample lacks.
        self._holders = np.append(np.bincount(self._tokens[self._tokens >= 0]), 0)
        self._neighbours: LRUCache[bytes, Floats] = LRUCache(KEPT)
        some = self.directions[:PAIRED]
        cosines = (some @ some.T)[np.triu_indices(len(some), 1)]
        usual, near = np.quantile(cosines, [0.5, NEAR]).tolist() if len(cosines) else (1, 1)
        self._near, self._full = near, max(FULL * (1 - usual), ROUNDING)

    def nearness(self, cosines: Floats) -> Floats:
        """On the site's own scale: 0 for all but neighbours, and up to 1."""
        return ((cosines - self._near - ROUNDING) / self._full).clip(0, 1)

    def holding(self, token: int) -> Rows:
        return self.rows[np.flatnonzero(self._tokens == token) // self._tokens.shape[1]]

    def shared_neighbours(self, ones: Floats, others: Floats) -> Floats:
        """For pairs of directions, from 0 to 1. Each is a neighbour of itself, and may be of the
        other, so that a subject which the sample lacks is still found."""
        mutual = self.nearness((ones * others).sum(1))
        a, b = np.split(self._neighbours_of(np.vstack([ones, others])), 2)
        squares = [(each * each).sum(1) + 1 + mutual**2 for each in (a, b)]
        shared = ((a * b).sum(1) + 2 * mutual) / np.sqrt(squares[0] * squares[1])
        trust = min(len(self.rows) / ENOUGH, 1) ** 0.5
        return trust * shared + (1 - trust) * mutual**2

    def shared_words(self, ones: GateInput, others: GateInput) -> Floats:
        """For pairs of articles, the cosine of their tokens, each weighed by its rarity."""
        a, b = _selectable(ones), _selectable(others)
        of_a, of_b = self._rarity(a) ** 2, self._rarity(b) ** 2
        shared = (of_a * (a[:, :, None] == b[:, None]).any(2)).sum(1)
        return shared / np.sqrt(of_a.sum(1) * of_b.sum(1)).clip(1e-6)

    def _rarity(self, tokens: Ints) -> Floats:
        holders = self._holders[tokens.clip(max=len(self._holders) - 1)]
        return (tokens >= 0) * np.log(COMMON * (len(self.rows) + PADDING) / (1 + holders)).clip(0)

    def _neighbours_of(self, directions: Floats) -> Floats:
        """[directions, sample]: how much of a neighbour each is, from 0 to 1."""
        keys = [direction.tobytes() for direction in directions]
        found = {key: self._neighbours[key] for key in keys if key in self._neighbours}
        if new := {key: n for n, key in enumerate(keys) if key not in found}:
            cosines = directions[[*new.values()]] @ self.directions.T
            found |= zip(new, map(np.copy, self.nearness(cosines)), strict=True)
            self._neighbours.update(found)
        return np.stack([found[key] for key in keys])


def _selectable(articles: GateInput) -> Ints:
    """Their tokens that may be keywords, with -1 for the others."""
    return np.where(articles.roles == SELECTABLE, articles.tokens, -1)
