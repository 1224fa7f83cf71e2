"""Tell the names and topics among a text's words, with no grammar of any one language."""

from typing import NamedTuple

import regex
from cachetools import LRUCache

from model_store.tokens import Piece
from model_store.words import phrase
from service.catalogue.catalogue import Catalogue
from service.recommend.likeness import Sample

READ, CHARACTERS, KEPT = 16, 300, 1024
"""So many articles that hold a word show how it is used, each by so much of a field."""
FEWEST_HOLDERS, TOPICAL = 4, 0.6
"""A topic is held by so many articles, and the mean of their cosines has this nearness."""
_CAPITALISED = r"(?:\p{Lu}['’])?\p{Lu}[\p{L}\p{M}\p{N}]+(?:-\p{Lu}[\p{L}\p{M}]+)*"
_RUN = regex.compile(
    rf"(?P<inner>(?<=[\w,] )(?<!['’]s ))?\b(?P<name>{_CAPITALISED}(?: {_CAPITALISED})*)"
)
_MODIFIED = regex.compile(r" (?:\p{Ll}{4}|\d)")
"""What comes before this may be no whole name, as in "Turkish troops" and "Week 9"."""
_WORD = regex.compile(r"\p{L}{4,}")
_CASELESS = regex.compile(r"\p{L}\p{M}*\p{L}")


class Usage(NamedTuple):
    names: set[str]
    """The runs of capitalised words in the middle of sentences."""
    openings: set[str]
    """The first words of longer runs, such as given names."""
    lower_case: set[str]
    is_topic: bool = False
    is_scattered: bool = False
    """Over unrelated articles, as a weekday or the site's own country is."""

    @classmethod
    def of(cls, texts: list[str]) -> "Usage":
        """A text in which most words have a capital, as in some headlines, shows no names."""
        usage = cls(set(), set(), set())
        for text in texts:
            words = _WORD.findall(text)
            usage.lower_case.update(lower := [word for word in words if word.islower()])
            # Title case leaves words such as "with" in lower case, but few of them, and no longer.
            is_plain = len(lower) > len(words) / 3 or any(len(word) > 4 for word in lower)
            for run in _RUN.finditer(text) if is_plain else ():
                if run["inner"] is not None and not _MODIFIED.match(text, run.end()):
                    usage.names.add(run["name"])
                usage.openings.update(run["name"].split()[:-1][:1])
        return usage


class Subjects:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._usages: LRUCache[tuple[int, str], Usage] = LRUCache(KEPT)

    def around(self, piece: Piece, catalogue: Catalogue, own: Usage) -> list[str]:
        """The names that a word is part of, and itself if it is a topic. The longest first."""
        if (key := (piece.token, piece.word)) not in self._usages:
            self._usages[key] = self._usage(piece, catalogue)
        site, word = self._usages[key], phrase(piece.word)
        found = {
            name
            for name in site.names | own.names
            if word in phrase(name) and name.lower() not in site.lower_case | own.lower_case
        }
        if site.is_scattered:
            found = {name for name in found if phrase(name) != word}
        if site.is_topic:
            found.add(piece.word.lower())
        return sorted(found, key=lambda name: (-len(name), name))

    def _usage(self, piece: Piece, catalogue: Catalogue) -> Usage:
        word = phrase(piece.word)
        texts = {
            row: texts_of(catalogue.article(row))
            for row in self._sample.holding(piece.token)[:READ].tolist()
        }
        holders = [row for row, fields in texts.items() if word in phrase(" ".join(fields))]
        usage = Usage.of([text for row in holders for text in texts[row]])
        if len(holders) < FEWEST_HOLDERS:
            return usage
        has_case = piece.word.lower() != piece.word.upper()
        is_plain = (
            piece.word.lower() in usage.lower_case if has_case else _CASELESS.match(piece.word)
        )
        total, count = catalogue.directions(holders).sum(0), len(holders)
        nearness = float(self._sample.nearness((total @ total - count) / (count * (count - 1))))
        return usage._replace(
            is_topic=bool(is_plain) and nearness >= TOPICAL, is_scattered=not nearness
        )


def texts_of(article: dict[str, str]) -> list[str]:
    return [article.get(field, "")[:CHARACTERS] for field in ("title", "abstract")]
