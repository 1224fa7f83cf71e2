"""BM25 over the tokens that the gate reads, for the service's search and the experiments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from model_store.tokens import PADDING, Ints

K1, B = 1.2, 0.75
Array = NDArray[Any]


def frequencies(tokens: Ints, roles: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """How often each token [N, L] stands in its own article."""
    counts = np.zeros(tokens.shape, np.uint8)
    for column, role in zip(tokens.T, roles.T, strict=True):
        counts += (tokens == column[:, None]) & (role != PADDING)[:, None]
    return counts


def weight(frequency: Array, holders: Array, articles: int, length: Array) -> Array:
    """Of a token that `holders` of all `articles` hold, in one `length` times the mean length."""
    rarity = np.log1p((articles - holders + 0.5) / (holders + 0.5))
    return rarity * frequency * (K1 + 1) / (frequency + K1 * (1 - B + B * length))
