"""One worker without HTTP: a model, a store, and the memory that follows it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from cachetools import TTLCache
from filelock import FileLock
from threadpoolctl import threadpool_limits

from model_store.article import Article
from model_store.bundle import Bundle
from model_store.live import TREND_WINDOW
from service.catalogue import Catalogue
from service.encodings import Encodings
from service.follower import POLL_SECONDS, Follower, WriteSignal
from service.metrics import Metrics
from service.query import Pins, Query
from service.queue import Queue
from service.recommender import Answer, Job, Recommender
from service.runtimes import load_runtime
from service.settings import EngineSettings
from service.stores import open_store
from service.stores.base import BUCKET, Event, Retention, StoreError
from service.trends import Trends

Found = TypeVar("Found")
PRUNE_SECONDS = 300
log = logging.getLogger("gateformer")


class Engine:
    def __init__(
        self,
        settings: EngineSettings,
        shared: Path | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`shared` is a folder that all workers of this instance are given."""
        self.bundle, self.clock = Bundle.open(settings.model).verify(), clock
        self.store, self.metrics = open_store(settings.state, settings.redis), Metrics()
        runtime = load_runtime(self.bundle, settings.runtime, settings.device)
        threadpool_limits(1)
        self.metrics.model.labels(self.version, settings.runtime, settings.device).set(1)
        self._recommender = Recommender(runtime, self.metrics, settings)
        self._queue = Queue(self._recommender.answer, runtime.token_budget)
        self._encodings = Encodings(runtime, self.store, self.metrics)
        self._signal = WriteSignal(shared / "writes" if shared else None)
        self.follower = Follower(
            self.store,
            runtime,
            self._encodings,
            self._recommender,
            self._queue,
            self._signal,
            self.metrics,
        )
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._past_turn = threading.Lock()
        self._past: TTLCache[tuple[float, object], Trends] = TTLCache(4, 60)

        self._queue.call(runtime.warm_up).result()
        with FileLock(shared / "start") if shared else nullcontext():  # one worker encodes for all
            if not settings.no_seed:
                self._encodings.seed(clock())
            self.follower.load()

    @property
    def version(self) -> str:
        return self.bundle.manifest.version

    @property
    def degraded(self) -> list[str]:
        return [] if self.follower.connected else ["stale_catalogue"]

    def run_upkeep(self, retention: Retention) -> None:
        """Follow other instances and prune the store, in the background, until closed."""
        self._repeat(POLL_SECONDS, self.follower.poll)
        self._repeat(PRUNE_SECONDS, lambda: self.prune(retention))

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._queue.close()
        self.store.close()

    def needs_store(self, query: Query) -> bool:
        """Whether the query needs `job`, which blocks, and not just `job_from_memory`."""
        return query.user_id is not None or self._replays(query) or self.follower.behind

    def job(self, query: Query, request_id: str, *, explain: bool = False) -> Job:
        """Fetch what the query needs from the store, so that the inference thread need not."""
        if self.follower.behind:
            self.follower.catch_up()
        job = self.job_from_memory(query, request_id, explain=explain)
        as_of = job.clock if query.as_of else None
        if (user_id := query.user_id) is not None:
            clicks = self._fetch(
                job, "no_stored_history", lambda: self.store.history(user_id, as_of)
            )
            job.clicks = [click.article_id for click in clicks or ()]
        if self._replays(query):
            past = self._fetch(job, "no_trends", lambda: self._trends_before(job.clock))
            job.past_trends = past or Trends()
        return job

    def job_from_memory(self, query: Query, request_id: str, *, explain: bool = False) -> Job:
        clock = query.as_of.timestamp() if query.as_of else self.clock()
        return Job(query, request_id, clock, explain, degraded=self.degraded)

    def submit(self, job: Job) -> Future[Answer]:
        config, job.queued_at = self.bundle.config, time.perf_counter()
        articles = min(len(job.clicks) + len(job.query.history), config.history)
        return self._queue.submit(job, articles * config.keywords)

    def related(self, article_id: str, job: Job) -> Future[Answer | None]:
        return self._queue.call(lambda: self._recommender.related(article_id, job))

    def inspect(self, look: Callable[[Catalogue], Found]) -> Future[Found]:
        return self._queue.call(lambda: look(self._recommender.catalogue))

    def recommend(self, query: Query, *, explain: bool = False) -> Answer:
        """`job` and `submit` in one blocking call."""
        return self.submit(self.job(query, new_request_id(), explain=explain)).result()

    def article(self, article_id: str) -> Article | None:
        found = self.store.articles([article_id], self._encodings.encoder)
        return Article.model_validate_json(found[0].body) if found else None

    def put_articles(self, articles: Sequence[Article]) -> int:
        """Returns how many had to be encoded."""
        with self._writing():
            return self._encodings.upload(articles, self.clock()) if articles else 0

    def delete_article(self, article_id: str) -> bool:
        with self._writing():
            return self.store.delete_article(article_id, self.clock())

    def put_pins(self, pins: Pins) -> None:
        with self._writing():
            self.store.put_pins(pins.model_dump_json().encode(), self.clock())

    def add_events(self, events: Sequence[Event]) -> int:
        """Returns how many were not repeats."""
        with self._writing():
            stored = self.store.add_events(events, self.clock())
        self.metrics.events.labels("stored").inc(stored)
        self.metrics.events.labels("duplicate").inc(len(events) - stored)
        return stored

    def prune(self, retention: Retention) -> None:
        with self._writing():
            self.store.prune(retention, self.clock())

    def _replays(self, query: Query) -> bool:
        return query.as_of is not None and query.as_of.timestamp() < self._recommender.trends.latest

    def _trends_before(self, clock: float) -> Trends:
        """From the buckets that had ended by then, so that a replay never sees its future."""
        last = clock // BUCKET * BUCKET - BUCKET
        with self._past_turn:
            key = last, self.store.head()
            if key not in self._past:
                self._past[key] = Trends(self.store.counts(last - TREND_WINDOW, last), last)
            return self._past[key]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._signal.change()

    def _fetch(self, job: Job, fallback: str, read: Callable[[], Found]) -> Found | None:
        """A reader does not wait for a store that is known to be down."""
        if self.follower.connected:
            with suppress(StoreError):
                return read()
        job.degraded.append(fallback)
        return None

    def _repeat(self, seconds: float, work: Callable[[], None]) -> None:
        def loop() -> None:
            while not self._stopping.wait(seconds):
                try:
                    work()
                except StoreError as error:
                    log.warning("upkeep is put off: %s", error)
                except Exception:
                    log.exception("upkeep failed")

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()


def new_request_id() -> str:
    return os.urandom(12).hex()
