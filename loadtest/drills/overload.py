"""More than one worker can take: five times its capacity, and a bulk upload beside readers."""

import time

from loadtest import traffic
from loadtest.drills.site import Findings, Site, all_answered, client_of, under_load
from loadtest.processes import Server, pinned

P99_LIMIT_MS, FLAT = 250, 1.05


def overload(site: Site, seconds: float = 60, times: float = 5) -> Findings:
    """The worker has one core; the load and Redis have another. Events keep coming throughout."""
    with site.redis(), site.service() as server, pinned(-1):
        url, memory = f"{server.url}/recommend", []
        rate = capacity(site, server, seconds / 12)
        events = f"{server.url}/events", site.page_views, 10

        def watch_memory() -> None:
            for _ in range(12):
                time.sleep(seconds / 12)
                memory.append(server.mebibytes())

        def calm(spell: float) -> list[traffic.Outcome]:
            return under_load(lambda: time.sleep(spell), (url, site.feeds, rate / 2), events)[1][0]

        before = traffic.summary(calm(seconds / 12))
        memory.append(server.mebibytes())
        _, (flood, writes) = under_load(watch_memory, (url, site.feeds, times * rate), events)
        after = traffic.summary([o for o in calm(seconds / 6) if o.due >= seconds / 12])
    during = traffic.summary(flood)
    return {
        "capacity_rps": round(rate),
        "offered_rps": round(len(flood) / seconds),
        "answered_rps": round(during["statuses"].get(200, 0) / seconds),
        "before": before,
        "during": during,
        "events_during": traffic.summary(writes),
        "after": after,
        "mib": {"before": memory[0], "soon": memory[1], "peak": max(memory), "end": memory[-1]},
        "kept": {
            "only 200 and 429": {outcome.status for outcome in flood + writes} <= {200, 429},
            "memory is flat": max(memory) < FLAT * memory[0],
            "p99 under 250 ms": during["p99_ms"] < P99_LIMIT_MS,
            "normal again": list(after["statuses"]) == [200]
            and not after["degraded"]
            and after["p50_ms"] < 1.5 * before["p50_ms"],
        },
    }


def upload(site: Site, articles: int = 1000, calls: int = 2) -> Findings:
    """Readers take half of a core, and uploads of the largest size compete for it."""
    with site.redis(), site.service() as server, client_of(server) as client, pinned(-1):
        readers = f"{server.url}/recommend", site.feeds, capacity(site, server, 2) / 2
        batches = [site.news(f"bulk{call}", articles) for call in range(calls)]

        def put_all() -> None:
            for batch in batches:
                client.put("/articles", json={"articles": batch}).raise_for_status()

        _, (before,) = under_load(lambda: time.sleep(2), readers)
        _, (during,) = under_load(put_all, readers)
    return {
        "readers_rps": round(readers[2]),
        "before": traffic.summary(before),
        "during": traffic.summary(during),
        "kept": {
            "every reader is answered": all_answered(during),
            "p99 under 250 ms": traffic.summary(during)["p99_ms"] < P99_LIMIT_MS,
        },
    }


def capacity(site: Site, server: Server, seconds: float) -> float:
    return traffic.capacity(f"{server.url}/recommend", site.feeds[4000:], seconds)
