"""Requests that arrive at random (Poisson), at a mean rate that a stalled server cannot slow."""

import asyncio
import gc
import math
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import cycle
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import orjson

NO_ANSWER = 0


class Outcome(NamedTuple):
    number: int
    due: float
    """Seconds from the start."""
    latency: float
    """From when it was due, so that a stall cannot hide."""
    status: int
    answer: dict[str, Any]

    @property
    def degraded(self) -> list[str]:
        return self.answer.get("degraded", [])


@asynccontextmanager
async def connections() -> AsyncIterator[aiohttp.ClientSession]:
    gc.disable()  # a collection in this large process would count as the server's latency
    try:
        async with aiohttp.ClientSession(
            headers={"Content-Type": "application/json"},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=60),
        ) as session:
            yield session
    finally:
        gc.enable()


async def send(session: aiohttp.ClientSession, url: str, body: bytes) -> tuple[int, Any]:
    try:
        async with session.post(url, data=body) as response:
            content = await response.read()
            return response.status, orjson.loads(content) if response.status == 200 else {}
    except (aiohttp.ClientError, TimeoutError):
        return NO_ANSWER, {}


async def at_fixed_rate(
    session: aiohttp.ClientSession,
    url: str,
    bodies: Iterable[bytes],
    rate: float,
    seconds: float,
    *,
    backlog: int = 5000,
    done: Callable[[], bool] = lambda: False,
    keep: Sequence[str] = ("degraded",),
) -> list[Outcome]:
    """Until `done`, or for `seconds`. A request behind a full backlog counts as unanswered."""
    outcomes: list[Outcome] = []
    waiting: set[asyncio.Task[None]] = set()
    began = time.perf_counter()

    async def one(number: int, due: float, body: bytes) -> None:
        status, answer = await send(session, url, body)
        latency, kept = time.perf_counter() - began - due, answer.keys() & keep
        outcomes.append(Outcome(number, due, latency, status, {k: answer[k] for k in kept}))

    due, gaps = 0.0, random.Random(0)  # so every server meets the same bursts
    for number, body in zip(range(math.ceil(rate * seconds)), cycle(bodies)):
        await asyncio.sleep(began + (due := due + gaps.expovariate(rate)) - time.perf_counter())
        if done():
            break
        if len(waiting) > backlog:
            outcomes.append(Outcome(number, due, math.inf, NO_ANSWER, {}))
            continue
        waiting.add(task := asyncio.create_task(one(number, due, body)))
        task.add_done_callback(waiting.discard)
    await asyncio.gather(*waiting)
    return sorted(outcomes, key=lambda outcome: outcome.number)


async def saturated_rate(
    session: aiohttp.ClientSession,
    url: str,
    bodies: Iterable[bytes],
    seconds: float,
    callers: int = 8,
) -> float:
    """Full answers a second, to callers who never pause."""
    began, next_body = time.perf_counter(), cycle(bodies)

    async def caller() -> int:
        answered = 0
        while time.perf_counter() - began < seconds:
            status, answer = await send(session, url, next(next_body))
            answered += status == 200 and not answer.get("degraded")
        return answered

    answered = sum(await asyncio.gather(*(caller() for _ in range(callers))))
    if not answered:
        raise RuntimeError(f"{url} answered no request")
    return answered / (time.perf_counter() - began)


def capacity(url: str, bodies: Iterable[bytes], seconds: float, callers: int = 8) -> float:
    """The saturated rate, after a warm-up whose requests do not come again soon."""

    async def measure(in_turn: Iterable[bytes]) -> float:
        async with connections() as session:
            await saturated_rate(session, url, in_turn, seconds / 2, callers)
            return await saturated_rate(session, url, in_turn, seconds, callers)

    return asyncio.run(measure(cycle(bodies)))


def summary(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The percentiles are of the requests that were answered with a 200."""
    times = [1000 * outcome.latency for outcome in outcomes if outcome.status == 200]
    found = np.percentile(times, [50, 99, 100], method="higher").round(1).tolist() if times else []
    return {
        "statuses": dict(Counter(outcome.status for outcome in outcomes)),
        "degraded": dict(Counter(reason for outcome in outcomes for reason in outcome.degraded)),
        **dict(zip(("p50_ms", "p99_ms", "max_ms"), found, strict=False)),
    }
