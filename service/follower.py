"""Keep a worker's memory in step with the store's change log."""

import logging
import mmap
import os
import threading
from collections.abc import Callable
from pathlib import Path

from model_store.live import TREND_WINDOW
from service.catalogue import Catalogue
from service.encodings import Encodings
from service.metrics import Metrics
from service.query import Pin, Pins
from service.queue import Queue
from service.recommender import Job, Recommender
from service.runtimes.base import Runtime
from service.stores.base import Change, Position, Store, StoreError, pages
from service.trends import Trends

POLL_SECONDS = 0.2
log = logging.getLogger("gateformer")


class WriteSignal:
    """Eight bytes that the workers of an instance share, and that change with every write.

    They are random, not a count, so two writers need no lock.
    """

    def __init__(self, path: Path | None = None) -> None:
        if path is None:
            self._memory = mmap.mmap(-1, 8)
        else:
            with path.open("a+b") as file:
                file.truncate(8)
                self._memory = mmap.mmap(file.fileno(), 8)

    def change(self) -> None:
        self._memory[:] = os.urandom(8)

    def value(self) -> bytes:
        return self._memory[:]


class Follower:
    """Reads the store on its caller's thread, and changes memory on the inference thread."""

    def __init__(
        self,
        store: Store,
        runtime: Runtime,
        encodings: Encodings,
        recommender: Recommender,
        queue: Queue[Job],
        signal: WriteSignal,
        metrics: Metrics,
    ) -> None:
        self.connected = True
        self._store, self._runtime, self._encodings = store, runtime, encodings
        self._recommender, self._queue = recommender, queue
        self._signal, self._metrics = signal, metrics
        self._position, self._signalled = Position(), signal.value()
        self._turn = threading.Lock()

    @property
    def behind(self) -> bool:
        """Whether this instance has acknowledged a write that this worker can and must read."""
        return self.connected and self._signalled != self._signal.value()

    def catch_up(self) -> None:
        with self._turn:
            if self.behind:
                self._follow()

    def poll(self) -> None:
        """Also picks up the writes of other instances, and a store that has come back."""
        with self._turn:
            self._follow()

    def load(self) -> None:
        """Read the whole store. The old catalogue serves until the new one is complete."""
        activity = self._store.activity(TREND_WINDOW)
        trends, pins = Trends(activity.counts, activity.latest), self._pins()
        expected = self._store.article_count()
        catalogue = self._queue.call(lambda: Catalogue(self._runtime, expected)).result()
        for page in self._store.scan_articles(self._encodings.encoder):
            articles = self._encodings.completed(list({a.id: a for a in page}.values()))
            self._apply(lambda: catalogue.put(articles))  # noqa: B023

        def swap() -> None:
            target = self._recommender
            target.catalogue, target.trends, target.pins = catalogue, trends, pins

        self._apply(swap)
        self._position = activity.position
        self._metrics.catalogue_size.set(len(catalogue.row_of))

    def _follow(self) -> None:
        signalled = self._signal.value()
        try:
            while True:
                head, changes = self._store.changes(self._position)
                if changes is None:
                    log.warning("lost the place in the store's change log; reloading")
                    self._metrics.reloads.inc()
                    self.load()
                    continue
                if changes:
                    self._take(changes)
                if self._position == head:
                    break
        except StoreError as error:
            if self.connected:
                log.warning("serving from memory, as the store cannot be read: %s", error)
            self.connected = False
        else:
            if not self.connected:
                log.info("the store can be read again")
            self.connected, self._signalled = True, signalled

    def _take(self, changes: list[Change]) -> None:
        """Articles and pins are read as they now stand, so taking them twice is harmless."""
        target = self._recommender
        ids = list(dict.fromkeys(id_ for c in changes for id_ in c.payload.get("articles", ())))
        stored = [
            article
            for page in pages(ids)
            for article in self._encodings.completed(
                self._store.articles(page, self._encodings.encoder)
            )
        ]
        pins = self._pins() if any("pins" in change.payload for change in changes) else target.pins

        def change_memory() -> None:
            if ids:
                target.catalogue.remove(ids)
                target.catalogue.put(stored)
                self._metrics.catalogue_size.set(len(target.catalogue.row_of))
            for _, _, payload in changes:
                if "counts" in payload:
                    target.trends.add(payload["counts"], float(payload["latest"]))
            target.pins = pins

        self._apply(change_memory)
        self._position = changes[-1].position

    def _pins(self) -> list[Pin]:
        return Pins.load(self._store.pins()).pins

    def _apply(self, change: Callable[[], None]) -> None:
        self._queue.call(change).result()
