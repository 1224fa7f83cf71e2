"""The highest fixed arrival rate at which a server keeps p99 under the limit."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import aiohttp
import httpx
import numpy as np
import orjson

from loadtest.processes import Server, pinned, started
from loadtest.traffic import at_fixed_rate, connections, saturated_rate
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
        unlimited = ("--pooled-from", 10**6, "--queue-limit", 10**6)  # as the baseline is
        ours = stack.enter_context(started("service", *model, *flags, *unlimited))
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
    urls = {name: f"{server.url}/recommend" for name, server in servers.items()}
    async with connections() as session:
        for name, server in servers.items():
            with server.thawed():
                await saturated_rate(session, urls[name], bodies, seconds / 4)  # to warm up
                ceilings[name] = 1.25 * await saturated_rate(
                    session, urls[name], bodies, seconds / 2
                )
        for _ in range(BISECTIONS):
            for name, server in servers.items():
                rate = (results[name]["rps"] + ceilings[name]) / 2
                with server.thawed():
                    await saturated_rate(session, urls[name], bodies, seconds / 20)
                    latencies = await _latencies(session, urls[name], bodies, rate, seconds)
                p50, p99 = np.percentile(latencies, [50, 99], method="higher").tolist()
                if p99 < P99_LIMIT:
                    figures = {"rps": rate, "p50_ms": 1000 * p50, "p99_ms": 1000 * p99}
                    results[name] = {key: round(value, 1) for key, value in figures.items()}
                else:
                    ceilings[name] = rate
    return results


async def _latencies(
    session: aiohttp.ClientSession, url: str, bodies: list[bytes], rate: float, seconds: float
) -> list[float]:
    """A request that fails, or that gets less than the full model's answer, takes forever."""
    outcomes = await at_fixed_rate(session, url, bodies, rate, seconds, backlog=GIVE_UP_BACKLOG)
    return [o.latency if o.status == 200 and not o.degraded else math.inf for o in outcomes]
