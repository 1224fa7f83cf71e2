"""Tell the names and topics among a text's words, with no grammar of any one language."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
import regex
from cachetools import LRUCache
from xxhash import xxh3_128_intdigest

from gateformer.wire import TEXT_FIELDS
from gateformer.wire.article import Article
from model_store.tokens import CHARACTERS_PER_TOKEN, SELECTABLE, ArticleTokenizer, GateInput, Piece
from model_store.words import phrase
from service.catalogue.catalogue import Catalogue
from service.recommend.likeness import Sample

READ, CHARACTERS, KEPT = 16, 300, 4096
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


class Text:
    """An article's words. Most pairs are told apart before the slower parts are needed."""

    def __init__(self, fields: dict[str, Any], tokenizer: ArticleTokenizer, row: GateInput) -> None:
        roles, self.tokens = row.roles[0], row.tokens[row.roles == SELECTABLE]
        readable = CHARACTERS_PER_TOKEN * len(roles)
        self.fields: dict[str, Any] = {
            name: fields.get(name, "")[:readable] for name in TEXT_FIELDS
        }
        self.tags = {*fields.get("tags", ())}
        self._tokenizer, self._roles, self._texts = tokenizer, roles, _texts_of(fields)
        self.headline, self.whole = phrase(self._texts[0]), phrase(" ".join(self._texts))
        self.rare_words = {*self.whole.split()}.difference(tokenizer.config.common_words or ())

    @cached_property
    def usage(self) -> Usage:
        return Usage.of(self._texts)

    @cached_property
    def is_legible(self) -> bool:
        return not self._tokenizer.reads_badly(self._pieces)

    @cached_property
    def keywords(self) -> list[tuple[int, Piece, str]]:
        """All that the gate could keep: a token's place, its piece, and its word as a phrase."""
        return [
            (place, piece, phrase(piece.word))
            for place, piece in enumerate(self._pieces)
            if self._roles[place] == SELECTABLE and piece.field != "category"
        ]

    @cached_property
    def _pieces(self) -> list[Piece]:
        return self._tokenizer.pieces(Article.model_construct(**self.fields))


class Texts:
    """Kept by their content, so they outlast changes to the catalogue."""

    def __init__(self, tokenizer: ArticleTokenizer) -> None:
        self._tokenizer = tokenizer
        self._kept: LRUCache[int, Text] = LRUCache(KEPT)

    def of(self, catalogue: Catalogue, item: int | Article) -> Text:
        """`item` is a row, or an article that was given inline."""
        body = catalogue.body(item) if isinstance(item, int) else item.to_json()
        if (text := self._kept.get(key := xxh3_128_intdigest(body))) is None:
            if isinstance(item, int):
                row = catalogue.gate_input(np.array([item]))
            else:
                row = self._tokenizer.gate_input([item])
            text = self._kept[key] = Text(orjson.loads(body), self._tokenizer, row)
        return text


class Subjects:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._usages: LRUCache[tuple[int, str], Usage] = LRUCache(KEPT)

    def shared(self, item: Text, read: Text, catalogue: Catalogue) -> dict[int, str]:
        """By a token's place in the read article: the name or topic that both are about."""
        shared: dict[int, str] = {}
        if item.rare_words.isdisjoint(read.rare_words):
            return shared
        tags = sorted(item.tags & read.tags)
        for place, piece, word in read.keywords:
            if word not in item.whole:
                continue
            tagged = [tag for tag in tags if word in phrase(tag)]
            for subject in [*self._around(piece, word, catalogue, item.usage, read.usage), *tagged]:
                words = phrase(subject)
                in_both = words in item.whole and words in read.whole
                in_a_headline = words in item.headline or words in read.headline
                is_opening = subject in item.usage.openings or subject in read.usage.openings
                if in_both and in_a_headline and not is_opening:
                    shared[place] = subject
                    break
        return shared

    def _around(self, piece: Piece, word: str, catalogue: Catalogue, *own: Usage) -> list[str]:
        """The names that a word is part of, and itself if it is a topic. The longest first."""
        if (key := (piece.token, piece.word)) not in self._usages:
            self._usages[key] = self._usage(piece, catalogue)
        site = self._usages[key]
        found = {
            name
            for name in site.names.union(*(usage.names for usage in own))
            if word in phrase(name)
            and not any(name.lower() in usage.lower_case for usage in (site, *own))
        }
        if site.is_scattered:
            found = {name for name in found if phrase(name) != word}
        if site.is_topic:
            found.add(piece.word.lower())
        return sorted(found, key=lambda name: (-len(name), name))

    def _usage(self, piece: Piece, catalogue: Catalogue) -> Usage:
        word = phrase(piece.word)
        texts = {
            row: _texts_of(catalogue.article(row))
            for row in self._sample.holding(piece.token)[:READ].tolist()
        }
        holders = [row for row, fields in texts.items() if word in phrase(" ".join(fields))]
        usage = Usage.of([text for row in holders for text in texts[row]])
        names = {name for name in usage.names if word in phrase(name)}
        usage = usage._replace(names=names, openings=set())  # it is kept, and these are not asked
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


def _texts_of(article: dict[str, str]) -> list[str]:
    return [article.get(field, "")[:CHARACTERS] for field in ("title", "abstract")]
