"""The load generator. A *visit* is one call or several, and a *load* is a stream of visits."""

import asyncio
import gc
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import orjson

NO_ANSWER, MOST_WAITING, LONGEST_SECONDS = 0, 5000, 3600


class Answer(NamedTuple):
    status: int
    degraded: Sequence[str] = ()
    body: Any = None

    @property
    def is_full(self) -> bool:
        return self.status == 200 and not self.degraded


Visit = Callable[[aiohttp.ClientSession], Awaitable[Answer]]


async def send(
    url: str, body: Any, session: aiohttp.ClientSession, method: str = "POST", **options: Any
) -> Answer:
    try:
        async with session.request(method, url, data=orjson.dumps(body), **options) as response:
            content = await response.read()
    except (aiohttp.ClientError, TimeoutError):
        return Answer(NO_ANSWER)
    answer = orjson.loads(content) if response.status == 200 else {}
    marks = answer.get("degraded") or response.headers.getall("X-Degraded", [])
    return Answer(response.status, marks, answer)


def calls(url: str, bodies: Iterable[Any], method: str = "POST") -> Iterator[Visit]:
    return (partial(send, url, body, method=method) for body in bodies)


@dataclass
class Load:
    visits: Iterator[Visit]
    rate: float = 0
    """A second, at random (Poisson), however the server stalls. At 0, `callers` never pause."""
    callers: int = 8
    keeps_bodies: bool = False
    limit: float = math.inf
    """A visit is `late` if it takes so many seconds, or gets less than a full answer."""
    late: int = 0
    answers: dict[int, Answer] = field(default_factory=dict)
    """By the visit's number."""
    latencies: list[float] = field(default_factory=list)
    """Of those that got a 200. Each counts from when it was due, so that a stall cannot hide."""

    @property
    def statuses(self) -> Counter[int]:
        return Counter(answer.status for answer in self.answers.values())

    @property
    def is_answered(self) -> bool:
        return self.statuses.keys() == {200}

    def summary(self) -> dict[str, Any]:
        degraded = Counter(why for answer in self.answers.values() for why in answer.degraded)
        times = np.percentile(self.latencies or [math.nan], [50, 99, 100], method="higher")
        p50, p99, longest = (1000 * times).round(1).tolist()
        counts = {"statuses": dict(self.statuses), "degraded": dict(degraded)}
        return counts | {"p50_ms": p50, "p99_ms": p99, "max_ms": longest}

    async def offer(self, session: aiohttp.ClientSession, done: Callable[[], bool]) -> None:
        numbered, waiting = enumerate(self.visits), set[asyncio.Task[None]]()

        async def make(number: int, visit: Visit, due: float) -> None:
            answer = await visit(session) if len(waiting) < MOST_WAITING else Answer(NO_ANSWER)
            latency = time.perf_counter() - due
            self.answers[number] = answer if self.keeps_bodies else answer._replace(body=None)
            self.late += latency >= self.limit or not answer.is_full
            if answer.status == 200:
                self.latencies.append(latency)

        async def call_without_pause() -> None:
            for number, visit in numbered:
                await make(number, visit, time.perf_counter())
                if done():
                    return

        async def arrive_at_random() -> None:
            due, gaps = time.perf_counter(), random.Random(0)  # all servers meet the same bursts
            for number, visit in numbered:
                waiting.add(task := asyncio.create_task(make(number, visit, due)))
                task.add_done_callback(waiting.discard)
                due += gaps.expovariate(self.rate)
                await asyncio.sleep(due - time.perf_counter())
                if done():
                    break
            await asyncio.gather(*waiting)

        sources = [arrive_at_random] if self.rate else [call_without_pause] * self.callers
        await asyncio.gather(*(source() for source in sources))


def offer(
    *loads: Load, seconds: float = LONGEST_SECONDS, done: Callable[[], bool] = lambda: False
) -> float:
    """Until their visits or the time run out, or until `done`. Returns the seconds that it took."""

    def is_over() -> bool:
        return done() or time.perf_counter() - began > seconds

    async def run() -> None:
        async with aiohttp.ClientSession(
            headers={"Content-Type": "application/json"},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=60),
        ) as session:
            await asyncio.gather(*(load.offer(session, is_over) for load in loads))

    gc.disable()  # a collection in this large process would count as the server's latency
    try:
        began = time.perf_counter()
        asyncio.run(run())
        return time.perf_counter() - began
    finally:
        gc.enable()


@contextmanager
def under_load(*loads: Load) -> Iterator[None]:
    """They run on another thread, for as long as the block does."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        offering = thread.submit(offer, *loads, done=stop.is_set)
        try:
            yield
        finally:
            stop.set()
    offering.result()


def capacity(visits: Iterator[Visit], seconds: float, callers: int = 8) -> float:
    """Full answers a second to callers who never pause, after a warm-up."""
    offer(Load(visits, callers=callers), seconds=seconds / 4)
    seconds = offer(load := Load(visits, callers=callers), seconds=seconds)
    if load.late == len(load.answers):
        raise RuntimeError(f"no request got a full answer: {load.summary()}")
    return (len(load.answers) - load.late) / seconds
