"""The request that a site really makes: a feed by `user_id`, while events keep coming."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any

import aiohttp
import httpx
import orjson

from loadtest.benchmarks import throughput
from loadtest.benchmarks.workload import Workload
from loadtest.processes import Server, started
from loadtest.traffic import send
from model_store.bundle import Bundle

CLICKED, SHOWN, LEAD, CALLS_A_SECOND = 0.2, 10, 500, 10
"""The share of feeds whose reader has a new click; the impressions reported with it; how many feeds
before its own it is sent; and how often events are."""


class Readers:
    """A site's visitors, in the same order on every run."""

    def __init__(self, histories: list[list[str]], articles: list[str]) -> None:
        self._histories, self._articles = histories, articles
        self._unsent: list[dict[str, Any]] = []
        self._visits = self._endless_visits()

    def settle(self, server: Server) -> None:
        """Report every history, and serve each reader once."""
        began = time.time() - 86_400
        clicks = [
            {"type": "click", "user_id": f"reader-{reader}", "article_id": id_, "at": began + n}
            for reader, history in enumerate(self._histories)
            for n, id_ in enumerate(history)
        ]
        with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
            for first in range(0, len(clicks), 5000):
                client.post(
                    "/events", json={"events": clicks[first : first + 5000]}
                ).raise_for_status()
            for reader in range(len(self._histories)):
                client.post("/recommend", json={"user_id": f"reader-{reader}"}).raise_for_status()

    @asynccontextmanager
    async def load(
        self, session: aiohttp.ClientSession, url: str
    ) -> AsyncIterator[Iterable[bytes]]:
        async def report() -> None:
            while not over:
                await asyncio.sleep(1 / CALLS_A_SECOND)
                events, self._unsent = self._unsent, []
                status, _ = await send(session, f"{url}/events", orjson.dumps({"events": events}))
                if status != 200:
                    raise RuntimeError(f"{url}/events answered {status}")

        over, reporting = False, asyncio.create_task(report())
        try:
            yield self._visits
        finally:
            over = True
            await reporting

    def _endless_visits(self) -> Iterator[bytes]:
        rng, planned = random.Random(0), list[str]()
        for number in count():
            planned.append(reader := f"reader-{rng.randrange(len(self._histories))}")
            if rng.random() < CLICKED:
                page = [
                    {"user_id": reader, "article_id": id_, "position": n, "request_id": str(number)}
                    for n, id_ in enumerate(rng.sample(self._articles, SHOWN), 1)
                ]
                self._unsent += [event | {"type": "impression"} for event in page]
                self._unsent.append(rng.choice(page) | {"type": "click"})
            if len(planned) > LEAD:
                yield orjson.dumps({"user_id": planned.pop(0)})


def by_user_id(
    workload: Workload, bundle: Bundle, folder: Path, readers: int, seconds: float
) -> dict[str, Any]:
    real = [body["history"][-50:] for body in workload.requests() if body["history"]]
    articles, rng = [a.id for a in workload.corpus.data.articles[:2000]], random.Random(0)
    histories = [[*real[n % len(real)][1:], rng.choice(articles)] for n in range(readers)]
    visitors = Readers(histories, articles)
    flags = "--model", bundle.path, "--state", folder / "feeds", "--workers", 1
    with started("service", *flags, *throughput.UNLIMITED) as server:
        visitors.settle(server)
        servers = {throughput.OURS: server}
        saturated = throughput.saturated_rates(servers, visitors.load, seconds)
        results = throughput.capacities(servers, saturated, visitors.load, seconds)
    return {"readers": readers, "saturated_rps": saturated, "servers": results}
