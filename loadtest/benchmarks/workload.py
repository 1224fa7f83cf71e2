"""What the benchmarks run on: a bundle, and a split's articles, histories and slates."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from model_store.bundle import Bundle
from model_store.tokens import SELECTABLE, GateInput, encodings
from model_store.writer import write_bundle
from training.corpus import Corpus, encoded_corpus
from training.data.dataset import Dataset


@dataclass(frozen=True)
class Workload:
    corpus: Corpus
    bundle: Bundle
    """The model under test. It holds the split's articles, newest first over the last two days."""

    @classmethod
    def prepare(cls, source: Bundle, data: Dataset, folder: Path) -> Self:
        corpus = encoded_corpus(source, data)
        records = encodings(source.config, corpus.vectors.numpy(), corpus.gate_input)
        now, step = datetime.now(UTC), timedelta(days=2) / len(data.articles)
        dated = [
            article.model_copy(update={"published_at": now - n * step})
            for n, article in enumerate(data.articles)
        ]
        parts = corpus.model, source.tokenizer, dated, records, source.manifest.weights
        return cls(corpus, write_bundle(folder, *parts, {}))

    @cached_property
    def ids(self) -> list[str]:
        return [article.id for article in self.corpus.data.articles]

    def requests(self) -> list[dict[str, Any]]:
        """Each impression as a body for `/recommend`, in a fixed random order."""
        return [*map(self.request, np.random.default_rng(0).permutation(len(self.corpus.data)))]

    def request(self, impression: int) -> dict[str, Any]:
        data = self.corpus.data
        history, slate = data.histories[impression][-1000:], data.slates[impression]
        return {
            "history": [self.ids[row] for row in history],
            "candidates": [self.ids[row] for row in slate],
            "k": min(len(slate), 1000),
        }

    def events(self) -> Iterator[dict[str, Any]]:
        """The split's first impressions and clicks, to give the live terms something to do."""
        data = self.corpus.data
        events = (
            {"type": kind, "user_id": f"reader-{row}", "article_id": self.ids[article]}
            for row in range(len(data))
            for article, clicked in zip(data.slates[row], data.labels[row], strict=True)
            for kind in ("impression", "click")[: 1 + clicked]
        )
        return islice(events, 10_000)

    def histories(self) -> list[list[str]]:
        """The last 50 articles of each that has any."""
        return [body["history"][-50:] for body in self.requests() if body["history"]]

    def longest(self, count: int) -> list[Any]:
        """The rows of real histories, as far back as the model reads."""
        histories, most = self.corpus.data.histories, self.bundle.config.history
        longest = np.argsort(-histories.lengths.clip(max=most), kind="stable")[:count]
        return [histories[row][-most:] for row in longest]

    def real_histories(self, count: int) -> list[GateInput]:
        return [self.corpus.gate_input[rows] for rows in self.longest(count)]

    def full_histories(self, count: int, articles: int = 50) -> list[GateInput]:
        """Histories in which every article fills the gate's row, with the split's own words."""
        rows, config, rng = self.corpus.gate_input, self.bundle.config, np.random.default_rng(0)
        shape = min(articles, config.history), config.tokens
        words, roles = rows.tokens[rows.roles == SELECTABLE], np.full(shape, SELECTABLE, np.uint8)
        return [
            GateInput(rng.choice(words, shape), roles, rng.choice(rows.categories, shape[0]))
            for _ in range(count)
        ]
