"""The figures from which to size a site: what a worker answers, and what Redis spends on it."""

import asyncio
import random
import time
import uuid
from contextlib import closing
from functools import partial
from typing import Any

import orjson
import redis

from loadtest import traffic
from loadtest.drills.overload import capacity
from loadtest.drills.site import Findings, Site, all_answered, client_of, under_load
from loadtest.processes import pinned
from service.stores.base import Retention
from service.stores.events import Events
from service.stores.redis.keys import TAG
from service.stores.redis.store import RedisStore

BATCH, CLICKS, RAIL, FEEDS = 1000, 50, 10, 5


def sizing(site: Site, readers: int = 5000, seconds: float = 8) -> Findings:
    """One worker on one core, and more readers than its reader cache holds.

    Each has 50 clicks, and then sees five rails under a test: once with no event ids, and once with
    random ones. An event's bytes are those that go with it, so they include its counts.
    """
    with (
        site.redis() as store,
        site.service("redis") as server,
        client_of(server) as client,
        redis.Redis.from_url(store.url) as raw,
        closing(RedisStore(store.url)) as pruner,
        pinned(-1),
    ):

        def spent() -> tuple[float, float]:
            """Bytes and CPU seconds. The change log and buffers do not grow, and are left out."""
            info: Any = raw.info()
            log: Any = raw.memory_usage(f"gateformer:{TAG}changes", 0) or 0
            passing = log + info["mem_clients_normal"] + info["mem_aof_buffer"]
            return info["used_memory"] - passing, info["used_cpu_user"] + info["used_cpu_sys"]

        def cost_of(events: list[dict[str, Any]]) -> dict[str, float]:
            batches = (events[n : n + BATCH] for n in range(0, len(events), BATCH))
            calls = [orjson.dumps({"events": batch}) for batch in batches]
            before, began = spent(), time.perf_counter()
            for call in calls:
                client.post("/events", content=call).raise_for_status()
            rate, full = len(events) / (time.perf_counter() - began), spent()
            lookups = cpu_per_feed()[1]
            unpruned = spent()
            pruner.prune(Retention(0, 1e9, 1e9, 1e9), time.time() + 1)
            Events(pruner).expire(time.time() + 1)
            pruned = spent()
            return {
                "per_second": round(rate),
                "bytes": round((full[0] - pruned[0]) / len(events), 1),
                "lasting_bytes_per_reader": round((pruned[0] - before[0]) / readers),
                "cpu_us_to_store": round(1e6 * (full[1] - before[1]) / len(events), 1),
                "cpu_us_to_prune": round(1e6 * (pruned[1] - unpruned[1]) / len(events), 1),
                "cpu_us_per_feed": round(1e6 * lookups),
            }

        def cpu_per_feed() -> tuple[float, float]:
            """Feeds a second by `user_id`, and Redis's seconds for each."""
            before, by_id = spent(), [orjson.dumps({"user_id": name}) for name in names]
            rate = asyncio.run(_saturated(f"{server.url}/recommend", by_id, seconds))
            return rate, (spent()[1] - before[1]) / (rate * seconds)

        names, seeded = [f"{n:032x}" for n in map(random.getrandbits, [128] * readers)], spent()[0]
        halves = [{"name": name, "share": 0.5} for name in "ab"]
        test = (
            client.put("/rails/home", json={"variants": halves}).raise_for_status().json()["test"]
        )
        views = partial(_views, names, [a.id for a in site.articles[:2000]], f"~home~{test}~0")
        costs = {
            "click": cost_of(views("click", CLICKS, 1, ids=True)),
            "impression": cost_of(views("impression", FEEDS, RAIL, ids=False)),
            "impression_with_an_id": cost_of(views("impression", FEEDS, RAIL, ids=True)),
        }
        with_history, with_id = capacity(site, server, seconds), cpu_per_feed()[0]
        loads = (
            (f"{server.url}/recommend", site.feeds, with_history / 2),
            (f"{server.url}/events", site.page_views, 20),
        )
        _, (half, _) = under_load(lambda: time.sleep(seconds), *loads)
        memory = server.mebibytes()
    return {
        "articles": len(site.articles),
        "worker": {
            "rps_with_history": round(with_history),
            "rps_with_user_id": round(with_id),
            "at_half_of_that": traffic.summary(half),
            "mib": memory,
        },
        "redis": {"bytes_per_article": round(seeded / len(site.articles)), **costs},
        "kept": {
            "every reader is answered": all_answered(half),
            "an impression takes at most 60 bytes": costs["impression"]["bytes"] <= 60,
        },
    }


def _views(
    readers: list[str], articles: list[str], mark: str, kind: str, each: int, size: int, ids: bool
) -> list[dict[str, Any]]:
    """`each` pages of `size` articles for every reader. Two in a row are never one reader's."""
    rng = random.Random(f"{kind}{ids}")
    return [
        {"type": kind, "user_id": reader, "article_id": id_, "position": position}
        | {"request_id": request_id, "event_id": str(uuid.uuid4()) if ids else None}
        for _ in range(each)
        for reader in readers
        for request_id in [rng.randbytes(12).hex() + mark]
        for position, id_ in enumerate(rng.sample(articles, size), 1)
    ]


async def _saturated(url: str, bodies: list[bytes], seconds: float) -> float:
    async with traffic.connections() as session:
        return await traffic.saturated_rate(session, url, bodies, seconds)
