"""The request that a site really makes: a feed by `user_id`, while events keep coming."""

import asyncio
import random
import shutil
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager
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
from model_store.bundle import MANIFEST, Bundle

CLICKED, SHOWN, LEAD, CALLS_A_SECOND = 0.2, 10, 500, 10
"""The share of feeds whose reader has a new click; the impressions reported with it; how many feeds
before its own it is sent; and how often events are."""


class Readers:
    """One server's visitors. Every server gets the same ones, in the same order."""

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
    workload: Workload,
    bundle: Bundle,
    folder: Path,
    readers: int,
    seconds: float,
    released: Path | None,
) -> dict[str, Any]:
    """`released` is a checkout of the first release. It runs as it comes, and also with a reader
    cache that holds everyone."""
    real = [body["history"][-50:] for body in workload.requests() if body["history"]]
    articles, rng = [a.id for a in workload.corpus.data.articles[:2000]], random.Random(0)
    histories = [[*real[n % len(real)][1:], rng.choice(articles)] for n in range(readers)]
    setups: dict[str, tuple[Path | None, tuple[object, ...]]] = {
        throughput.OURS: (None, ("--model", bundle.path))
    }
    if released:
        model = "--model", _in_format_1(bundle, folder / "released")
        setups["released"] = released, model
        setups["released, every reader cached"] = released, (*model, "--reader-cache", 10 * readers)
    servers, visitors = {}, {}
    with ExitStack() as stack:
        for name, (checkout, flags) in setups.items():
            flags += "--state", folder / name, "--workers", 1, *throughput.UNLIMITED
            servers[name] = server = stack.enter_context(
                started("service", *flags, checkout=checkout)
            )
            visitors[server.url] = Readers(histories, articles)
            visitors[server.url].settle(server)
            server.freeze()

        def load(session: aiohttp.ClientSession, url: str) -> Any:
            return visitors[url].load(session, url)

        saturated = throughput.saturated_rates(servers, load, seconds)
        results = throughput.capacities(servers, saturated, load, seconds)
    ours, *others = (result["rps"] for result in results.values())
    ratios = {
        f"vs_{n}": throughput.ratio(ours, r) for n, r in zip([*results][1:], others, strict=True)
    }
    return {"readers": readers, "saturated_rps": saturated, "servers": results} | ratios


def _in_format_1(bundle: Bundle, folder: Path) -> Path:
    """The networks and the encodings are the same. Only the manifest differs."""
    fields: dict[str, Any] = bundle.manifest.model_dump(mode="json") | {"format": 1, "live": {}}
    del fields["weights"], fields["config"]["common_words"]
    (shutil.copytree(bundle.path, folder) / MANIFEST).write_bytes(orjson.dumps(fields))
    return folder
