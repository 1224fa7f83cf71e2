"""What the two GPU backends share: histories in, fixed-shape batches, vectors out."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateformer.errors import InputError
from model_store.config import ModelConfig
from model_store.tokens import Floats, GateInput, Ints
from service.runtimes.base import EncodedReader, Keywords, Split
from service.runtimes.cuda.batches import Buckets, Shape
from service.runtimes.index import Index


class Terms(NamedTuple):
    """What a `Split` is made of: the rest of `Pooled`, and which of its T places are keywords."""

    weights: Floats
    features: Floats
    gain: Floats
    real: NDArray[np.bool_]


class Outputs(NamedTuple):
    """One batch's results, on the host and in memory that no later batch overwrites."""

    vectors: Floats
    """[B, d]"""
    places: Ints
    """[B, N, K]"""
    beta: Floats
    """[B, N, K], zero where nothing was kept."""
    terms: Terms | None


class Backend(ABC):
    """A model on a device. It needs no bundle, so it also runs on weights made on the spot."""

    def __init__(self, config: ModelConfig, sizes: Sequence[int]) -> None:
        self.config = config
        self.buckets = Buckets(config.history, sizes)
        self.token_budget = max(sizes) * config.history * config.keywords

    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        """As `Runtime.read`, for any number of histories."""
        results: dict[int, EncodedReader] = {}
        for shape, members in self.buckets.plan([len(history) for history in histories]):
            began = time.perf_counter()
            outputs = self.run(shape, [histories[member] for member in members], split)
            # The host waits only once, so the gate's time cannot be told from the transformer's.
            seconds = {"transformer": (time.perf_counter() - began) / len(members)}
            results.update(zip(members, _unpack(outputs, len(members), seconds), strict=True))
        return [results[reader] for reader in range(len(histories))]

    @abstractmethod
    def run(self, shape: Shape, histories: Sequence[GateInput], split: bool) -> Outputs:
        """The gate and the transformer over histories that fit this shape."""

    @abstractmethod
    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        """As `Runtime.run_mft`. Any thread may call it at any time."""

    @abstractmethod
    def new_index(self) -> Index: ...


def _unpack(outputs: Outputs, count: int, seconds: dict[str, float]) -> Iterator[EncodedReader]:
    kept = outputs.beta[:count] > 0
    articles = kept.nonzero()[1].astype(np.int32)
    places, beta = outputs.places[:count][kept], outputs.beta[:count][kept]
    start = 0
    for reader, end in enumerate(kept.sum((1, 2)).cumsum().tolist()):
        keywords, parts = Keywords(articles[start:end], places[start:end], beta[start:end]), None
        if outputs.terms:
            weights, features, gain, real = (term[reader] for term in outputs.terms)
            parts = Split.of(weights[real], features[real], gain)
        # A copy, so that a cached vector does not keep its whole batch alive.
        yield EncodedReader(outputs.vectors[reader].copy(), keywords, parts, seconds)
        start = end


@contextmanager
def starting(what: str, advice: str) -> Iterator[None]:
    """Drivers, compilers and providers fail in many types and many lines. Make it one of each."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400] or type(error).__name__
        raise InputError(f"--device cuda: {what} failed to start ({reason}); {advice}") from error
