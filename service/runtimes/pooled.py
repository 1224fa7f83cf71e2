"""The pooled encoder in NumPy. It is small enough to need no runtime of its own."""

import math
import time
from typing import Any

import numpy as np

from model_store.bundle import Bundle
from model_store.tokens import Floats
from service.runtimes.base import EncodedReader, Split


class PooledReader:
    def __init__(self, bundle: Bundle) -> None:
        self._hidden = bundle.weight("pooled.hidden.weight"), bundle.weight("pooled.hidden.bias")
        self._query = bundle.weight("pooled.query.weight")[0]
        self._head = bundle.weight("pooled.head.weight"), bundle.weight("pooled.head.bias")
        self._length = np.exp(bundle.weight("pooled.head.log_length"))

    def read(self, vectors: Floats, split: bool = False) -> EncodedReader:
        """The history's vectors [N, d], as `PooledEncoder.forward` reads them."""
        began = time.perf_counter()
        logits = np.tanh(vectors @ self._hidden[0].T + self._hidden[1]) @ self._query
        weights = np.exp(logits - logits.max())
        weights /= weights.sum()
        raw = self._head[0] @ (weights @ vectors) + self._head[1]
        gain: Any = self._length / max(math.sqrt(raw @ raw), 1e-12)
        parts = Split.of(weights, vectors, gain) if split else None
        return EncodedReader(gain * raw, None, parts, {"pooled": time.perf_counter() - began})
