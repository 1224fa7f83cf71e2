"""Remove what has been kept long enough, unless it only seems so because the clock has jumped."""

import logging
import math
from contextlib import suppress

from model_store.feed.counts import DAY
from service.engine.writer import expire_edits
from service.rails.stored import live_tests
from service.stores.base import Retention, Store, StoreError
from service.stores.events import Events
from service.stores.folder import StateFolder
from service.telemetry.metrics import Metrics

JUMP, HOLD = DAY, 3 * DAY
"""A longer gap between two prunings may be a wrong clock. The hold outlasts a weekend."""
log = logging.getLogger("gateformer")


class Pruner:
    """The times are marks in the store, so that they hold for every worker and past a restart."""

    def __init__(
        self, store: Store, events: Events, folder: StateFolder, metrics: Metrics, now: float
    ) -> None:
        self._store, self._events, self._folder, self._metrics = store, events, folder, metrics
        self._pruned_at = now
        self.held = False

    def begin(self) -> None:
        """Note the time in a store that has none, in case the service stops before it prunes."""
        with suppress(StoreError):
            if "pruned_at" not in self._store.marks():
                self._store.put_marks(pruned_at=self._pruned_at)

    def prune(self, retention: Retention, now: float) -> None:
        if self._holds(retention, now):
            retention = Retention(math.inf, math.inf, math.inf, retention.changes)
        if gone := self._store.prune(retention, now):
            log.info(
                "retention removed %d articles and %d readers", gone["articles"], gone["readers"]
            )
        expire_edits(self._store, now - retention.deletions, now)
        self._events.expire(now - retention.events)
        self._events.drop_ended_tests(lambda: live_tests(self._store))
        self._folder.expire_backups(now - retention.events)

    def _holds(self, retention: Retention, now: float) -> bool:
        marks = self._store.marks()
        gap, until = now - marks.get("pruned_at", self._pruned_at), marks.get("held_until", 0)
        if abs(gap) > JUMP:
            until = now + HOLD if gap > 0 else 0
        held = now < until
        alarming = held and self._store.holds_expired(retention, now - JUMP)
        if alarming and not self.held:
            log.error(
                "retention is held for %.1f days, since the clock has jumped or the service was"
                " stopped for long. If the clock is wrong, set it before then",
                (until - now) / DAY,
            )
        self.held, self._pruned_at = alarming, now
        self._metrics.retention_held.set(alarming)
        self._store.put_marks(pruned_at=now, held_until=until)
        return held
