"""Retrieval by vector on a CPU: scan one bit per dimension, then score a shortlist exactly.

A float32 scan is bound by memory, and the signs are 32 times smaller. Unlike a graph or a
clustered index they need no training, change in place, and give an estimate for every article,
so filters and live terms apply before anything is cut.
"""

import math

import faiss
import numpy as np
from numpy.typing import NDArray

from model_store.tokens import Floats
from service.runtimes.index import Index, Rows, best, nth_highest

EXACT_UP_TO = 8000
SHORTLIST = 400
SAMPLED = 7


class SignIndex(Index):
    def __init__(self, origin: Floats) -> None:
        self._origin = origin
        self._vectors = np.empty((0, len(origin)), np.float32)
        self._signs = _signs(self._vectors)
        self._magnitudes = np.zeros(2)
        """The sum of all coordinates' sizes so far, and their count."""

    def update(self, vectors: Floats, rows: Rows) -> None:
        if len(vectors) > len(self._signs):
            self._signs = np.pad(self._signs, [(0, len(vectors) - len(self._signs)), (0, 0)])
        centred = vectors[rows] - self._origin
        self._vectors, self._signs[rows] = vectors, _signs(centred)
        self._magnitudes += (np.abs(centred).sum(dtype=float), centred.size)

    def scores(self, query: Floats, rows: Rows) -> Floats:
        return self._vectors.take(rows, axis=0) @ query

    def search(self, query: Floats, bias: Floats, count: int) -> Rows:
        if len(bias) <= EXACT_UP_TO:
            return best(self._vectors[: len(bias)] @ query + bias, count)
        depth = SHORTLIST + 5 * count + len(bias) // 500
        estimates = self._estimates(query, len(bias))
        estimates += bias
        # A sample places the cut well enough, unless a filter has left too few rows in it.
        sample = estimates[::SAMPLED]
        cut = nth_highest(sample, min(depth // SAMPLED, len(sample)))
        shortlist: Rows = np.flatnonzero(estimates > cut)
        if len(shortlist) < 0.75 * depth:
            shortlist = best(estimates, depth)
        return shortlist[best(self.scores(query, shortlist) + bias[shortlist], count)]

    def scan_flops(self, rows: int) -> int:
        """Comparing signs takes no floating-point work; scoring the shortlist does."""
        scored = rows if rows <= EXACT_UP_TO else SHORTLIST + rows // 500
        return 2 * scored * len(self._origin)

    def _estimates(self, query: Floats, rows: int) -> Floats:
        """Each row's inner product with the query, up to a constant.

        The query is rounded to ±σ ± σ/2, two planes of signs. For bell-shaped coordinates, signs
        keep 2/π of an inner product.
        """
        spread = math.sqrt(query @ query / len(query))
        planes = _signs(np.stack([query, query - np.copysign(spread, query)]))
        distances = np.empty((2, rows), np.int32)
        queries, signs = faiss.swig_ptr(planes), faiss.swig_ptr(self._signs)
        out = faiss.swig_ptr(distances)
        faiss.hammings(queries, signs, 2, rows, planes.shape[1], out)  # type: ignore[attr-defined]
        unit = -math.pi / 2 * spread * self._magnitudes[0] / self._magnitudes[1]
        distances[1] += distances[0]
        distances[1] += distances[0]
        return np.multiply(distances[1], np.float32(unit), dtype=np.float32)


def _signs(vectors: Floats) -> NDArray[np.uint8]:
    """Padded to whole 64-bit words, which FAISS needs."""
    signs = np.zeros((len(vectors), 8 * math.ceil(vectors.shape[1] / 64)), np.uint8)
    signs[:, : math.ceil(vectors.shape[1] / 8)] = np.packbits(vectors > 0, axis=1)
    return signs
