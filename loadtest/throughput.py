"""The highest fixed arrival rate at which a server keeps p99 under the limit."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import aiohttp
import httpx
import numpy as np
import orjson

from loadtest.processes import Server, pinned, started
from loadtest.workload import Workload

P99_LIMIT = 0.1
BISECTIONS = 6
GIVE_UP_BACKLOG = 200
LITSERVE_BATCHES = [(1, 0.0), (4, 0.0), (8, 0.005)]
"""Its largest batch, and how many seconds it waits to fill one."""


def against_litserve(
    workload: Workload,
    folder: Path,
    seconds: float,
    batches: Sequence[tuple[int, float]] = LITSERVE_BATCHES,
) -> dict[str, Any]:
    bodies = [orjson.dumps(body) for body in workload.requests()]
    model = ("--model", workload.bundle.path)
    with ExitStack() as stack:
        flags = ("--state", folder / "state", "--workers", 1, "--reader-cache", 0)
        ours = stack.enter_context(started("service", *model, *flags))
        events = {"events": workload.events()}
        httpx.post(f"{ours.url}/events", json=events, trust_env=False).raise_for_status()
        ours.freeze()
        servers = {"gateformer": ours}
        for batch, wait in batches:
            flags_ = (*model, "--batch", batch, "--wait", wait)
            server = stack.enter_context(
                started("loadtest.litserve_baseline", *flags_, probe="/health")
            )
            server.freeze()
            servers[f"litserve, batch {batch}"] = server
        with pinned(-1):
            results = asyncio.run(_capacities(servers, bodies, seconds))
    best = max(result["rps"] for name, result in results.items() if name != "gateformer")
    ratio = round(results["gateformer"]["rps"] / best, 2) if best else None
    return {"servers": results, "ratio": ratio}


async def _capacities(
    servers: dict[str, Server], bodies: list[bytes], seconds: float
) -> dict[str, dict[str, float]]:
    """Bisect for all servers in turn, from 0 to a quarter over each one's saturated rate."""
    results = {name: {"rps": 0.0} for name in servers}
    ceilings = {}
    headers, connector = {"Content-Type": "application/json"}, aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(headers=headers, connector=connector) as session:
        for name, server in servers.items():
            with server.thawed():
                await _saturated_rate(session, server, bodies, seconds / 4)  # to warm up
                ceilings[name] = 1.25 * await _saturated_rate(session, server, bodies, seconds / 2)
        for _ in range(BISECTIONS):
            for name, server in servers.items():
                rate = (results[name]["rps"] + ceilings[name]) / 2
                with server.thawed():
                    await _saturated_rate(session, server, bodies, seconds / 20)
                    latencies = await at_fixed_rate(session, server.url, bodies, rate, seconds)
                p50, p99 = np.percentile(latencies, [50, 99], method="higher").tolist()
                if p99 < P99_LIMIT:
                    figures = {"rps": rate, "p50_ms": 1000 * p50, "p99_ms": 1000 * p99}
                    results[name] = {key: round(value, 1) for key, value in figures.items()}
                else:
                    ceilings[name] = rate
    return results


async def at_fixed_rate(
    session: aiohttp.ClientSession, url: str, bodies: list[bytes], rate: float, seconds: float
) -> list[float]:
    """Latency counts from when a request was due, so a stall cannot hide.

    A request that fails, or is never sent because the backlog is hopeless, takes forever.
    """
    latencies = [math.inf] * math.ceil(rate * seconds)
    waiting: set[asyncio.Task[None]] = set()

    async def send(index: int, body: bytes, due: float) -> None:
        if await _succeeds(session, url, body):
            latencies[index] = time.perf_counter() - due

    began = time.perf_counter()
    for index, body in enumerate(islice(cycle(bodies), len(latencies))):
        due = began + index / rate
        await asyncio.sleep(due - time.perf_counter())
        if len(waiting) > GIVE_UP_BACKLOG:
            break
        waiting.add(task := asyncio.create_task(send(index, body, due)))
        task.add_done_callback(waiting.discard)
    await asyncio.gather(*waiting)
    return latencies


async def _saturated_rate(
    session: aiohttp.ClientSession, server: Server, bodies: list[bytes], seconds: float
) -> float:
    began, next_body = time.perf_counter(), cycle(bodies)

    async def caller() -> int:
        answered = 0
        while time.perf_counter() - began < seconds:
            answered += await _succeeds(session, server.url, next(next_body))
        return answered

    answered = sum(await asyncio.gather(*(caller() for _ in range(8))))
    if not answered:
        raise RuntimeError(f"{server.url} answered no request")
    return answered / (time.perf_counter() - began)


async def _succeeds(session: aiohttp.ClientSession, url: str, body: bytes) -> bool:
    try:
        async with session.post(f"{url}/recommend", data=body) as response:
            await response.read()
            return response.ok
    except aiohttp.ClientError:
        return False
