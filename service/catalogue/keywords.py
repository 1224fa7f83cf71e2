"""Retrieval by keyword: BM25 over the tokens that the gate reads of each article."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from model_store import bm25
from model_store.tokens import SELECTABLE, Floats, Ints
from service.runtimes.index import Rows

MOST_RECENT_ROWS = 2000


class Postings(NamedTuple):
    """An inverted index: one entry per article and distinct token, sorted by token."""

    tokens: Ints
    rows: Ints
    frequencies: NDArray[np.uint8]

    @classmethod
    def of(cls, tokens: Ints, roles: NDArray[np.uint8], rows: Rows) -> Self:
        tokens, roles = tokens[rows], roles[rows]
        first, frequencies = roles == SELECTABLE, bm25.frequencies(tokens, roles)
        order = tokens[first].argsort()
        owners = rows[first.nonzero()[0]].astype(np.int32)
        return cls(tokens[first][order], owners[order], frequencies[first][order])

    def matches(self, tokens: Ints) -> list[NDArray[Any]]:
        """For each entry of these tokens: the token's index, the row and the frequency."""
        starts, ends = (self.tokens.searchsorted(tokens, side) for side in ("left", "right"))
        terms = np.repeat(np.arange(len(tokens)), ends - starts)
        entries = np.arange(len(terms)) + (ends - (ends - starts).cumsum())[terms]
        return [terms, self.rows[entries], self.frequencies[entries]]


class KeywordIndex:
    """A large segment that is seldom rebuilt, and a small one for the rows that changed since.

    Both are built by the first search that needs them, so dense retrieval pays nothing.
    """

    def __init__(self, tokens: Ints, roles: NDArray[np.uint8]) -> None:
        self._tokens, self._roles = tokens, roles
        self._settled: Postings | None = None
        self._recent: Postings | None = None
        self._changed: set[int] = set()

    def update(self, tokens: Ints, roles: NDArray[np.uint8], rows: Rows) -> None:
        self._tokens, self._roles, self._recent = tokens, roles, None
        self._changed.update(rows.tolist())
        if len(self._changed) > MOST_RECENT_ROWS:
            self._settled, self._changed = None, set()

    def scores(self, keywords: Ints, weights: Floats, size: int) -> NDArray[Any]:
        """BM25 of the first `size` rows, each keyword counting by its weight; 0 for no match."""
        if self._settled is None:
            self._settled = Postings.of(self._tokens, self._roles, np.arange(size))
            self._changed = set()
        if self._recent is None:
            changed = np.array([*self._changed], np.intp)
            self._recent = Postings.of(self._tokens, self._roles, changed)
            self._current = np.ones(size, bool)
            self._current[changed] = False
            self._lengths = np.count_nonzero(self._roles[:size], axis=1)

        tokens, inverse = np.unique(keywords, return_inverse=True)
        settled, recent = self._settled.matches(tokens), self._recent.matches(tokens)
        current = self._current[settled[1]]
        terms, rows, frequencies = (
            np.concatenate([old[current], new]) for old, new in zip(settled, recent, strict=True)
        )
        articles = max(int(np.count_nonzero(self._lengths)), 1)
        length = self._lengths[rows] * articles / max(self._lengths.sum(), 1)
        found = bm25.weight(frequencies, np.bincount(terms)[terms], articles, length)
        return np.bincount(rows, np.bincount(inverse, weights)[terms] * found, size)
