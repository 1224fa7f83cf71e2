"""An article's text as tokens: the MFT's document and the gate's row."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from gateformer.wire import TEXT_FIELDS
from model_store.config import ModelConfig

if TYPE_CHECKING:
    from gateformer.wire.article import Article

PADDING, CONTEXT, SELECTABLE = 0, 1, 2
"""A token's role in the gate: absent, read only as a neighbour, or fit to be a keyword."""

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Fields = tuple[list[int], ...]


class Span(NamedTuple):
    field: str
    start: int
    end: int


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

    def fields(self, article: Article) -> Fields:
        """The tokens of the title, the category and the abstract."""
        return tuple(encoding.ids for encoding in self._encode(article))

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

    def gate_input(self, articles: Sequence[Article], fields: Sequence[Fields]) -> GateInput:
        """Each article's first tokens. Repeats, punctuation and unknowns are never selectable."""
        limit = self.config.tokens
        tokens = np.zeros((len(articles), limit), np.int32)
        roles = np.full(tokens.shape, PADDING, np.uint8)
        for row, parts in enumerate(fields):
            ids = [token for part in parts for token in part][:limit]
            tokens[row, : len(ids)] = ids
            roles[row, : len(ids)] = [
                SELECTABLE if ids.index(token) == place and self._is_wordlike(token) else CONTEXT
                for place, token in enumerate(ids)
            ]
        categories = [self.config.category_row(article.category) for article in articles]
        return GateInput(tokens, roles, np.array(categories, np.int32))

    def spans(self, article: Article) -> list[Span]:
        """Where each token of the gate's row stands in the article's text."""
        return [
            Span(field, *offsets)
            for field, encoding in zip(TEXT_FIELDS, self._encode(article), strict=True)
            for offsets in encoding.offsets
        ][: self.config.tokens]

    def _encode(self, article: Article) -> list[Encoding]:
        return [
            self.tokenizer.encode(getattr(article, field), add_special_tokens=False)
            for field in TEXT_FIELDS
        ]

    def _check_wordlike(self, token: int) -> bool:
        special = self.config.backbone
        return token not in (special.unknown, special.cls, special.sep, special.mask) and any(
            unicodedata.category(character)[0] in "LN"
            for character in self.tokenizer.id_to_token(token) or ""
        )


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


def pad(rows: Sequence[NDArray[np.integer]]) -> NDArray[np.int64]:
    """Rows of unequal length as one matrix, with zeros on the right."""
    matrix = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix
