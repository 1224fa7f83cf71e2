"""The figures from which to size a site: what a worker answers, and what Redis spends on it."""

import asyncio
import random
import time
import uuid
from itertools import pairwise
from typing import Any

import orjson
import redis

from loadtest import traffic
from loadtest.drills.overload import capacity
from loadtest.drills.site import Figures, Site, all_answered, client_of, under_load
from loadtest.processes import pinned
from service.stores.base import Retention
from service.stores.redis import RedisStore

BATCH, CLICKS = 1000, 50


def sizing(site: Site, readers: int = 5000, seconds: float = 8) -> Figures:
    """One worker on one core. Events carry all their fields, and are clicks, the dearer kind.

    Each reader has 50, and there are more readers than the reader cache holds.
    """
    with (
        site.redis() as store,
        site.service() as server,
        client_of(server) as client,
        redis.Redis.from_url(store.url) as raw,
        pinned(-1),
    ):

        def spent() -> tuple[float, float]:
            """Bytes and CPU seconds, with the change log's share of the bytes left out."""
            info: Any = raw.info()
            log: Any = raw.memory_usage("gateformer:changes", 0) or 0
            return info["used_memory"] - log, info["used_cpu_user"] + info["used_cpu_sys"]

        rng = random.Random(0)
        ids, stages = [article.id for article in site.articles[:2000]], [spent()]
        events = [
            {
                "type": "click",
                "user_id": f"{reader:032}",
                "article_id": ids[rng.randrange(len(ids))],
            }
            | {"position": n, "event_id": uuid.uuid4().hex, "request_id": uuid.uuid4().hex[:24]}
            for reader in range(readers)
            for n in range(CLICKS)
        ]
        calls = [
            orjson.dumps({"events": events[n : n + BATCH]}) for n in range(0, len(events), BATCH)
        ]
        began = time.perf_counter()
        for call in calls:
            client.post("/events", content=call).raise_for_status()
        intake = len(events) / (time.perf_counter() - began)
        stages.append(spent())
        (pruner := RedisStore(store.url)).prune(Retention(0, 1e9, 1e9, 1e9), time.time() + 1)
        pruner.close()
        stages.append(spent())

        with_history = capacity(site, server, seconds)
        by_id = [orjson.dumps({"user_id": f"{reader:032}"}) for reader in range(readers)]
        before = spent()
        with_id = asyncio.run(_saturated(f"{server.url}/recommend", by_id, seconds))
        lookup = (spent()[1] - before[1]) / (with_id * seconds)
        loads = (
            (f"{server.url}/recommend", site.feeds, with_history / 2),
            (f"{server.url}/events", site.page_views, 20),
        )
        _, (half, _) = under_load(lambda: time.sleep(seconds), *loads)
        memory = server.mebibytes()
    (seeded, _), (full, _), (pruned, _) = stages
    cpu = [after[1] - before[1] for before, after in pairwise(stages)]
    return {
        "articles": len(site.articles),
        "worker": {
            "rps_with_history": round(with_history),
            "rps_with_user_id": round(with_id),
            "at_half_of_that": traffic.summary(half),
            "events_per_second": round(intake),
            "mib": memory,
        },
        "redis": {
            "bytes_per_article": round(seeded / len(site.articles)),
            "bytes_per_event": round((full - pruned) / len(events)),
            "bytes_per_reader": round((pruned - seeded) / readers),
            "cpu_us_to_store_an_event": round(1e6 * cpu[0] / len(events), 1),
            "cpu_us_to_prune_an_event": round(1e6 * cpu[1] / len(events), 1),
            "cpu_us_per_history": round(1e6 * lookup),
        },
        "kept": {"every reader is answered": all_answered(half)},
    }


async def _saturated(url: str, bodies: list[bytes], seconds: float) -> float:
    async with traffic.connections() as session:
        return await traffic.saturated_rate(session, url, bodies, seconds)
