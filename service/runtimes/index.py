"""The contract of retrieval by vector."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model_store.tokens import Floats

Rows = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


class Index(ABC):
    """Inner products with the catalogue's vectors, wherever a runtime keeps them."""

    @abstractmethod
    def update(self, vectors: Floats, rows: Rows) -> None:
        """These rows of `vectors` [capacity, d] changed. The capacity may have grown."""

    @abstractmethod
    def scores(self, query: Floats, rows: Rows) -> Floats:
        """The exact inner product of the query [d] with each of these rows."""

    @abstractmethod
    def search(self, query: Floats, bias: Floats, count: int, allowed: Mask | None = None) -> Rows:
        """Rows, in any order, among which are the best `count` by inner product plus bias.

        `bias` covers the first rows. A row is not returned if it is not `allowed`, or its bias is
        -inf. At least `count` rows come back unless fewer are left.
        """

    def warm_up(self) -> None:  # noqa: B027  # most have nothing to do
        """Pay now for what the first search of a large catalogue would."""

    @abstractmethod
    def scan_flops(self, rows: int) -> int:
        """The floating-point cost of a `search` over this many rows."""


def best(values: NDArray[Any], count: int) -> Rows:
    """The places of the `count` highest values above -inf, and of any that tie with the last."""
    finite = values[is_finite := values > -np.inf]
    kept = is_finite if count >= len(finite) else values >= nth_highest(finite, count)
    return kept.nonzero()[0]


def top(keys: list[NDArray[Any]], count: int) -> Rows:
    """The places of the highest `count` by the first key, with ties left to the next keys."""
    cut = nth_highest(keys[0], count)
    above, tied = np.flatnonzero(keys[0] > cut), np.flatnonzero(keys[0] == cut)
    if len(keys) > 1 and len(above) + len(tied) > count:
        tied = tied[top([key[tied] for key in keys[1:]], count - len(above))]
    return np.concatenate([above, tied])[:count]


def nth_highest(values: NDArray[Any], n: int) -> Any:
    """By a sort, which unlike NumPy's partition stays quick among many ties."""
    return np.sort(values)[-n]
