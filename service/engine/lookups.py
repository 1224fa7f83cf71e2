"""Fetch what a job needs from the store before it is queued, so that inference never waits."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from cachetools import TTLCache

from model_store.feed.counts import BUCKET, WINDOW
from service.catalogue.traffic import Traffic
from service.engine.follower import Follower
from service.engine.served_model import Memory
from service.recommend.job import Job
from service.stores.base import Store, StoreError
from service.stores.events import Events, StoredReader

Found = TypeVar("Found")


class Lookups:
    def __init__(self, store: Store, events: Events, memory: Memory, follower: Follower) -> None:
        self._store, self._events, self._memory, self._follower = store, events, memory, follower
        self._past_turn = threading.Lock()
        self._past: TTLCache[tuple[float, object], Traffic] = TTLCache(4, 60)

    def needed(self, job: Job) -> bool:
        return job.query.user_id is not None or self.replays(job)

    def completed(self, job: Job, *, ask_store: bool = True) -> Job:
        """A copy of the job with what could be fetched, and a mark for what could not."""
        job = replace(job, degraded=[*job.degraded])

        def fetch(fallback: str, read: Callable[[], Found]) -> Found | None:
            if ask_store and not self._follower.outage:
                with suppress(StoreError):
                    return read()
            job.degraded.append(fallback)
            return None

        if (user_id := job.query.user_id) is not None:
            as_of = job.clock if job.query.as_of else math.inf
            found = fetch("no_stored_history", lambda: self._events.reader(user_id, as_of))
            job.clicks, job.shown, job.dismissed = found or StoredReader()
        if self.replays(job):
            job.past_traffic = (
                fetch("no_trends", lambda: self._traffic_before(job.clock)) or Traffic()
            )
        return job

    def replays(self, job: Job) -> bool:
        """Whether it needs the counts of an earlier time, which are slow to read."""
        return job.query.as_of is not None and job.clock < self._memory.site.traffic.latest

    def _traffic_before(self, clock: float) -> Traffic:
        """From the buckets that had ended by then, so that a replay never sees its future."""
        last = clock // BUCKET * BUCKET - BUCKET
        with self._past_turn:
            key = last, self._store.head()
            if key not in self._past:
                self._past[key] = Traffic(self._events.traffic(last - WINDOW, last), last)
            return self._past[key]
