"""A reader with very many events is erased while others are served."""

import time
from itertools import repeat

import redis

from loadtest.drills.site import Findings, Site
from loadtest.processes import eventually
from loadtest.traffic import Load, calls, under_load

READER = "the-crawler"


def erasure(site: Site, events: int = 200_000) -> Findings:
    ids = site.ids[:2000]
    with site.redis() as store, site.service() as server, redis.Redis.from_url(store.url) as raw:

        def has_traces() -> bool:
            raw.save()
            files = site.folder.glob("dump.rdb" if site.store == "redis" else "state/*")
            return any(READER.encode() in path.read_bytes() for path in files)

        server.report(
            {"type": "impression" if n % 10 else "click", "article_id": ids[n % len(ids)]}
            | {"user_id": READER, "event_id": f"{READER}-{n}", "request_id": f"r{n // 10}"}
            for n in range(events)
        )
        raw.config_set("rdbcompression", "no", "slowlog-log-slower-than", 1000)
        was_there = has_traces()
        reads = Load(calls(f"{server.url}/recommend", repeat({"user_id": "another"})), site.rate)
        with under_load(reads):
            raw.slowlog_reset()
            began = time.perf_counter()
            server.client.delete(f"/users/{READER}").raise_for_status()
            answered, slow = time.perf_counter() - began, raw.slowlog_get(128)
            eventually(lambda: not has_traces())
            gone = time.perf_counter() - began
    return {
        "answered_after_seconds": round(answered, 1),
        "bytes_gone_after_seconds": round(gone, 1),
        "longest_redis_command_ms": max((entry["duration"] / 1000 for entry in slow), default=None),
        "reads": reads.summary(),
        "kept": {
            "the search finds the reader before, and not after": was_there,
            "every other reader is answered in full": not reads.late,
        },
    }
