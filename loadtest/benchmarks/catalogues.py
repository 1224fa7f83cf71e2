"""Growth with the catalogue: request time, recall, memory and start-up."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from gateformer.wire.article import Article
from loadtest.benchmarks.workload import Workload
from loadtest.figures import Figures, interleaved
from loadtest.processes import Server, service
from model_store.bundle import ENCODINGS, Bundle
from model_store.events.traffic import ARTICLES
from model_store.writer import write_bundle
from service.catalogue.catalogue import Catalogue
from service.catalogue.site import Site
from service.ranking import sources
from service.ranking.query import Query
from service.recommend.job import Job
from service.recommend.recommender import Recommender
from service.recommend.warm_up import warm_up
from service.runtimes.onnx import OnnxRuntime
from service.settings import EngineSettings
from service.stores.base import StoredArticle
from service.telemetry.metrics import Metrics

BATCH, ARTICLES_WITH_EVENTS, UPLOADS = 5000, 2000, 11


def articles_of(source: Workload, size: int) -> Iterator[tuple[list[Article], NDArray[np.void]]]:
    """Batches of articles and encodings. The source's own come first.

    Each further one copies a real article's text. Its vector is that article's, plus 0.6 of
    another's, plus as much noise, scaled back to the first one's length.
    """
    real, records = list(source.bundle.articles()), source.bundle.array(ENCODINGS)
    rng = np.random.default_rng(0)
    for start in range(0, size, BATCH):
        numbers = np.arange(start, min(start + BATCH, size))
        batch = records[numbers % len(real)]
        made = numbers >= len(real)
        vectors = batch["vector"][made]
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        noise = rng.normal(size=vectors.shape) * lengths / np.sqrt(vectors.shape[1])
        vectors += 0.6 * (records["vector"][rng.integers(len(real), size=len(vectors))] + noise)
        batch["vector"][made] = vectors * lengths / np.linalg.norm(vectors, axis=1, keepdims=True)
        articles = [
            real[n] if n < len(real) else real[n % len(real)].model_copy(update={"id": f"made-{n}"})
            for n in numbers.tolist()
        ]
        yield articles, batch


def request_times(source: Workload, size: int, readers: int) -> Figures:
    """A whole request but for HTTP, with a real history of 50 articles and live terms."""
    settings = EngineSettings(model=source.bundle.path, reader_cache=0)
    runtime = OnnxRuntime(source.bundle)
    recommender = Recommender(runtime, Metrics(), settings)
    site = Site(catalogue := Catalogue(runtime))
    now, rng = time.time(), np.random.default_rng(0)
    for articles, records in articles_of(source, size):
        pairs = zip(articles, records, strict=True)
        catalogue.put([StoredArticle(a.id, a.to_json(), now, r.tobytes()) for a, r in pairs])
    ids = list(catalogue.row_of)
    shown = rng.integers(1, 300, min(ARTICLES_WITH_EVENTS, size))
    clicks = rng.binomial(shown, rng.beta(2, 40, len(shown)))
    columns = {"impressions": shown, "clicks": clicks}
    added = [(id_, name, n) for name in columns for id_, n in zip(ids, columns[name], strict=False)]
    site.traffic.add([(ARTICLES, int(now), added)], now)

    bodies = [
        {"history": [ids[row] for row in rows], "candidates": [ids[row] for row in slate]}
        for rows in source.longest(readers)
        for slate in [rng.integers(size, size=50)]
    ]

    def answer(body: dict[str, Any], **changes: Any) -> list[str]:
        job = Job(Query.model_construct(**body | changes), "", time.time(), trusted=True)
        return [item["id"] for item in recommender.answer(site, [job])[0]["items"]]

    runs = {
        "50_candidates_ms": answer,
        "dense_ms": lambda body: answer(body, candidates=None),
        "hybrid_ms": lambda body: answer(body, candidates=None, recall="hybrid"),
    }
    runtime.warm_up()
    warm_up(runtime)
    times = interleaved(runs, bodies)

    def recall(ranker: str, fewest: int) -> float:
        sample = bodies[: max(fewest, 100_000 * fewest // size)]  # a million take seconds a reader
        pages = [{*answer(body, candidates=None, ranker=ranker)} for body in sample]
        with patch.object(sources, "SCORED_WHOLE_UP_TO", catalogue.size):
            exact = [{*answer(body, candidates=None, ranker=ranker)} for body in sample]
        found = [len(page & best) for page, best in zip(pages, exact, strict=True)]
        return round(float(np.mean(found)) / 10, 4)

    return times | {
        "articles": len(catalogue.row_of),
        "ratio": round(times["dense_ms"] / times["50_candidates_ms"], 2),
        "recall_at_10": recall("feed", 30),
        # A feed's popular articles are found whatever the index does, and would hide its faults.
        "relevance_recall_at_10": recall("relevance", 5),
    }


def bundle_of(source: Workload, size: int, folder: Path) -> Bundle:
    batches, records = zip(*articles_of(source, size), strict=True)
    articles, like = [article for batch in batches for article in batch], source.bundle
    parts = source.corpus.model, like.tokenizer, articles, np.concatenate(records)
    return write_bundle(folder, *parts, like.manifest.weights, {})


def workers(workload: Workload, bundle: Bundle, state: Path, requests: int = 1000) -> Figures:
    """The real command on SQLite: a first start, which seeds the store, and then restarts."""
    figures = {}
    for start, count in {"first_start": 1, "restart": 1, "two_workers": 2}.items():
        began = time.perf_counter()
        with service(bundle.path, state, workers=count) as server:
            figures[start] = {"seconds": round(time.perf_counter() - began, 1)}
            if start != "first_start":
                figures[start] |= _in_use(server, workload, start, requests)
    return figures


def _in_use(server: Server, workload: Workload, name: str, requests: int) -> Figures:
    def upload(number: int) -> None:
        title = f"{name} {time.time()} {workload.corpus.data.articles[number].title}"
        server.call("PUT", "/articles", articles=[{"id": f"new-{number}", "title": title}])
        server.call("POST", "/recommend", history=[f"new-{number}"])

    anew = {"Connection": "close"}  # so that every worker gets some
    for history in workload.histories()[:requests]:
        server.client.post("/recommend", json={"history": history}, headers=anew).raise_for_status()
    times = interleaved({"upload_and_next_feed_ms": upload}, range(UPLOADS))
    shared_once = sum(process.memory_full_info().pss for process in server.processes)
    return {"mib": round(shared_once / 2**20), **times}
