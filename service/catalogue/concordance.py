"""Where each word stands in some texts, so that muting and search need not read them all."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from model_store.words import BEGINS, GOES_ON, parts, spelled, split
from service.catalogue.languages import DICTIONARIES
from service.catalogue.vocabulary import Vocabulary
from service.runtimes.index import Rows

INFLECTED = 5
"""A phrase of more words is found only as it is spelled, which bounds the dictionaries' work."""
AT_ONCE = 32
"""Of a long phrase's words, so many are compared in one step."""


class Concordance:
    """The texts' words lie in one line, and a *place* is a position in it.

    Texts are read by `update`, so a site that never mutes or searches pays nothing.
    """

    def __init__(self) -> None:
        self._unread: set[int] = set()
        self._clear()

    def _clear(self) -> None:
        self._vocabulary = Vocabulary()
        self._places: defaultdict[int, array[int]] = defaultdict(partial(array, "I"))
        self._terms, self._roles = array("i", [0]), bytearray(1)  # by place
        self._starts, self._rows = array("q"), array("q")  # by text; the row -1 once it is removed
        self._text_of: dict[int, int] = {}
        self._languages: Sequence[str] = ()
        self._language_of = bytearray()  # by text

    def add(self, row: int) -> None:
        self._unread.add(row)

    def remove(self, row: int) -> None:
        self._unread.discard(row)
        if (text := self._text_of.pop(row, None)) is not None:
            self._rows[text] = -1

    def update(self, text_of: Callable[[int], str], languages: Sequence[str]) -> None:
        if len(self._rows) > 2 * len(self._text_of):
            self._unread.update(self._text_of)
            self._clear()
        for row in self._unread:
            self.write(row, *parts(spelled(text_of(row))))
        self._unread = set()
        self.choose_among(languages)

    def write(self, row: int, words: list[str], roles: bytes) -> None:
        start, terms = len(self._terms), [*map(self._vocabulary.__getitem__, words)]
        self._text_of[row] = len(self._rows)
        self._rows.append(row)
        self._starts.append(start)
        self._terms.extend([*terms, 0])
        self._roles += roles + bytes(1)
        for place in _unrepeated(terms):
            self._places[terms[place]].append(start + place)

    def choose_among(self, languages: Sequence[str]) -> None:
        """A text is in the first of the languages whose dictionary has most of its words."""
        if languages != self._languages:
            self._languages, self._language_of = languages, bytearray()
        if not (languages and (starts := self._starts[len(self._language_of) :])):
            return
        terms, firsts = np.array(self._terms[starts[0] :]), np.subtract(starts, starts[0])
        votes = [
            np.add.reduceat(np.frombuffer(known, np.uint8)[terms], firsts, dtype=np.int32)
            if language in DICTIONARIES
            else (np.diff(firsts, append=len(terms)) - 2) / 3  # just under a third of its words
            for language, known in zip(
                languages, map(self._vocabulary.known, languages), strict=True
            )
        ]
        self._language_of += np.argmax(votes, axis=0).astype(np.uint8).tobytes()

    def holding(self, words: Sequence[str]) -> tuple[Rows, Rows]:
        """The rows that have these whole words in a row, and how many words come before them."""
        if len(words) > INFLECTED:
            return self._located(self._as_spelled(words))
        readings = [
            {n: self._vocabulary.forms(word, language) for n, word in enumerate(words)}
            for language in self._languages
        ]
        if all(reading == readings[0] for reading in readings):
            return self._located(self._run(readings[0]))
        found = [self._located(self._run(reading), n) for n, reading in enumerate(readings)]
        rows, places = zip(*found, strict=True)
        return np.concatenate(rows), np.concatenate(places)

    def beginning(self, words: Sequence[str]) -> Rows:
        """The rows that have these words, of which the last may go on."""
        last = self._vocabulary.beginning_with(words[-1])
        if len(words) == 1:
            return self._located(self._run({0: last}, whole=False))[0]
        places = self._as_spelled(words[:-1], whole=False)
        return self._located(places[np.isin(self._at(places + len(words) - 1), last)])[0]

    def _as_spelled(self, words: Sequence[str], whole: bool = True) -> Rows:
        spellings = self._vocabulary.spellings
        at = {word: n for n, word in enumerate(words)}
        places = self._run({n: spellings(word) for word, n in at.items()}, whole)
        if len(places):
            first = {word: spellings(word)[0] for word in at}
            wanted = np.array([*map(first.__getitem__, words)])
            first_spelling = np.frombuffer(self._vocabulary.first_spelling, np.int32)
            for some in np.array_split(np.arange(len(words)), len(words) // AT_ONCE + 1):
                met = first_spelling[self._at(places[:, None] + some)]
                places = places[(met == wanted[some]).all(1)]
        return places

    def _run(self, wanted: dict[int, list[int]], whole: bool = True) -> Rows:
        """Where one of each list's terms stands so far ahead, by the `INFLECTED` rarest lists."""
        if not (wanted and all(wanted.values())):
            return np.zeros(0, np.intp)
        listed = self._places.__getitem__
        rarest, *others = sorted(wanted, key=lambda n: sum(map(len, map(listed, wanted[n]))))
        places = np.frombuffer(b"".join(map(listed, wanted[rarest])), np.uint32).astype(np.intp)
        places -= rarest
        for n in others[: INFLECTED - 1]:
            places = places[np.isin(self._at(places + n), wanted[n])]
        roles = np.frombuffer(self._roles, np.uint8)
        places = places[roles.take(places, mode="clip") == BEGINS]
        ends = roles.take(places + max(wanted) + 1, mode="clip") != GOES_ON
        return places[ends] if whole else places

    def _at(self, places: Rows) -> Rows:
        """The terms there. The line begins and ends with none."""
        return np.frombuffer(self._terms, np.int32).take(places, mode="clip")

    def _located(self, places: Rows, language: int | None = None) -> tuple[Rows, Rows]:
        starts = np.frombuffer(self._starts, np.int64)
        texts = starts.searchsorted(places, "right") - 1
        kept = (rows := np.frombuffer(self._rows, np.int64)[texts]) >= 0
        if language is not None:
            kept &= np.frombuffer(self._language_of, np.uint8)[texts] == language
        return rows[kept], (places - starts[texts])[kept]


@lru_cache(256)
def muted_words(phrase: str) -> Sequence[str]:
    """コンピューター is also written without its last stroke, which the texts have as a suffix."""
    words = split(spelled(phrase))
    return words[:-1] if len(words) > 3 and words[-1] == "ー" else words


def searched_words(query: str) -> Iterator[list[str]]:
    """Each word's parts. Single characters stay joined, since ICU so splits a strange name."""
    for stretch in spelled(query).split():
        words, roles = parts(stretch)
        spaced = [len(split(word * 2)) == 1 for word in words]
        breaks = [
            n
            for n in range(len(words))
            if n == 0
            or any(spaced[n - 1 : n + 1])
            or (roles[n] == BEGINS and any(roles[n + 1 : n + 2]))
        ]
        yield from (words[start:end] for start, end in pairwise([*breaks, len(words)]))


def _unrepeated(terms: list[int]) -> Iterable[int]:
    """The places to list. A text that says one thing over and over would slow every search."""
    if len(terms) < 64 or len(terms) < 4 * len(set(terms)):
        return range(len(terms))
    padded = [0] * INFLECTED + terms + [0] * INFLECTED
    around = zip(*(padded[n:] for n in range(2 * INFLECTED + 1)), strict=False)
    first: dict[tuple[int, ...], int] = {}
    return [place for place, words in enumerate(around) if first.setdefault(words, place) == place]
