"""What a runtime offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from model_store.tokens import SELECTABLE, Fields, Floats, GateInput, Ints
from service.runtimes.index import Index, Mask

if TYPE_CHECKING:
    from model_store.bundle import Bundle


@dataclass(frozen=True, slots=True)
class Keywords:
    """The T tokens that the gate kept: oldest article first, and within one the best first."""

    articles: Ints
    """[T], indices into the history."""
    places: Ints
    """[T], indices into the article's row."""
    beta: Floats
    """[T]"""


@dataclass(frozen=True, slots=True)
class Split:
    """A reader's vector as `Σ shares[t] · Wᵀ + gain · b`, with the head's W and b."""

    shares: Floats
    """[T, F], one row per keyword, or per article under the pooled encoder."""
    gain: float

    @classmethod
    def of(cls, weights: Floats, features: Floats, gain: Floats) -> Self:
        """From one reader's rows of `Pooled`: weights [T], features [T, F] and gain [1]."""
        return cls((gain * weights)[:, None] * features, float(gain[0]))


@dataclass(frozen=True, slots=True)
class EncodedReader:
    """What an encoder made of one history."""

    vector: Floats
    keywords: Keywords | None
    split: Split | None
    seconds: dict[str, float]
    """By stage. A batch's time is shared evenly among its readers."""


class Terms(NamedTuple):
    """What a `Split` is made of: the rest of `Pooled`, and which of its T places are keywords."""

    weights: Floats
    features: Floats
    gain: Floats
    real: Mask


class Outputs(NamedTuple):
    """One batch's results, on the host and in memory that no later batch overwrites."""

    vectors: Floats
    """[B, d]"""
    places: Ints
    """[B, N, K]"""
    beta: Floats
    """[B, N, K], zero where nothing was kept."""
    terms: Terms | None

    def readers(self, count: int, seconds: dict[str, float]) -> Iterator[EncodedReader]:
        kept = self.beta[:count] > 0
        articles = kept.nonzero()[1].astype(np.int32)
        places, beta = self.places[:count][kept], self.beta[:count][kept]
        start = 0
        for reader, end in enumerate(kept.sum((1, 2)).cumsum().tolist()):
            keywords, parts = (
                Keywords(articles[start:end], places[start:end], beta[start:end]),
                None,
            )
            if self.terms:
                weights, features, gain, real = (term[reader] for term in self.terms)
                parts = Split.of(weights[real], features[real], gain)
            # A copy, so that a cached vector does not keep its whole batch alive.
            yield EncodedReader(self.vectors[reader].copy(), keywords, parts, seconds)
            start = end


class Runtime(ABC):
    """`read` and the index are used by one thread; `encode_articles` by any, at the same time."""

    folded: bool
    """Whether the gate's convolution runs as table look-ups."""
    token_budget = 0
    """Keywords that one batch may hold. With 0, readers go one at a time."""
    encoding_budget = 512
    """Tokens in one batch of the MFT."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @abstractmethod
    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        """Run the gate and the transformer. Each history has a selectable token."""

    @abstractmethod
    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        """Documents of one length [B, T] → vectors [B, d], in float32."""

    def warm_up(self) -> None:
        """Pay for compiling and for the largest buffers before the first reader comes."""
        shape = self.bundle.config.history, self.bundle.config.tokens
        roles = np.full(shape, SELECTABLE, np.uint8)
        self.read([GateInput(np.zeros(shape, np.int32), roles, np.zeros(shape[0], np.int32))])

    def new_index(self) -> Index:
        # Imported late, so that `loadtest.gpu` runs without the service's dependencies.
        from service.runtimes.cascade import Cascade

        return Cascade(self.bundle.config.width)

    def encode_articles(self, articles: Sequence[Fields]) -> Floats:
        """Documents of equal length share a batch, so no work goes to padding."""
        documents = [self.bundle.tokenizer.document(fields) for fields in articles]
        by_length = defaultdict(list)
        for row, (tokens, _) in enumerate(documents):
            by_length[len(tokens)].append(row)
        vectors = np.empty((len(documents), self.bundle.config.width), np.float32)
        for length, rows in by_length.items():
            size = max(1, self.encoding_budget // length)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                both = np.array([documents[row] for row in batch], np.int32)
                vectors[batch] = self.run_mft(both[:, 0].copy(), both[:, 1].copy())
        return vectors
