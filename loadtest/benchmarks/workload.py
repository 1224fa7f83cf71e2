"""What the benchmarks run on: a bundle, and a split's articles, histories and slates."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from gateformer.wire.article import Article
from model_store.bundle import Bundle
from model_store.tokens import SELECTABLE, GateInput, encodings
from model_store.writer import write_bundle
from training.corpus import Corpus
from training.data.dataset import Dataset
from training.stages.frozen import encoded_corpus

Name = TypeVar("Name")


@dataclass(frozen=True)
class Workload:
    corpus: Corpus
    bundle: Bundle
    """The model under test, holding the split's articles, dated over the last two days."""

    @classmethod
    def prepare(cls, source: Bundle, data: Dataset, folder: Path) -> Self:
        corpus = encoded_corpus(source, data)
        records = encodings(source.config, corpus.vectors.numpy(), corpus.gate_input)
        articles, weights = dated(data.articles), source.manifest.weights
        bundle = write_bundle(
            folder, corpus.model, source.tokenizer, articles, records, weights, {}
        )
        return cls(corpus, bundle)

    def requests(self) -> list[dict[str, Any]]:
        """Each impression as a body for `/recommend`, in a fixed random order."""
        return [*map(self.request, np.random.default_rng(0).permutation(len(self.corpus.data)))]

    def request(self, impression: int) -> dict[str, Any]:
        data = self.corpus.data
        history, slate = data.histories[impression][-1000:], data.slates[impression]
        return {
            "history": [data.articles[row].id for row in history.tolist()],
            "candidates": [data.articles[row].id for row in slate.tolist()],
            "k": min(len(slate), 1000),
        }

    def events(self, count: int = 10_000) -> list[dict[str, Any]]:
        """The split's first impressions and clicks, to give the live terms something to do."""
        data, events = self.corpus.data, list[dict[str, Any]]()
        for row in range(len(data)):
            for article, clicked in zip(data.slates[row], data.labels[row], strict=True):
                event = {"user_id": f"reader-{row}", "article_id": data.articles[article].id}
                events += [
                    event | {"type": kind} for kind in ("impression", "click")[: 1 + clicked]
                ]
            if len(events) >= count:
                break
        return events[:count]

    def longest_histories(self, count: int) -> list[GateInput]:
        """Real ones, as far back as the model reads."""
        histories, most = self.corpus.data.histories, self.bundle.config.history
        longest = np.argsort(-histories.lengths.clip(max=most), kind="stable")[:count]
        return [self.corpus.gate_input[histories[row][-most:]] for row in longest]

    def full_histories(self, count: int, articles: int = 50) -> list[GateInput]:
        """Histories in which every article fills the gate's row, with the split's own words."""
        rows, config, rng = self.corpus.gate_input, self.bundle.config, np.random.default_rng(0)
        shape = min(articles, config.history), config.tokens
        words, roles = rows.tokens[rows.roles == SELECTABLE], np.full(shape, SELECTABLE, np.uint8)
        return [
            GateInput(rng.choice(words, shape), roles, rng.choice(rows.categories, shape[0]))
            for _ in range(count)
        ]


def dated(articles: Sequence[Article]) -> list[Article]:
    now, step = datetime.now(UTC), timedelta(days=2) / len(articles)
    return [a.model_copy(update={"published_at": now - n * step}) for n, a in enumerate(articles)]


def interleaved(
    runs: Mapping[Name, Callable[[Any], object]], inputs: Sequence[Any], block: int = 10
) -> dict[Name, float]:
    """Each run's median milliseconds. They take turns, so that a slow spell hits all alike."""
    times: dict[Name, list[float]] = {name: [] for name in runs}
    for run in runs.values():
        run(inputs[0])
    for start in range(0, len(inputs), block):
        for name, run in runs.items():
            for value in inputs[start : start + block]:
                began = time.perf_counter()
                run(value)
                times[name].append(time.perf_counter() - began)
    return {name: median_ms(seconds) for name, seconds in times.items()}


def median_ms(seconds: Iterable[float]) -> float:
    return round(1000 * float(np.median(list(seconds))), 3)
