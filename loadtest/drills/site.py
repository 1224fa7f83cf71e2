"""What a drill runs on: a private copy of a model, its readers, and servers on loopback."""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import httpx
import numpy as np
import orjson

from gateformer.wire.article import Article
from loadtest import traffic
from loadtest.processes import DURABLE, Server, free_port, started, started_redis
from model_store import pointer
from model_store.bundle import Bundle

Result = TypeVar("Result")
Findings = dict[str, Any]
"""What a drill measured. `kept` names each promise, and says whether it held."""
MEDIAN_HISTORY_LOG, HISTORY_SPREAD = 2.9, 1.1
"""Log-normal with a median of 18 articles and a mean of 33, close to MIND's."""
LONGEST_SECONDS = 3600
STORES = "sqlite", "redis"
UNRATED = {"GATEFORMER_ADDRESS_RATE": "1000000000", "GATEFORMER_NEW_READERS": "1000000000"}
"""Or the public routes would refuse most of one machine's requests before reading them."""


@dataclass
class Site:
    bundle: Bundle
    folder: Path
    rate: float = 50
    """Readers' requests a second while a fault is made."""
    flags: Sequence[object] = ()
    store: str = "redis"
    redis_port: int = field(default_factory=free_port)

    @cached_property
    def models(self) -> Path:
        version = self.bundle.manifest.version
        shutil.copytree(self.bundle.path, self.folder / "models" / version)
        pointer.move(self.folder / "models", version)
        return self.folder / "models"

    @cached_property
    def articles(self) -> list[Article]:
        return list(self.bundle.articles())

    @cached_property
    def feeds(self) -> list[bytes]:
        """Requests for the whole catalogue, too many for the reader cache to help."""
        rng, ids = np.random.default_rng(0), np.array([article.id for article in self.articles])
        lengths = rng.lognormal(MEDIAN_HISTORY_LOG, HISTORY_SPREAD, 10_000).clip(1, 1000)
        return [orjson.dumps({"history": rng.choice(ids, int(n)).tolist()}) for n in lengths]

    @cached_property
    def page_views(self) -> list[bytes]:
        """Bodies for `/events`: a reader sees ten of the first 2,000 articles, and clicks one."""
        rng, ids = np.random.default_rng(0), [article.id for article in self.articles[:2000]]
        kinds = ["impression"] * 10 + ["click"]

        def view(reader: int) -> bytes:
            shown = [ids[row] for row in rng.integers(len(ids), size=10)]
            events = [
                {"type": kind, "user_id": f"reader-{reader}", "article_id": id_}
                for kind, id_ in zip(kinds, [*shown, shown[0]], strict=True)
            ]
            return orjson.dumps({"events": events})

        return [view(reader) for reader in range(2000)]

    def news(self, name: str, count: int) -> list[dict[str, str]]:
        """Articles of a real length, whose texts no store has seen."""
        sources = (self.articles[number % len(self.articles)] for number in range(count))
        return [
            {"id": f"{name}-{n}", "title": f"{name} {n} {a.title}", "abstract": a.abstract}
            for n, a in enumerate(sources)
        ]

    def redis(self) -> AbstractContextManager[Server]:
        """With the settings that durability needs, and with what the last one left on disk."""
        return started_redis(self.folder, self.redis_port, *DURABLE)

    def service(
        self, store: str | Path = "", workers: int = 1, core: int | None = 0, **variables: str
    ) -> AbstractContextManager[Server]:
        """`store` is one of `STORES`, a Redis's URL or a folder. By default it is the site's."""
        state, url = (store, None) if isinstance(store, Path) else self.address(store or self.store)
        where = ("--redis", url) if url else ("--state", state)
        variables["GATEFORMER_STATE"] = str(state)  # which a service on Redis uses too
        flags = "--model", self.models, *where, "--workers", workers
        return started("service", *flags, *self.flags, core=core, variables=variables)

    def address(self, store: str) -> tuple[Path, str | None]:
        urls = {"sqlite": None, "redis": f"redis://127.0.0.1:{self.redis_port}"}
        return self.folder / "state", urls.get(store, store)


def client_of(server: Server) -> httpx.Client:
    return httpx.Client(base_url=server.url, timeout=120, trust_env=False)


def under_load(
    script: Callable[[], Result], *loads: tuple[str, Sequence[bytes], float], **options: Any
) -> tuple[Result, list[list[traffic.Outcome]]]:
    """Each load is a URL, its bodies and their rate. They run for as long as the script does."""

    async def run() -> tuple[Result, list[list[traffic.Outcome]]]:
        acting = asyncio.create_task(asyncio.to_thread(script))
        async with traffic.connections() as session:
            outcomes = await asyncio.gather(
                *(
                    traffic.at_fixed_rate(
                        session, *load, LONGEST_SECONDS, done=acting.done, **options
                    )
                    for load in loads
                )
            )
        return await acting, outcomes

    return asyncio.run(run())


def all_answered(outcomes: Sequence[traffic.Outcome]) -> bool:
    return {outcome.status for outcome in outcomes} == {200}
