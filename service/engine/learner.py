"""Learn from the site while it is served, on a thread that no request waits for."""

import logging
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from model_store.events.kinds import summed
from model_store.events.traffic import ARTICLES, LEARNED_FAMILIES
from model_store.feed.boxes import Boxes
from model_store.feed.learning import Learned, Lesson, taught
from service.engine.lessons import take_outcomes
from service.engine.served_model import Memory
from service.stores.base import LEARNED, Commit, Store, StoreError
from service.telemetry.metrics import Metrics

LEARN_SECONDS = 2
"""The longest that an event waits to be learned from."""
EVENT_SECONDS, ENOUGH_CHANGES, ENOUGH_CONTESTS = 30, 200, 20
"""Events that span so long, or come so fast, wake it. So a replay teaches as a live day does."""
MOST_WAITING, MOST_TRIES = 2000, 10
RESET = "reset"
"""The document whose entry in the change log ends the articles' appeal so far."""
log = logging.getLogger("gateformer")


class Learner:
    def __init__(
        self, store: Store, memory: Memory, metrics: Metrics, clock: Callable[[], float]
    ) -> None:
        self._store, self._memory, self._metrics, self._clock = store, memory, metrics, clock
        self.woken = threading.Event()
        self._waiting: deque[dict[str, Any]] = deque(maxlen=MOST_WAITING)
        self._lesson, self._boxes, self._turn = Lesson(), Boxes(), threading.Lock()
        self._woken_at, self._shared_at = -math.inf, time.monotonic()
        self._troubles: set[str] = set()

    def note(self, commit: dict[str, Any]) -> None:
        """An entry of the change log. In a flood the oldest that still wait are passed over."""
        self._waiting.append(commit)
        late = abs(commit["latest"] - self._woken_at) >= EVENT_SECONDS
        if late or len(self._waiting) >= ENOUGH_CHANGES:
            self._woken_at = commit["latest"]
            self.woken.set()

    def study(self, patience: float = 0) -> None:
        """Take in what waits. A small lesson is shared only after `patience` seconds."""
        with self._turn:
            site, lesson = self._memory.site, self._lesson
            self._report(site.learned)
            commits = [self._waiting.popleft() for _ in range(len(self._waiting))]
            for commit in commits:
                lesson.at = max(lesson.at, min(commit["latest"], self._clock()))
                self._race(commit["increments"])
            outcomes = (bucket for commit in commits for bucket in commit.get("outcomes", ()))
            if appeal := summed(take_outcomes(outcomes, site.kept, site.learned, lesson)):
                latest = max(bucket.start for bucket in appeal)
                self._store.commit(Commit({}, increments=appeal, latest=latest), self._clock())
            enough = len(lesson.clicks) + len(lesson.views) >= ENOUGH_CONTESTS
            if lesson and (enough or time.monotonic() - self._shared_at >= patience):
                self._lesson, self._shared_at = Lesson(), time.monotonic()
                start = self._memory.model.bundle.manifest.weights
                self._change(lambda now: now if now.frozen else taught(now, lesson, start))

    def freeze(self, frozen: bool) -> None:
        self._change(lambda now: now.model_copy(update={"frozen": frozen}))

    def reset(self) -> None:
        with self._turn:
            self._waiting.clear()
            self._lesson = Lesson()
            for family in LEARNED_FAMILIES:
                self._store.drop_counters(family)
            self._store.put_document(LEARNED, RESET, b"%f" % self._clock(), self._clock())
            self._change(lambda now: Learned(frozen=now.frozen))

    def _race(self, increments: list[Any]) -> None:
        for _, start, rows in sorted(each for each in increments if each[0] == ARTICLES):
            read: dict[str, dict[str, int]] = defaultdict(dict)
            for article, name, amount in rows:
                read[name][article] = amount
            if read["clicks"] or read["own_clicks"]:
                start = min(start, self._clock())
                self._lesson.box_hits += self._boxes.add(start, read["clicks"], read["own_clicks"])

    def _change(self, change: Callable[[Learned], Learned]) -> None:
        """Another worker may be doing the same, and then this one starts again from its result."""
        for _ in range(MOST_TRIES):
            held = self._store.documents(LEARNED, [""]).get("", b"")
            body = change(Learned.load(held)).model_dump_json().encode()
            if body == held or self._store.put_document(
                LEARNED, "", body, self._clock(), over=held
            ):
                return
        raise StoreError("what the feed has learned keeps changing; try again")

    def _report(self, learned: Learned) -> None:
        broken = set(learned.broken_rails)
        for rail in broken - self._troubles:
            log.warning("the events of the rail %r teach nothing; GET /feed says why", rail)
        self._troubles = broken
        self._metrics.broken_rails.set(len(broken))
