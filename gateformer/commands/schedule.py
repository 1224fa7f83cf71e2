"""Run jobs when they are due, each on one of the instances that share a store.

An instance takes a job by a compare-and-set on its record, and renews that lease while it works.
The record also holds the schedule, so a restart or a second instance adds no run.
"""

import logging
import multiprocessing
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gateformer.client import ServiceError
from gateformer.errors import InputError, harmless
from service.stores.base import JOBS, Store, StoreError
from service.stores.jobs import LEASE_SECONDS, JobRecord

RETRY_SECONDS, STOP_SECONDS = 3600, 2
CUT_SHORT = "its instance died during this run and the one before; it may need more memory"
log = logging.getLogger("gateformer")


@dataclass(frozen=True)
class Job:
    name: str
    every: float
    """Seconds between runs. With 0 it is done once."""
    work: Callable[[JobRecord], str]
    """Says what came of it, and may note in the record what its next run must know."""
    after: Sequence[str] = ()
    """Jobs that must have been tried before its first run."""
    at_once: bool = True
    """Or else it first runs after an interval."""


class Run(threading.Thread):
    """One run of a job, which leaves its outcome in `record`."""

    def __init__(self, job: Job, record: JobRecord, clock: Callable[[], float]) -> None:
        super().__init__(name=job.name, daemon=True)
        self._job, self.record, self._clock = job, record.model_copy(), clock

    def run(self) -> None:
        record, began = self.record, self._clock()
        try:
            record.detail, record.failed = self._job.work(record), False
            record.succeeded_at = self._clock()
        except KeyboardInterrupt:
            return
        except (InputError, OSError, ServiceError) as error:
            record.detail, record.failed = harmless(str(error)), True
        except Exception as error:
            log.exception("%s crashed", self.name)
            record.detail, record.failed = f"{type(error).__name__}; see the log", True
        record.ran_at, record.was_cut_short = self._clock() if record.failed else began, False
        log.log(
            logging.ERROR if record.failed else logging.INFO, "%s: %s", self.name, record.detail
        )


class Schedule:
    def __init__(
        self, jobs: Sequence[Job], store: Store, clock: Callable[[], float] = time.time
    ) -> None:
        self._jobs, self._store, self._clock = jobs, store, clock
        self._holder = secrets.token_hex(8)
        self._runs: dict[str, Run] = {}
        self._seen: set[str] = set()
        store.expect_data()  # a record must not make a store that lost its data look whole

    def keep(self, stopping: threading.Event) -> None:
        """Until `stopping` is set. What is then running is ended, and is still due."""
        pause, failing = min([1, *(job.every / 20 for job in self._jobs if job.every)]), False
        try:
            while not stopping.wait(pause):
                try:
                    self.tend()
                    failing = False
                except Exception as error:
                    if not failing:
                        is_bug = not isinstance(error, StoreError)
                        log.warning("the jobs are put off: %s", error, exc_info=is_bug)
                    failing = True
        finally:
            self._stop()

    def tend(self) -> None:
        bodies = self._store.documents(JOBS, [job.name for job in self._jobs])
        for job in self._jobs:
            if job.name in self._runs:
                self._follow(job.name, bodies.get(job.name))
            elif all(JobRecord.load(bodies.get(name)).ran_at for name in job.after):
                self._offer(job, bodies.get(job.name))
                self._seen.add(job.name)

    def _follow(self, name: str, body: bytes | None) -> None:
        run, stored, now = self._runs[name], JobRecord.load(body), self._clock()
        is_ours = stored.holder == self._holder  # unless it lapsed, or the store was restored
        if not run.is_alive():
            if not is_ours or self._release(run, body):
                del self._runs[name]
        elif is_ours and abs(now - stored.leased_at) > LEASE_SECONDS / 5:
            self._put(name, stored.model_copy(update={"leased_at": now}), body)

    def _offer(self, job: Job, body: bytes | None) -> None:
        record, now = JobRecord.load(body), self._clock()
        if record.is_leased(now):
            return
        is_due = self._is_due(job, record, now)
        record.made_at = record.made_at or now
        if record.leased_at and record.was_cut_short:  # or it could end one instance after another
            record.leased_at, record.ran_at, record.failed, record.detail = 0, now, True, CUT_SHORT
            self._put(job.name, record, body)
        elif is_due:
            record.every, record.was_cut_short = job.every, bool(record.leased_at)
            record.holder, record.leased_at = self._holder, now
            record.runs += 1
            if self._put(job.name, record, body):
                self._runs[job.name] = run = Run(job, record, self._clock)
                run.start()
        elif not body or (record.every != job.every and job.name not in self._seen):
            record.every = job.every
            self._put(job.name, record, body)

    def _is_due(self, job: Job, record: JobRecord, now: float) -> bool:
        if now < record.not_before:
            return False
        if record.leased_at or (record.failed and job.name not in self._seen):
            return True  # it was cut short, or this start may have mended it
        if not record.ran_at and job.at_once:
            return True
        wait = min(job.every or RETRY_SECONDS, RETRY_SECONDS) if record.failed else job.every
        if record.holder != self._holder:  # the last to run it is first to be asked
            wait += min(wait / 10, LEASE_SECONDS)
        return 0 < wait <= abs(now - (record.ran_at or record.made_at or now))

    def _release(self, run: Run, over: bytes | None) -> bool:
        record = run.record.model_copy(update={"holder": self._holder, "leased_at": 0})
        return self._put(run.name, record, over)

    def _put(self, name: str, record: JobRecord, over: bytes | None) -> bool:
        body = record.model_dump_json().encode()
        return self._store.put_document(JOBS, name, body, self._clock(), over=over or b"")

    def _stop(self) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        while any(run.is_alive() for run in self._runs.values()) and time.monotonic() < deadline:
            for child in multiprocessing.active_children():
                child.terminate()
            time.sleep(0.02)
        try:
            for name, body in self._store.documents(JOBS, list(self._runs)).items():
                if JobRecord.load(body).holder == self._holder:
                    self._release(self._runs[name], body)
        except StoreError as error:
            log.warning("the jobs' leases are left to lapse: %s", error)
