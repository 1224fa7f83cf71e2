"""Histories padded to a few fixed shapes, so that each shape is prepared only once."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from model_store.config import ModelConfig
from model_store.tokens import SELECTABLE, GateInput, Ints

BATCH_SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64)
HISTORY_LENGTHS = (8, 16, 32)
"""The model's own limit is the last length."""


class Shape(NamedTuple):
    readers: int
    articles: int


class Buckets:
    def __init__(self, history: int, sizes: Sequence[int] = BATCH_SIZES) -> None:
        self.sizes = sorted(sizes)
        self.lengths = [length for length in HISTORY_LENGTHS if length < history] + [history]

    def shapes(self) -> list[Shape]:
        """Largest first, so that the others fit in the memory that it leaves."""
        shapes = [Shape(size, length) for size in self.sizes for length in self.lengths]
        return sorted(shapes, key=math.prod, reverse=True)

    def plan(self, lengths: Sequence[int]) -> Iterator[tuple[Shape, list[int]]]:
        """Each batch's shape and its members. Histories of like length go together."""
        order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
        for start in range(0, len(order), self.sizes[-1]):
            members = order[start : start + self.sizes[-1]]
            size = self.sizes[bisect_left(self.sizes, len(members))]
            yield Shape(size, self.lengths[bisect_left(self.lengths, lengths[members[0]])]), members


class Batch(NamedTuple):
    """The fields of `Histories` as views of one buffer, which a single copy moves."""

    buffer: Ints
    tokens: Ints
    roles: Ints
    categories: Ints
    lengths: Ints

    @classmethod
    def over(cls, buffer: Ints, shape: Shape, config: ModelConfig) -> Self:
        return cls(buffer, *views(buffer, shape, config))

    @classmethod
    def blank(cls, shape: Shape, config: ModelConfig) -> Self:
        return cls.over(np.zeros(buffer_size(shape, config), np.int32), shape, config)

    def fill(self, histories: Sequence[GateInput]) -> Self:
        self.buffer.fill(0)
        for reader, history in enumerate(histories):
            length = self.lengths[reader] = len(history)
            self.tokens[reader, :length] = history.tokens
            self.roles[reader, :length] = history.roles
            self.categories[reader, :length] = history.categories
        if len(histories) < len(self.lengths):
            # A spare row gets one keyword, because attention over nothing can give NaN.
            self.lengths[len(histories) :] = 1
            self.roles[len(histories) :, 0, 0] = SELECTABLE
        return self


def buffer_size(shape: Shape, config: ModelConfig) -> int:
    return sum(map(_room, _field_shapes(shape, config)))


def views(buffer: Any, shape: Shape, config: ModelConfig) -> list[Any]:
    """Tokens, roles, categories and lengths within a flat array or tensor."""
    fields, start = [], 0
    for field in _field_shapes(shape, config):
        fields.append(buffer[start : start + math.prod(field)].reshape(field))
        start += _room(field)
    return fields


def _field_shapes(shape: Shape, config: ModelConfig) -> list[tuple[int, ...]]:
    return [(*shape, config.tokens), (*shape, config.tokens), tuple(shape), (shape.readers,)]


def _room(field: tuple[int, ...]) -> int:
    """A multiple of 16 bytes: Triton compiles a kernel again for each pattern of alignment."""
    return -(-math.prod(field) // 4) * 4
