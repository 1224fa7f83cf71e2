"""Keep a worker's memory in step with the store's change log."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from gateformer.wire.schemas import Pin, Pins
from model_store.feed.counts import BUCKET
from model_store.feed.learning import Learned
from service.catalogue.catalogue import Catalogue
from service.catalogue.site import Site
from service.catalogue.traffic import Traffic
from service.engine.learner import RESET, Learner
from service.engine.queue import Queue
from service.engine.served_model import Memory, ServedModel
from service.engine.store_watch import StoreWatch
from service.engine.write_signal import WriteSignal
from service.rails.serving import served
from service.recommend.job import Job
from service.stores.base import (
    EDITS,
    LEARNED,
    PINS,
    RAILS,
    Change,
    Position,
    StoredArticle,
    StoreError,
)
from service.stores.events import Events
from service.telemetry.metrics import Metrics

log = logging.getLogger("gateformer")


class Follower:
    """Reads the store on a thread of its own, and changes memory on the inference thread."""

    def __init__(
        self,
        watch: StoreWatch,
        memory: Memory,
        queue: Queue[Job],
        signal: WriteSignal,
        metrics: Metrics,
        clock: Callable[[], float],
        learner: Learner,
    ) -> None:
        self._learner = learner
        self._watch, self._memory, self._clock, store = watch, memory, clock, watch.store
        self.outage: str | None = None
        """Why the store could not be read when last tried."""
        self._store, self._queue, self._signal, self._metrics = store, queue, signal, metrics
        self._position, self._signalled = Position(), signal.value()
        self._lost = False  # its place in the log
        self._touched: set[str] | None = None  # articles that changed while another model loaded
        self._edits: dict[str, bytes] = {}  # for a store that loses its data
        self._turn, self._asking = threading.Lock(), threading.Lock()
        self._thread = ThreadPoolExecutor(1, "follower")
        self._round: Future[None] | None = None

    @property
    def stale(self) -> bool:
        return self._lost or self.outage is not None

    @property
    def behind(self) -> bool:
        """Whether this instance has acknowledged a write that this worker can and must read."""
        return self._signalled != self._signal.value() and not self.stale

    def catch_up(self) -> Future[None]:
        """A reading of the log that begins after now. All who ask before it begins share it."""
        with self._asking:
            if self._round is None or self._round.running() or self._round.done():
                self._round = self._thread.submit(self._follow_or_note_outage)
            return self._round

    def poll(self) -> None:
        """Picks up the writes of other instances, and a store that has come back."""
        self.catch_up().result()

    def close(self) -> None:
        self._thread.shutdown()

    def load(self, *, share: bool = False) -> None:
        """Read the whole store. The old catalogue serves until the new one is complete."""
        activity = Events(self._store).activity(self._clock())
        if activity.position.number:
            self._watch.note_data()
        traffic, pins = Traffic(activity.buckets, activity.latest), self._pins()
        rails, learned = served(self._store.documents(RAILS)), self._learned()
        edits = self._store.documents(EDITS)
        catalogue = deque(self._memory.model.catalogues(share=share), 1).pop()
        if self._store.head().number < activity.position.number:
            raise StoreError("the store was emptied while it was being read")

        def swap() -> None:
            self._memory.site = Site(catalogue, traffic, pins, learned, self._memory.site.kept)
            self._memory.rails = rails
            self._memory.edition += 1

        self._apply(swap)
        self._position, self._edits = activity.position, edits
        self._metrics.catalogue_size.set(len(catalogue.row_of))

    def switch(self, model: ServedModel) -> Iterator[None]:
        """Go over to another model between two batches. It yields wherever it may be given up."""
        try:
            with self._turn:
                self._touched, served = set(), self._memory.site
            for catalogue in model.catalogues(share=True):  # noqa: B007  # the last is whole
                yield
            with self._turn:
                self._follow()
                ids, self._touched = list(self._touched), set()
            self._apply(_update(catalogue, ids, model.read_articles(ids)))
            with self._turn:  # readers wait for this turn, so most of the work is done by now
                self._follow()
                ids = list(self._touched)
                if self._memory.site is not served:
                    raise StoreError("the store was reloaded meanwhile")
                self._apply(_update(catalogue, ids, model.read_articles(ids)))

                def swap() -> None:
                    self._memory.model, served.catalogue = model, catalogue
                    self._memory.edition += 1

                self._apply(swap)
        finally:
            with self._turn:
                self._touched = None

    def _follow_or_note_outage(self) -> None:
        with self._turn:
            try:
                self._follow()
            except StoreError as error:
                if not self.outage:
                    log.warning("serving from memory, as the store cannot be read: %s", error)
                self.outage = str(error)
            except Exception:
                self._lost = True
                raise
            else:
                if self.outage:
                    log.info("the store can be read again")
                self.outage = None
            self._metrics.store_up.set(not (self.outage or self._watch.full))

    def _follow(self) -> None:
        """Up to the log's head as it stood at the start, however fast more is written."""
        signalled, goal = self._signal.value(), None
        if self._memory.site.traffic.latest > self._clock() + 2 * BUCKET:
            log.warning("the clock has gone back, so the counts are read again")
            self.load()
        while goal is None or self._position.number < goal:
            head, changes = self._store.changes(self._position)
            if changes is None:
                self._lost, goal = True, None
                self._recover(head)
                continue
            goal = head.number if goal is None else goal
            if changes:
                self._take(changes)
        self._signalled, self._lost = signalled, False

    def _recover(self, head: Position) -> None:
        site = self._memory.site
        if not head.number:
            if self._watch.is_guest:
                raise StoreError("the store has lost its data")
            rails = [rail.stored for rail in self._memory.rails.values()]
            documents: list[Any] = [(RAILS, rail.name, rail) for rail in rails]
            documents += [(PINS, "", Pins(pins=site.pins))]
            documents += [(LEARNED, "", site.learned)] * (site.learned != Learned())
            rows = [(kind, name, body.model_dump_json().encode()) for kind, name, body in documents]
            rows += [(EDITS, *edits) for edits in self._edits.items()]
            if self._memory.model.encodings.refill(site.catalogue, rows):
                log.error("the store lost its data: articles, pins and rails are back, not events")
                self._metrics.refills.inc()
        log.warning("lost the place in the store's change log; reloading")
        self._metrics.reloads.inc()
        self.load()

    def _take(self, changes: list[Change]) -> None:
        """All but counts is read as it now stands, so taking it twice is harmless."""
        self._watch.note_data()
        site, now = self._memory.site, self._clock()
        ids = list(dict.fromkeys(id_ for c in changes for id_ in c.payload.get("articles", ())))
        pins = self._pins() if any(PINS in change.payload for change in changes) else site.pins
        learned = self._learned() if any(LEARNED in c.payload for c in changes) else site.learned
        update = _update(site.catalogue, ids, self._memory.model.read_articles(ids))
        rails = self._memory.rails
        if names := {name for change in changes for name in change.payload.get(RAILS, ())}:
            rails = {name: rail for name, rail in rails.items() if name not in names}
            rails |= served(self._store.documents(RAILS, list(names)))
        if edited := {id_ for change in changes for id_ in change.payload.get(EDITS, ())}:
            others = {id_: body for id_, body in self._edits.items() if id_ not in edited}
            self._edits = others | self._store.documents(EDITS, list(edited))

        # Counts are added together, and a reset ends the appeal of those that came before it.
        resets = [n for n, change in enumerate(changes) if change.payload.get(LEARNED) == [RESET]]
        cut = max(resets, default=0)

        def count(some: list[Change]) -> None:
            commits = [c.payload for c in some if c.payload.get("latest") is not None]
            if commits:
                buckets = [bucket for commit in commits for bucket in commit["increments"]]
                site.traffic.add(*_no_later_than(now, buckets, max(c["latest"] for c in commits)))
            for commit in commits:
                self._learner.note(commit)

        def change_memory() -> None:
            update()
            count(changes[:cut])
            if resets:
                site.traffic.forget_appeal()
            count(changes[cut:])
            site.traffic.trim(site.catalogue)
            is_edited = bool(ids or names or resets or pins is not site.pins)
            site.pins, site.learned, self._memory.rails = pins, learned, rails
            self._memory.edition += is_edited

        self._apply(change_memory)
        self._position = changes[-1].position
        if ids:
            self._metrics.catalogue_size.set(len(site.catalogue.row_of))
        if self._touched is not None:
            self._touched.update(ids)

    def _pins(self) -> list[Pin]:
        return Pins.load(self._store.documents(PINS).get("")).pins

    def _learned(self) -> Learned:
        return Learned.load(self._store.documents(LEARNED, [""]).get(""))

    def _apply(self, change: Callable[[], None]) -> None:
        self._queue.call(change, urgent=True).result()


def _no_later_than(now: float, buckets: list[Any], latest: float) -> tuple[list[Any], float]:
    """What is in the log has happened, even if its writer's clock ran ahead."""
    if latest <= now + BUCKET:
        return buckets, latest
    return [
        (family, min(start, now // BUCKET * BUCKET), rows) for family, start, rows in buckets
    ], now


def _update(catalogue: Catalogue, ids: list[str], found: list[StoredArticle]) -> Callable[[], None]:
    def update() -> None:
        if ids:
            catalogue.remove(ids)
            catalogue.put(found)

    return update
