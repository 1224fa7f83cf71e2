"""Signs"""

import numpy as np
from model_store.tokens import Floats
from service.retrieval.index import Index, Rows, best


class SignIndex(Index):
    def __init__(self, origin: Floats) -> None:
        self._vectors = np.empty((0, len(origin)), np.float32)

    def update(self, vectors: Floats, rows: Rows) -> None:
        self._vectors = vectors

    def scores(self, query: Floats, rows: Rows) -> Floats:
        return self._vectors[rows] @ query

    def search(self, query: Floats, bias: Floats, count: int) -> Rows:
        return best(self._vectors[: len(bias)] @ query + bias, count)

    def scan_flops(self, rows: int) -> int:
        return 2 * rows * self._vectors.shape[1]
