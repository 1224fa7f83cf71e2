"""A reader with very many events is erased while others are served."""

import time
from typing import Any

import redis

from loadtest import traffic
from loadtest.drills.site import Findings, Site, all_answered, client_of, under_load
from loadtest.processes import eventually

READER, BATCH = "the-crawler", 1000


def erasure(site: Site, events: int = 200_000) -> Findings:
    ids = [article.id for article in site.articles[:2000]]
    with (
        site.redis() as store,
        site.service(core=None) as server,
        client_of(server) as client,
        redis.Redis.from_url(store.url) as raw,
    ):
        for first in range(0, events, BATCH):
            batch = [
                {"type": "impression" if n % 10 else "click", "article_id": ids[n % len(ids)]}
                | {"user_id": READER, "event_id": f"{READER}-{n}", "request_id": f"r{n // 10}"}
                for n in range(first, first + BATCH)
            ]
            client.post("/events", json={"events": batch}).raise_for_status()
        raw.config_set("rdbcompression", "no")
        raw.config_set("slowlog-log-slower-than", 1000)

        def has_traces() -> bool:
            if site.store == "redis":
                raw.save()
            files = site.folder.glob("dump.rdb" if site.store == "redis" else "state/*")
            return any(READER.encode() in path.read_bytes() for path in files)

        def erase() -> tuple[float, Any, float]:
            raw.slowlog_reset()
            began = time.perf_counter()
            client.delete(f"/users/{READER}").raise_for_status()
            answered, slow = time.perf_counter() - began, raw.slowlog_get(128)
            eventually(lambda: not has_traces())
            return answered, slow, time.perf_counter() - began

        was_there = has_traces()
        others = f"{server.url}/recommend", [b'{"user_id": "another"}'], site.rate
        (answered, slow, gone), (reads,) = under_load(erase, others)
    return {
        "answered_after_seconds": round(answered, 1),
        "bytes_gone_after_seconds": round(gone, 1),
        "longest_redis_command_ms": max((entry["duration"] / 1000 for entry in slow), default=None),
        "reads": traffic.summary(reads),
        "kept": {
            "the search finds the reader before, and not after": was_there,
            "every other reader is answered in full": all_answered(reads)
            and not any(read.degraded for read in reads),
        },
    }
