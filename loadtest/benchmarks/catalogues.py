"""Growth with the catalogue: request time, recall, memory, start-up and event intake."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx
import numpy as np
import orjson
from numpy.typing import NDArray

from gateformer.wire.article import Article
from loadtest.benchmarks.workload import Workload, interleaved, median_ms
from loadtest.processes import eventually, pinned, started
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

BATCH = 5000
ARTICLES_WITH_EVENTS = 2000
UPLOADS = 11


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


def request_times(
    workload: Workload, source: Workload, size: int, readers: int
) -> dict[str, float]:
    """A whole request but for HTTP, with a 50-article history and live terms."""
    settings = EngineSettings(model=workload.bundle.path, reader_cache=0)
    runtime = OnnxRuntime(workload.bundle)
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

    # The histories are real, so the catalogue also gets those of their articles that it lacks.
    data = workload.corpus.data
    longest = np.argsort(-data.histories.lengths.clip(max=50), kind="stable")[:readers]
    histories = [[data.articles[row] for row in data.histories[i][-50:]] for i in longest]
    read = {article.id: article for history in histories for article in history}
    rows = {article.id: row for row, article in enumerate(data.articles)}
    records = workload.bundle.array(ENCODINGS)
    absent = [article for id_, article in read.items() if id_ not in catalogue.row_of]
    catalogue.put(
        [StoredArticle(a.id, a.to_json(), now, records[rows[a.id]].tobytes()) for a in absent]
    )
    bodies = [
        {
            "history": [a.id for a in history],
            "candidates": [ids[i] for i in rng.integers(size, size=50)],
        }
        for history in histories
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
    sample = bodies[: max(50, 5_000_000 // size)]

    def recall(ranker: str) -> float:
        pages = [{*answer(body, candidates=None, ranker=ranker)} for body in sample]
        with patch.object(sources, "SCORED_WHOLE_UP_TO", catalogue.size):
            exact = [{*answer(body, candidates=None, ranker=ranker)} for body in sample]
        found = [len(page & best) for page, best in zip(pages, exact, strict=True)]
        return round(float(np.mean(found)) / 10, 4)

    return times | {
        "articles": len(catalogue.row_of),
        "ratio": round(times["dense_ms"] / times["50_candidates_ms"], 2),
        "recall_at_10": recall("feed"),
        # A feed's popular articles are found whatever the index does, and would hide its faults.
        "relevance_recall_at_10": recall("relevance"),
    }


def bundle_of(source: Workload, size: int, folder: Path) -> Bundle:
    articles, records = zip(*articles_of(source, size), strict=True)
    return write_bundle(
        folder,
        source.corpus.model,
        source.bundle.tokenizer,
        [article for batch in articles for article in batch],
        np.concatenate(records),
        source.bundle.manifest.weights,
        {},
    )


def workers(
    workload: Workload, bundle: Bundle, state: Path, requests: int = 1000
) -> dict[str, dict[str, float]]:
    """The real command on SQLite: a first start, which seeds the store, and then restarts."""
    figures, titles = {}, [article.title for article in workload.corpus.data.articles[:UPLOADS]]
    for start, count in {"first_start": 1, "restart": 1, "two_workers": 2}.items():
        began, flags = time.perf_counter(), ("--model", bundle.path, "--state", state)
        with (
            started(
                "service", *flags, "--workers", count, core=0 if count == 1 else None
            ) as server,
            httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
            pinned(-1),
        ):
            eventually(lambda: server.log().count('"serving ') == count)  # noqa: B023
            ready, uploads = time.perf_counter() - began, []
            for body in workload.requests()[:requests]:
                asked, anew = {"history": body["history"]}, {"Connection": "close"}
                client.post("/recommend", json=asked, headers=anew).raise_for_status()
            for number, title in enumerate(titles):
                began, new = (
                    time.perf_counter(),
                    {"id": f"new-{number}", "title": f"{start} {title}"},
                )
                client.put("/articles", json={"articles": [new]}).raise_for_status()
                client.post("/recommend", json={"history": [new["id"]]}).raise_for_status()
                uploads.append(time.perf_counter() - began)
            figures[start] = {
                "seconds": round(ready, 1),
                "mib": round(server.mebibytes(shared_once=True)),
                "upload_and_next_feed_ms": median_ms(uploads),
            }
            if start == "restart":
                rate = events_per_second(client, workload.events(100 * requests))
                figures[start]["events_per_second"] = rate
    return figures


def events_per_second(client: httpx.Client, events: Sequence[dict[str, Any]]) -> int:
    """One caller sends batches of 1,000, each event with a random `event_id`."""
    rng = np.random.default_rng()
    named = [event | {"event_id": rng.bytes(16).hex()} for event in events]
    bodies = [orjson.dumps({"events": named[n : n + 1000]}) for n in range(0, len(named), 1000)]
    began = time.perf_counter()
    stored = sum(client.post("/events", content=body).json()["stored"] for body in bodies)
    client.post("/recommend").raise_for_status()  # waits until the worker has counted them all
    return round(stored / (time.perf_counter() - began))
