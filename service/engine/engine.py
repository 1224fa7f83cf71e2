"""One worker without HTTP: a model, a store, and the memory that follows it."""

import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from gateformer.wire.article import Article
from gateformer.wire.feed import FeedAccount
from gateformer.wire.jobs import TROUBLES
from gateformer.wire.schemas import ArticlesStored, EventsStored
from model_store.bundle import Bundle
from model_store.events.kinds import Event
from service.catalogue.catalogue import Catalogue
from service.catalogue.served import Kept
from service.catalogue.site import Site
from service.editing.attempt import UNCONDITIONAL, Attempt
from service.engine.desk import Desk
from service.engine.follower import Follower
from service.engine.learner import LEARN_SECONDS, Learner
from service.engine.lookups import Lookups
from service.engine.promotions import Promotions
from service.engine.pruner import Pruner
from service.engine.queue import Queue
from service.engine.served_model import Memory, ServedModel, first_bundle
from service.engine.store_watch import StoreWatch
from service.engine.upkeep import Upkeep
from service.engine.write_signal import WriteSignal
from service.rails import serving
from service.rails.serving import ServedRail
from service.ranking.account import account
from service.ranking.query import Query
from service.recommend.job import Answer, Job
from service.settings import EngineSettings
from service.stores import open_existing_store, open_store
from service.stores.base import JOBS, BeingFilled, Retention, StoreError
from service.stores.events import Events
from service.stores.folder import StateFolder
from service.stores.jobs import JobRecord
from service.telemetry.jobs import job_metrics, retraining_metrics
from service.telemetry.metrics import EVENT_RESULTS, Metrics

Found = TypeVar("Found")
POLL_SECONDS, PROMOTION_SECONDS, PRUNE_SECONDS = 0.2, 0.5, 300
WATCH_SECONDS, RISKS_SECONDS, FILL_WAIT_SECONDS = 1, 60, 60
LEAST_ARTICLES = 10
"""In a batch's budget, a request with less history counts as having this much."""
_CHANCE = random.Random()  # asking the system would let another thread in
log = logging.getLogger("gateformer")


class Engine:
    def __init__(
        self,
        settings: EngineSettings,
        shared: Path | None = None,
        clock: Callable[[], float] = time.time,
        workers: int = 1,
        *,
        guest: bool = False,
    ) -> None:
        """`shared` is a folder that all `workers` of this instance are given. A `guest` uses a
        service's store, and never makes, upgrades, seeds or refills it."""
        self.clock, self.metrics, self.upkeep = clock, Metrics(), Upkeep()
        self.jobs = [JobRecord().status(name, clock()) for name in settings.jobs]
        self.metrics.read_at_scrape = lambda: [
            *retraining_metrics(settings.model, settings.retrain_hours),
            *job_metrics(self.jobs),
        ]
        self._settings, self._shared = settings, shared
        self._common = shared if workers > 1 else None
        self._signal = WriteSignal(shared / "writes" if shared else None)
        bundle = first_bundle(settings.model, self._common)
        with ExitStack() as opened:
            opening = open_existing_store if guest else open_store
            self.store = opening(settings.state, settings.redis, settings.namespace)
            opened.callback(self.store.close)
            self.events, folder = Events(self.store), StateFolder(settings.state)
            self._watch = StoreWatch(self.store, None if guest else folder, self.metrics)
            self.queue = Queue(self._answer, 0, self.metrics.queue_depth.set)
            opened.callback(self.queue.close)
            with self._loading_turn():
                model = self._open(bundle)
            self._memory = memory = Memory(model, Site(Catalogue(model.runtime)))
            self.learner = Learner(self.store, memory, self.metrics, clock)
            self.follower = Follower(
                self._watch, memory, self.queue, self._signal, self.metrics, clock, self.learner
            )
            opened.callback(self.follower.close)
            opened.callback(self.upkeep.stop)
            self.lookups = Lookups(self.store, self.events, memory, self.follower)
            self.promotions = Promotions(settings.model, bundle, self._switch, self.metrics)
            with self._loading_turn():
                self._load(seed=not (guest or settings.no_seed))
            self._pruner = Pruner(self.store, self.events, folder, self.metrics, clock())
            if not guest:
                self._pruner.begin()
            self._announce(model, 1)
            self._opened = opened.pop_all()

    @property
    def model(self) -> ServedModel:
        return self._memory.model

    @property
    def bundle(self) -> Bundle:
        return self.model.bundle

    @property
    def device(self) -> str:
        return self._settings.device

    @property
    def version(self) -> str:
        return self.bundle.manifest.version

    @property
    def degraded(self) -> list[str]:
        faults = {
            "stale_catalogue": self.follower.stale,
            "stale_model": self.promotions.refused,
            "read_only_store": self._watch.read_only,
            "starting_weights": self._memory.site.learned.fell_back,
        }
        return [reason for reason, holds in faults.items() if holds]

    @property
    def troubles(self) -> list[str]:
        """What an operator must see to: the fallbacks, and what does not yet show in an answer."""
        faults = {"store_full": self._watch.full, "retention_held": self._pruner.held}
        faults["broken_reporting"] = bool(self._memory.site.learned.broken_rails)
        faults |= {f"job_{job.state}": job.state in TROUBLES for job in self.jobs}
        return self.degraded + [reason for reason, holds in faults.items() if holds]

    @property
    def rails(self) -> dict[str, ServedRail]:
        return self._memory.rails

    @property
    def edition(self) -> int:
        return self._memory.edition

    @property
    def kept(self) -> Kept:
        return self._memory.site.kept

    def run_upkeep(self, retention: Retention) -> None:
        """Follow other instances and promotions, and prune, in the background, until closed."""
        self._watch.check_writable()
        self._watch.check_risks()
        self._adopt_encoder()
        self.upkeep.repeat(POLL_SECONDS, self.follower.poll)
        self.upkeep.repeat(PROMOTION_SECONDS, self.promotions.follow, heavy=True)
        study = partial(self.learner.study, LEARN_SECONDS)
        self.upkeep.repeat(LEARN_SECONDS, study, woken=self.learner.woken)
        self.upkeep.repeat(PRUNE_SECONDS, partial(self.prune, retention))
        self.upkeep.repeat(RISKS_SECONDS, self._watch.check_risks)
        self.upkeep.repeat(WATCH_SECONDS, self._watch.check_writable)
        self.upkeep.repeat(WATCH_SECONDS, self.store.scrub, heavy=True)
        if self._settings.jobs:
            self.read_jobs()
            self.upkeep.repeat(WATCH_SECONDS, self.read_jobs)

    def read_jobs(self) -> None:
        """Into memory, so that a store that hangs holds up no probe and no scrape."""
        bodies, now = self.store.documents(JOBS, names := self._settings.jobs), self.clock()
        self.jobs = [JobRecord.load(bodies.get(name)).status(name, now) for name in names]

    def close(self) -> None:
        self._opened.close()

    def job(self, query: Query, request_id: str, *, trusted: bool, explain: bool = False) -> Job:
        """With all that it needs from the store, however long that takes."""
        if self.follower.behind:
            self.follower.poll()
        return self.lookups.completed(
            self.bare_job(query, request_id, trusted=trusted, explain=explain)
        )

    def bare_job(
        self, query: Query, request_id: str, *, trusted: bool, explain: bool = False
    ) -> Job:
        clock = query.as_of.timestamp() if query.as_of else self.clock()
        query, request_id, pins, when = serving.resolve(self.rails, query, request_id)
        return Job(
            query, request_id, clock, trusted, explain, pins=pins, when=when, degraded=self.degraded
        )

    def submit(self, job: Job) -> Future[Answer]:
        config, job.queued_at = self.bundle.config, time.perf_counter()
        articles = min(len(job.clicks) + len(job.query.history), config.history)
        return self.queue.submit(job, max(articles, LEAST_ARTICLES) * config.keywords)

    def related(self, article_id: str, job: Job) -> Future[Answer | None]:
        return self.queue.call(
            lambda: self.model.recommender.related(self._memory.site, article_id, job)
        )

    def inspect(self, look: Callable[[Catalogue], Found]) -> Future[Found]:
        return self.queue.call(lambda: look(self._memory.site.catalogue))

    def recommend(self, query: Query, *, explain: bool = False) -> Answer:
        """`job` and `submit` in one blocking call, for a caller who holds the store itself."""
        return self.submit(
            self.job(query, new_request_id(), trusted=True, explain=explain)
        ).result()

    def edit(self, work: Callable[[Desk], Found], attempt: Attempt = UNCONDITIONAL) -> Found:
        with self._writing():
            return work(Desk(self.store, self.model.encodings, self.rails, self.clock, attempt))

    def put_articles(self, articles: Sequence[Article]) -> ArticlesStored:
        return self.edit(lambda desk: desk.articles.put(articles))

    def account(self) -> Future[FeedAccount]:
        return self.queue.call(lambda: account(self._memory.site, self.bundle.manifest.weights))

    def freeze_learning(self, frozen: bool) -> None:
        with self._writing():
            self.learner.freeze(frozen)

    def reset_learning(self) -> None:
        with self._writing():
            self.learner.reset()

    def add_first_rails(self) -> None:
        self.edit(Desk.add_first_rails)

    def add_events(self, *calls: Sequence[Event], announced: bool = True) -> list[EventsStored]:
        """In one commit. If it is `announced`, this instance's next answers wait for its counts."""
        with self._writing() if announced and any(calls) else nullcontext():
            stored, results = self.events.add([*chain(*calls)], self.clock())
        self.metrics.note_events(*map(results.count, EVENT_RESULTS))
        for labels, count in serving.by_variant(self.rails, stored).items():
            self.metrics.rail_events.labels(*labels).inc(count)
        rest = iter(results)
        return [
            EventsStored(stored=n("stored"), duplicates=n("duplicate"), refused=n("refused"))
            for n in ([*islice(rest, len(call))].count for call in calls)
        ]

    def join_readers(self, source: str, target: str) -> None:
        if source != target:
            self.events.join(source, target, self.clock())

    def delete_reader(self, user_id: str) -> None:
        self.store.delete_reader(user_id)

    def prune(self, retention: Retention) -> None:
        with self._writing():
            self._pruner.prune(retention, self.clock())

    def _answer(self, jobs: Sequence[Job]) -> list[Answer]:
        """A job holds nothing of a model's, so the one that is current answers all of it."""
        answers = self.model.recommender.answer(self._memory.site, jobs)
        for job, answer in zip(jobs, answers, strict=True):
            if job.query.rail is not None:
                serving.finish(answer, job.query)
        return answers

    def _open(self, bundle: Bundle) -> ServedModel:
        model = ServedModel(
            bundle, self._settings, self.store, self.queue, self.metrics, self._common
        )
        threadpool_limits(1)
        return model

    def _load(self, seed: bool) -> None:
        """Another instance may be seeding the store just now."""
        deadline = time.monotonic() + FILL_WAIT_SECONDS
        while True:
            try:
                if self._watch.is_new() and seed:
                    self.model.encodings.seed(self.clock())
                return self.follower.load(share=True)
            except BeingFilled:
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_SECONDS)

    def _switch(self, bundle: Bundle) -> bool:
        """False if now is not the time."""
        if self.follower.stale:
            return False
        with suppress(Timeout), self._loading_turn(timeout=0):
            old, new = self.model, self._open(bundle)
            if not any(self.upkeep.stopping.is_set() for _ in self.follower.switch(new)):
                self._announce(old, 0)
                self._announce(new, 1)
                self._adopt_encoder()
                return True
        return False

    def _announce(self, model: ServedModel, serving: int) -> None:
        labels = model.bundle.manifest.version, self._settings.runtime, self._settings.device
        self.metrics.model.labels(*labels).set(serving)
        self.queue.budget = model.runtime.token_budget

    def _adopt_encoder(self) -> None:
        """A store too full for this must not stop a worker that can serve from it."""
        try:
            self.store.adopt_encoder(self.bundle.manifest.article_encoder)
        except StoreError as error:
            log.warning("the vectors of older article encoders were not removed: %s", error)

    def _loading_turn(self, timeout: float = -1) -> AbstractContextManager[Any]:
        """One worker loads at a time: it encodes for all, and the others keep their speed."""
        return FileLock(self._shared / "loading", timeout) if self._shared else nullcontext()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._signal.change()


def new_request_id() -> str:
    """It begins with the time, as `service.stores.batches` would have it."""
    return f"{int(time.time()):08x}{_CHANCE.getrandbits(64):016x}"
