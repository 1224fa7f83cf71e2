"""An article's text as tokens: the MFT's document and the gate's row."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gateformer.wire import TEXT_FIELDS
from model_store.config import ModelConfig
from model_store.words import whole_words

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from gateformer.wire.article import Article

PADDING, CONTEXT, SELECTABLE = 0, 1, 2
"""A token's role in the gate: absent, read only as a neighbour, or fit to be a keyword."""
CHARACTERS_PER_TOKEN = 32
"""A field is read no further than this for each token that is wanted. Prose has about five."""
MANY_LANGUAGES = 100_000
"""A vocabulary this large serves many languages, and splits the words of all of them."""
SPLIT, UNKNOWN = 1.75, 0.1
"""A title is read badly from this many tokens a word, or this share of unknown words."""

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Fields = tuple[list[int], ...]


class Span(NamedTuple):
    field: str
    start: int
    end: int


class Piece(NamedTuple):
    """A token of the gate's row, and the whole word that a keyword would show for it."""

    token: int
    field: str
    word: str
    """Empty for punctuation."""
    start: int
    """Of the word in its field."""


@dataclass(frozen=True, slots=True)
class GateInput:
    """The gate's view of N articles, oldest first where they are a history."""

    tokens: Ints
    """[N, L], padded on the right with zeros."""
    roles: NDArray[np.uint8]
    """[N, L]"""
    categories: Ints
    """[N], rows of the skip path."""

    def __getitem__(self, rows: NDArray[np.integer] | list[int] | slice) -> Self:
        return type(self)(self.tokens[rows], self.roles[rows], self.categories[rows])

    def __len__(self) -> int:
        return len(self.tokens)


class ArticleTokenizer:
    def __init__(self, tokenizer: Tokenizer, config: ModelConfig) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a headline is text
        self.tokenizer = tokenizer
        self.config = config
        self._is_wordlike = cache(self._check_wordlike)
        self._common = frozenset(config.common_words or ())

    def fields(self, article: Article) -> Fields:
        """The tokens of the title, the category and the abstract."""
        texts = (getattr(article, field) for field in TEXT_FIELDS)
        return tuple(self.tokenizer.encode(text, add_special_tokens=False).ids for text in texts)

    def first_fields(self, article: Article, room: int) -> Fields:
        """`fields`, up to so many tokens in all."""
        return tuple(ids for _, _, ids, _ in self._read(article, room))

    def readable(self, article: Article, field: str) -> str:
        """As much of a field as the gate's tokens and their words can come from."""
        return getattr(article, field)[: CHARACTERS_PER_TOKEN * self.config.tokens]

    def document(self, fields: Fields) -> tuple[list[int], list[int]]:
        """`[CLS] title [SEP] category [SEP] abstract [SEP]` and each token's field (OLEO eq. 5)."""
        room = self.config.document_tokens - 1 - len(fields)
        tokens, field_of = [self.config.backbone.cls], [0]
        for field, ids in enumerate(fields):
            kept = ids[:room]
            room -= len(kept)
            tokens += [*kept, self.config.backbone.sep]
            field_of += [field] * (len(kept) + 1)
        return tokens, field_of

    def gate_input(self, articles: Sequence[Article]) -> GateInput:
        """Each article's first tokens, and which of them may be keywords."""
        tokens = np.zeros((len(articles), self.config.tokens), np.int32)
        roles = np.full(tokens.shape, PADDING, np.uint8)
        for row, pieces in enumerate(map(self.pieces, articles)):
            tokens[row, : len(pieces)] = [piece.token for piece in pieces]
            roles[row, : len(pieces)] = CONTEXT
            roles[row, self._selectable(pieces)] = SELECTABLE
        categories = [self.config.category_row(article.category) for article in articles]
        return GateInput(tokens, roles, np.array(categories, np.int32))

    def pieces(self, article: Article) -> list[Piece]:
        """The gate's row, with each token's word."""
        pieces: list[Piece] = []
        for field, text, ids, offsets in self._read(article, self.config.tokens):
            for token, (start, end), word in zip(
                ids, offsets, whole_words(text, offsets), strict=True
            ):
                # The text decides: a byte-level vocabulary spells spaces and quotes with letters.
                first, last = word if word and _has_letter(text[start:end]) else (start, start)
                pieces.append(Piece(token, field, text[first:last], first))
        return pieces

    def reads_badly(self, pieces: list[Piece]) -> bool:
        """Whether an article's title seems to be in a language that the backbone does not know."""
        backbone = self.config.backbone
        title = [p for p in pieces if p.field == "title" and any(map(str.isalpha, p.word))]
        if not (words := len({piece.start for piece in title})):
            return False
        unknown = sum(piece.token == backbone.unknown for piece in title)
        split = backbone.vocabulary < MANY_LANGUAGES and len(title) >= SPLIT * words
        return split or unknown >= UNKNOWN * words

    def spans(self, article: Article) -> list[Span]:
        """Where each token of the gate's row stands in the article's text."""
        read = self._read(article, self.config.tokens)
        return [Span(field, *span) for field, _, _, offsets in read for span in offsets]

    def _read(
        self, article: Article, room: int
    ) -> Iterator[tuple[str, str, list[int], list[tuple[int, int]]]]:
        """Each field's name, text, tokens and their places, until there is no room for more."""
        characters = CHARACTERS_PER_TOKEN * room
        for field in TEXT_FIELDS:
            text = getattr(article, field)[: characters if room else 0]
            encoding = self.tokenizer.encode(text, add_special_tokens=False)
            ids = encoding.ids[:room]
            yield field, text, ids, encoding.offsets[:room]
            room -= len(ids)

    def _selectable(self, pieces: list[Piece]) -> list[int]:
        """No repeat, punctuation or unknown. A common word only if the text has no other."""
        usable = {n: piece for n, piece in enumerate(pieces) if self._is_wordlike(piece.token)}
        if self.config.common_words is not None:
            usable = {n: piece for n, piece in usable.items() if piece.word}
            rare = {n: p for n, p in usable.items() if p.word.casefold() not in self._common}
            if any(piece.field != "category" for piece in rare.values()):
                usable = rare
        first_place = {piece.token: n for n, piece in reversed(usable.items())}
        return [*first_place.values()]

    def _check_wordlike(self, token: int) -> bool:
        special = self.config.backbone
        if token in (special.unknown, special.cls, special.sep, special.mask):
            return False
        return _has_letter(self.tokenizer.id_to_token(token) or "")


def _has_letter(text: str) -> bool:
    """Or a digit."""
    return text.isalpha() or any(unicodedata.category(character)[0] in "LN" for character in text)


def encoding_type(config: ModelConfig) -> np.dtype[np.void]:
    """All that is computed once for an article. Bundles and stores hold these bytes."""
    row = (config.tokens,)
    return np.dtype(
        [("vector", "<f4", (config.width,)), ("tokens", "<i4", row), ("roles", "u1", row)]
    )


def encodings(config: ModelConfig, vectors: Floats, gate_input: GateInput) -> NDArray[np.void]:
    records = np.empty(len(vectors), encoding_type(config))
    records["vector"], records["tokens"] = vectors, gate_input.tokens
    records["roles"] = gate_input.roles
    return records
