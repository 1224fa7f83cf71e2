"""What a worker takes on. Every line that a request can wait in has an end."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import ValidationError

from gateformer.errors import describe
from service.api.queues.queue_limit import QueueLimit
from service.api.queues.turns import Groups, Turns
from service.engine.engine import Engine
from service.engine.upkeep import yield_to_readers
from service.ranking.query import Query
from service.recommend.job import Job
from service.settings import ApiSettings
from service.stores.base import StoreError
from service.telemetry.logs import REQUEST_ID

Result = TypeVar("Result")
CLIENT_GONE = 499
RETRY = {"Retry-After": "1"}
RANKING_TURN, LOOKUP_TURN = 0.03, 0.005
"""Seconds."""
MOST_CALLS, MOST_EVENTS = 256, 10_000
"""That wait to store events, and in one commit."""


def no_room(line: str) -> str:
    return f"this worker's queue for {line} is full; try again shortly"


class BoundedPool:
    """Threads for one kind of blocking work, so that no kind can use up another's."""

    def __init__(
        self,
        name: str,
        threads: int,
        limit: int,
        prepare: Callable[[], None] | None = None,
        turn: float = 0,
    ) -> None:
        self.name, self._limit, self._taken, self._turns = name, limit, 0, Turns(turn)
        self._threads = ThreadPoolExecutor(threads, name, prepare)

    @property
    def full(self) -> bool:
        return self._taken >= self._limit

    async def run(self, work: Callable[[], Result]) -> Result:
        self._taken += 1
        try:
            future = await self._turns.start(partial(self._threads.submit, work))
            return future.result() if future.done() else await asyncio.wrap_future(future)
        finally:
            self._taken -= 1

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class Admission:
    """Only the event loop calls it, so a check and what follows from it cannot be parted."""

    def __init__(self, engine: Engine, settings: ApiSettings) -> None:
        self._engine, self._queue, self._metrics = engine, engine.queue, engine.metrics
        self._limit = QueueLimit(max(settings.pooled_from + 4, 8), settings.queue_limit)
        self._pooled_from = settings.pooled_from
        self._store_wait = settings.store_wait_ms / 1000
        self._lookups = BoundedPool(
            "lookups", engine.store.concurrent_reads, limit=1024, turn=LOOKUP_TURN
        )
        self._turns = Turns(RANKING_TURN if engine.device == "cpu" else 0, self._is_behind)
        self._pools = {
            "events": BoundedPool("events", threads=2, limit=MOST_CALLS),
            "edits": BoundedPool("edits", threads=2, limit=64),
            "uploads": BoundedPool("uploads", threads=1, limit=32, prepare=yield_to_readers),
            "reports": BoundedPool("reports", threads=1, limit=8, prepare=yield_to_readers),
        }
        self._groups: dict[Callable[..., Any], Groups[Any, Any]] = {}
        lines = "ranking", *self._pools
        self._refused = {line: self._metrics.refused.labels(line) for line in lines}

    @property
    def _depth(self) -> int:
        return self._queue.depth + len(self._turns)

    def refuses(self, line: str) -> bool:
        if line == "ranking":
            full = self._limit.is_full(self._depth)
        else:
            gathered = sum(map(len, self._groups.values())) if line == "events" else 0
            full = self._pools[line].full or gathered >= MOST_CALLS
        if full:
            self._refused[line].inc()
        return full

    def store_events(
        self, add: Callable[..., Sequence[Result]], call: object, size: int, pause: float = 0
    ) -> asyncio.Future[Result]:
        """`add` takes this call with those of the same kind that came meanwhile."""
        self._check("events")
        if add not in self._groups:
            self._groups[add] = Groups(
                lambda calls: self._in_pool("events", partial(add, *calls)), MOST_EVENTS, pause
            )
        return self._groups[add].join(call, size)

    async def after_events(self, work: Callable[[], Result]) -> Result:
        """An erasure must not overtake events that came before it, or they would undo it."""
        lasts = (groups.last for groups in self._groups.values())
        if unfinished := [last for last in lasts if last and not last.done()]:
            await asyncio.wait(unfinished)
        return await self.use_store("edits", work)

    async def use_store(self, line: str, work: Callable[[], Result]) -> Result:
        self._check(line)
        return await self._in_pool(line, work)

    async def _in_pool(self, line: str, work: Callable[[], Result]) -> Result:
        """Nobody waits for a store that is known to be down."""

        def unless_down() -> Result:
            if outage := self._engine.follower.outage:
                raise StoreError(outage)
            return work()

        return await self._pools[line].run(unless_down)

    async def caught_up(self) -> list[str]:
        """Wait, for a time, to see every acknowledged write. Returns the marks for `degraded`."""
        if self._engine.follower.behind:
            caught_up = asyncio.wrap_future(self._engine.follower.catch_up())
            await asyncio.wait([caught_up], timeout=self._store_wait)
            if not caught_up.done():
                return list(dict.fromkeys(["stale_catalogue", *self._engine.degraded]))
        return self._engine.degraded

    async def headers_of_memory(self) -> dict[str, str]:
        """As `caught_up`, for an answer from memory whose body has no `degraded`."""
        if "stale_catalogue" not in await self.caught_up():
            return {}
        self._metrics.note_fallback("stale_catalogue", REQUEST_ID.get() or "")
        return {"X-Degraded": "stale_catalogue"}

    async def job(self, query: Query, request_id: str, *, trusted: bool, explain: bool) -> Job:
        """With what the store gives in time. Only a replay, which no reader waits for, has none."""
        lookups, degraded = self._engine.lookups, await self.caught_up()
        try:
            job = self._engine.bare_job(query, request_id, trusted=trusted, explain=explain)
        except ValidationError as error:
            raise HTTPException(422, f"with the rail's fields: {describe(error)}") from None
        job.degraded = degraded
        if not lookups.needed(job):
            return job
        pool = self._pools["reports"] if lookups.replays(job) else self._lookups
        if not pool.full and not self._engine.follower.outage:
            try:
                async with asyncio.timeout(None if query.as_of else self._store_wait):
                    return await pool.run(lambda: lookups.completed(job))
            except TimeoutError:
                pass
        return lookups.completed(job, ask_store=False)

    def lighten(self, job: Job) -> None:
        """Behind a long queue, go to the pooled encoder, unless it would have texts to encode."""
        query = job.query
        if (
            self._is_behind()
            and not job.is_shared
            and query.encoder != "pooled"
            and query.is_personal
            and (job.clicks or query.history or query.current)
            and all(isinstance(item, str) for item in query.history)
        ):
            job.query = query.model_copy(update={"encoder": "pooled", "recall": "dense"})
            job.degraded.append("overloaded")

    async def queued(self, request: Request, submit: Callable[[], Future[Result]]) -> Result:
        """Work that waits its turn is withdrawn if its client goes away meanwhile."""
        self._check("ranking")
        self._limit.enter()
        if (future := await self._turns.start(submit)).done():
            return future.result()
        watching = asyncio.create_task(self._withdraw_when_gone(request, future))
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if watching.done() and watching.result():
                raise HTTPException(CLIENT_GONE, "the client went away") from None
            raise
        finally:
            watching.cancel()

    def close(self) -> None:
        for pool in (self._lookups, *self._pools.values()):
            pool.close()

    def _is_behind(self) -> bool:
        """Then requests are lightened, and must not wait unseen in their sockets."""
        return self._limit.flooded or self._depth >= self._pooled_from

    def _check(self, line: str) -> None:
        if self.refuses(line):
            raise HTTPException(429, no_room(line), RETRY)

    async def _withdraw_when_gone(self, request: Request, future: Future[Any]) -> bool:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        if withdrawn := self._queue.withdraw(future):
            self._metrics.abandoned.inc()
        return withdrawn
