"""Whether an article tells a story that the reader must not meet again."""

import unicodedata
from collections.abc import Collection
from functools import cached_property, partial

import numpy as np

from model_store.tokens import Floats
from model_store.words import phrase
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Mask, Rows

CHUNK = 1024
SKETCHED_FROM = 200
ROUNDING = 1e-4
TITLE_COMPARED = 120
"""Characters. Two titles that agree so far tell one story."""
TEXT_COMPARED, RUN, SHARED_RUNS = 240, 5, 0.35
"""Of so many characters, this share of the shorter text's runs of five must be in the other."""


class Stories:
    def __init__(
        self, rows: Rows, directions: Floats, similarity: float, titles: Collection[str] = ()
    ) -> None:
        """`titles` are of articles that were given inline, and so have no vector."""
        self.rows, self.directions = rows, directions
        self.titles, self._similarity = titles, similarity

    def __len__(self) -> int:
        return len(self.rows)

    def joined_by(self, rows: Rows, directions: Floats) -> "Stories":
        both = np.append(self.rows, rows), np.vstack([self.directions, directions])
        return Stories(*both, self._similarity, self.titles)

    def split(self, at: int) -> list["Stories"]:
        parts = slice(at), slice(at, None)
        return [Stories(self.rows[part], self.directions[part], self._similarity) for part in parts]

    def repeated_by(self, catalogue: Catalogue, rows: list[int]) -> Mask:
        near = self.nearest(catalogue.directions(rows)).tolist()
        return np.array([*map(partial(is_one_story, catalogue), rows, near)], bool)

    def nearest(self, directions: Floats) -> Rows:
        """For each, the row of the story that is most like it, or -1 if none is close enough."""
        found, highest = np.full(len(directions), -1), np.full(len(directions), self._similarity)
        sketches = _sketches(directions) if len(self) >= SKETCHED_FROM else None
        for start in range(0, len(self), CHUNK):
            these, those = np.arange(len(found)), np.arange(start, min(start + CHUNK, len(self)))
            if sketches is not None:
                near = (
                    sketches @ self._sketches[start : start + CHUNK].T
                    >= highest[:, None] - ROUNDING
                )
                these, those = these[near.any(1)], those[near.any(0)]
            if len(these):
                cosines = directions[these] @ self.directions[those].T
                if (closer := cosines.max(1) >= highest[these]).any():
                    these, cosines = these[closer], cosines[closer]
                    found[these], highest[these] = (
                        self.rows[those[cosines.argmax(1)]],
                        cosines.max(1),
                    )
        return found

    def has_title(self, title: str) -> bool:
        return _compared(title) in self._titles

    @cached_property
    def _sketches(self) -> Floats:
        return _sketches(self.directions)

    @cached_property
    def _titles(self) -> set[str]:
        return set(map(_compared, self.titles))


def is_one_story(catalogue: Catalogue, row: int, near: int) -> bool:
    """Whether two articles whose vectors are close are worded alike too. `near` may be -1.

    A model finds all articles alike in a language that it cannot read.
    """
    if near < 0:
        return False
    articles = catalogue.article(row), catalogue.article(near)
    texts = [f"{each['title']} {each.get('abstract', '')}"[:TEXT_COMPARED] for each in articles]
    if texts[0] == texts[1]:
        return True
    one, other = (
        {text[at : at + RUN] for at in range(max(len(text) - RUN, 0) + 1)}
        for text in map(phrase, texts)
    )
    return len(one & other) >= SHARED_RUNS * min(len(one), len(other))


def _sketches(directions: Floats) -> Floats:
    """A quarter of each vector, and the length of the rest.

    By Cauchy-Schwarz, the inner product of two sketches is at least that of their vectors. So they
    rule out nearly every pair for a quarter of the work, and never a pair that is alike.
    """
    head, rest = np.hsplit(directions, [directions.shape[1] // 4])
    return np.column_stack([head, np.sqrt(np.einsum("nd,nd->n", rest, rest))])


def _compared(title: str) -> str:
    """Cut twice, since one character can stand for eighteen."""
    return phrase(unicodedata.normalize("NFKD", title[:TITLE_COMPARED])[:TITLE_COMPARED])
