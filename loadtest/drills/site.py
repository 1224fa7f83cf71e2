"""What a drill runs on: a private copy of a model, its readers, and servers on loopback."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from gateformer.wire.article import Article
from loadtest.processes import DURABLE, Server, free_port, service, started_redis
from loadtest.traffic import Load, calls, capacity
from loadtest.visitors import PUBLIC
from model_store import pointer
from model_store.bundle import Bundle

Findings = dict[str, Any]
"""What a drill measured. `kept` names each promise, and says whether it held."""
MEDIAN_HISTORY_LOG, HISTORY_SPREAD = 2.9, 1.1
"""Log-normal with a median of 18 articles and a mean of 33, close to MIND's."""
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
        version, models = self.bundle.manifest.version, self.folder / "models"
        if not models.exists():
            shutil.copytree(self.bundle.path, models / version)
            pointer.move(models, version)
        return models

    @cached_property
    def articles(self) -> list[Article]:
        return list(self.bundle.articles())

    @cached_property
    def ids(self) -> list[str]:
        return [article.id for article in self.articles]

    @cached_property
    def feeds(self) -> list[dict[str, Any]]:
        """Requests for the whole catalogue, each with a history of its own."""
        rng, ids = np.random.default_rng(0), np.array(self.ids, object)
        lengths = rng.lognormal(MEDIAN_HISTORY_LOG, HISTORY_SPREAD, 10_000).clip(1, 1000)
        return [{"history": rng.choice(ids, int(n)).tolist()} for n in lengths]

    def readers(self, server: Server, rate: float, **options: Any) -> Load:
        return Load(calls(f"{server.url}/recommend", cycle(self.feeds)), rate, **options)

    def capacity(self, server: Server, seconds: float) -> float:
        """By histories that `readers` do not bring soon, which would find them cached."""
        return capacity(calls(f"{server.url}/recommend", cycle(self.feeds[4000:])), seconds)

    def events(self, server: Server, rate: float) -> Load:
        """In each call a reader sees ten of the first 2,000 articles, and clicks one."""
        rng, ids = np.random.default_rng(0), np.array(self.ids[:2000], object)

        def view(reader: int) -> dict[str, Any]:
            seen = [{"user_id": f"reader-{reader}", "article_id": i} for i in rng.choice(ids, 10)]
            shown = [event | {"type": "impression"} for event in seen]
            return {"events": [*shown, seen[0] | {"type": "click"}]}

        return Load(calls(f"{server.url}/events", map(view, cycle(range(2000)))), rate)

    def news(self, name: str, count: int) -> list[dict[str, str]]:
        """Articles of a real length, whose texts no store has seen."""
        return [
            {"id": f"{name}-{n}", "title": f"{name} {n} {a.title}", "abstract": a.abstract}
            for n, a in zip(range(count), cycle(self.articles))
        ]

    @property
    def address(self) -> tuple[Path, str | None]:
        """The store's folder and URL. `store` is `sqlite`, `redis` or the URL itself."""
        urls = {"sqlite": None, "redis": f"redis://127.0.0.1:{self.redis_port}"}
        return self.folder / "state", urls.get(self.store, self.store)

    def redis(self) -> AbstractContextManager[Server]:
        """With the settings that durability needs, and with what the last one left on disk."""
        return started_redis(self.folder, self.redis_port, *DURABLE)

    def service(self, **options: Any) -> AbstractContextManager[Server]:
        """With its public routes. `options` are those of `processes.service`."""
        (state, url), variables = self.address, PUBLIC | UNRATED | options.pop("variables", {})
        flags = [*(("--redis", url) if url else ()), *self.flags]
        return service(self.models, state, *flags, variables=variables, **options)

    @contextmanager
    def served(self, **options: Any) -> Iterator[Server]:
        """The service, and its Redis if it needs one."""
        with ExitStack() as stack:
            if self.store == "redis":
                stack.enter_context(self.redis())
            yield stack.enter_context(self.service(**options))
