"""The highest rate of random arrivals at which a server keeps p99 under the limit."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import httpx
import numpy as np
import orjson
import torch

from gateformer.errors import warn
from loadtest.benchmarks import stock
from loadtest.benchmarks.workload import Workload
from loadtest.processes import Server, pinned, started
from loadtest.traffic import at_fixed_rate, connections, saturated_rate

P99_LIMIT = 0.1
BISECTIONS = 6
GIVE_UP_BACKLOG = 200
OURS, BASELINE = "gateformer", "loadtest.benchmarks.baseline"
UNLIMITED = "--pooled-from", 10**6, "--queue-limit", 10**6
"""As the baselines are."""
LITSERVE_BATCHES = [(1, 0.0), (4, 0.0), (8, 0.005)]
"""Its largest batch, and how many seconds it waits to fill one."""

Result = TypeVar("Result")
Flags = tuple[object, ...]
Load = Callable[[aiohttp.ClientSession, str], AbstractAsyncContextManager[Iterable[bytes]]]
"""Given a server's URL: the bodies for one trial, with whatever else must go on during it."""


def baselines(workload: Workload, folder: Path) -> dict[str, Flags]:
    """Each server by a name that starts with its engine."""
    histories = [body["history"] for body in workload.requests() if len(body["history"]) > 1][:100]
    export, _ = stock.fastest_export(workload.bundle, histories, folder)
    engines = {"onnx": str(export), stock.COMPILED: stock.COMPILED}
    try:  # here, so that the servers find it compiled
        stock.Ranker(workload.bundle.path, stock.COMPILED)
    except torch._dynamo.exc.TorchDynamoException as error:  # as with no C++ compiler
        warn(f"{engines.pop(stock.COMPILED)} PyTorch is not measured: {str(error).splitlines()[0]}")
    servers: dict[str, Flags] = {
        f"eager, LitServe, batch {batch}": ("--batch", batch, "--wait", wait)
        for batch, wait in LITSERVE_BATCHES
    }
    for name, engine in engines.items():
        servers[f"{name}, FastAPI"] = flags = "--engine", engine
        for batch in (1, 4):
            servers[f"{name}, LitServe, batch {batch}"] = *flags, "--batch", batch, "--fast-queue"
    return servers


def against(
    others: Mapping[str, Flags], workload: Workload, folder: Path, seconds: float
) -> dict[str, Any]:
    """On real slates, with no reader cache. Only each engine's quickest server is bisected."""
    bodies = [orjson.dumps(body) for body in workload.requests()]
    model = ("--model", workload.bundle.path)

    def load(*_: object) -> AbstractAsyncContextManager[Iterable[bytes]]:
        return nullcontext(bodies)

    with ExitStack() as stack:
        flags = ("--state", folder / "state", "--workers", 1, "--reader-cache", 0, *UNLIMITED)
        servers = {OURS: (ours := stack.enter_context(started("service", *model, *flags)))}
        events = {"events": workload.events()}
        httpx.post(f"{ours.url}/events", json=events, trust_env=False).raise_for_status()
        ours.freeze()
        for name, own in others.items():
            servers[name] = stack.enter_context(started(BASELINE, *model, *own, probe="/health"))
            servers[name].freeze()
        saturated = saturated_rates(servers, load, seconds)
        quickest = {name.split(",")[0]: name for name in sorted(servers, key=saturated.__getitem__)}
        results = capacities({n: servers[n] for n in quickest.values()}, saturated, load, seconds)
    rates = {engine: results[name]["rps"] for engine, name in quickest.items()}
    rate = rates.pop(OURS)
    return {
        "saturated_rps": saturated,
        "servers": results,
        "ratio": ratio(rate, rates[stock.EAGER]),
        "vs_stock": ratio(rate, max(rates.values())),
    }


def ratio(ours: float, theirs: float) -> float | None:
    return round(ours / theirs, 2) if theirs else None


def saturated_rates(servers: Mapping[str, Server], load: Load, seconds: float) -> dict[str, float]:
    """The servers are frozen, and take turns. The first of three rounds only warms them up."""

    async def measure(server: Server) -> float:
        async with connections() as session, load(session, server.url) as bodies:
            return await saturated_rate(session, f"{server.url}/recommend", bodies, seconds / 3)

    rounds = [{name: _in_turn(s, measure(s)) for name, s in servers.items()} for _ in range(3)]
    return {name: round(max(rates[name] for rates in rounds[1:]), 1) for name in servers}


def capacities(
    servers: Mapping[str, Server], saturated: Mapping[str, float], load: Load, seconds: float
) -> dict[str, dict[str, float]]:
    """Bisect for all in turn, from 0 to a quarter over each one's saturated rate."""

    async def trial(server: Server, rate: float) -> list[float]:
        url = f"{server.url}/recommend"
        async with connections() as session, load(session, server.url) as bodies:
            await saturated_rate(session, url, bodies, seconds / 20)  # to warm the caches again
            return await _latencies(session, url, bodies, rate, seconds)

    results = {name: {"rps": 0.0} for name in servers}
    ceilings = {name: 1.25 * saturated[name] for name in servers}
    for _ in range(BISECTIONS):
        for name, server in servers.items():
            rate = (results[name]["rps"] + ceilings[name]) / 2
            latencies = _in_turn(server, trial(server, rate))
            p50, p99 = np.percentile(latencies, [50, 99], method="higher").tolist()
            if p99 < P99_LIMIT:
                figures = {"rps": rate, "p50_ms": 1000 * p50, "p99_ms": 1000 * p99}
                results[name] = {key: round(value, 1) for key, value in figures.items()}
            else:
                ceilings[name] = rate
    return results


def _in_turn(server: Server, work: Coroutine[Any, Any, Result]) -> Result:
    with server.thawed(), pinned(-1):
        return asyncio.run(work)


async def _latencies(
    session: aiohttp.ClientSession, url: str, bodies: Iterable[bytes], rate: float, seconds: float
) -> list[float]:
    """A request that fails, or that gets less than the full model's answer, takes forever."""
    outcomes = await at_fixed_rate(session, url, bodies, rate, seconds, backlog=GIVE_UP_BACKLOG)
    return [o.latency if o.status == 200 and not o.degraded else math.inf for o in outcomes]
