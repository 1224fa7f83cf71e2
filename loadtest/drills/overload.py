"""Load alone: five times a worker's capacity, a bulk upload beside readers, and a long mix."""

import time
from itertools import count, cycle

from loadtest.drills.site import Findings, Site
from loadtest.processes import Server, apart
from loadtest.traffic import Load, calls, offer, under_load

P99_LIMIT_MS, FLAT = 250, 1.05


def overload(site: Site, seconds: float = 60, times: float = 5) -> Findings:
    """The worker has one core, and the load has another. Events keep coming throughout."""
    with site.served() as server, apart(server):
        rate, events = site.capacity(server, seconds / 12), site.events(server, 10)
        before, recovering, after = (site.readers(server, rate / 2) for _ in range(3))
        with under_load(events):
            offer(before, seconds=seconds / 12)
            start, flood = server.mebibytes(), site.readers(server, times * rate)
            memory = _memory(server, [flood], seconds, 12)
            for calm in (recovering, after):
                offer(calm, seconds=seconds / 12)
    spells = {"before": before, "during": flood, "events": events, "after": after}
    found = {name: load.summary() for name, load in spells.items()}
    return {
        "capacity_rps": round(rate),
        "offered_rps": round(len(flood.answers) / seconds),
        "answered_rps": round(flood.statuses[200] / seconds),
        **found,
        "mib": {"before": start, "soon": memory[0], "peak": max(memory), "end": memory[-1]},
        "kept": {
            "only 200 and 429": {*flood.statuses, *events.statuses} <= {200, 429},
            "memory is flat": max(memory) < FLAT * start,
            "p99 under 250 ms": found["during"]["p99_ms"] < P99_LIMIT_MS,
            "normal again": not after.late
            and found["after"]["p50_ms"] < 1.5 * found["before"]["p50_ms"],
        },
    }


def upload(site: Site, articles: int = 1000, calls: int = 2, seconds: float = 2) -> Findings:
    """Readers take half of a core, and uploads of the largest size compete for it."""
    with site.served() as server, apart(server):
        rate = site.capacity(server, seconds) / 2
        offer(before := site.readers(server, rate), seconds=seconds)
        with under_load(during := site.readers(server, rate)):
            for call in range(calls):
                server.call("PUT", "/articles", articles=site.news(f"bulk{call}", articles))
    return {
        "readers_rps": round(rate),
        "before": before.summary(),
        "during": during.summary(),
        "kept": {
            "every reader is answered": during.is_answered,
            "p99 under 250 ms": during.summary()["p99_ms"] < P99_LIMIT_MS,
        },
    }


def soak(site: Site, seconds: float = 1800) -> Findings:
    """Reads, events and uploads. The first sixth is the warm-up, in which the caches fill."""
    with site.served() as server:
        by_id = ({"user_id": f"reader-{reader}"} for reader in cycle(range(2000)))
        # Mostly one article, and now and then a wire service's batch. Their ids come again.
        news = (site.news(f"soak{n % 20}", 1 if n % 20 else 50) for n in count(1))
        edited = ([a | {"title": f"{time.time()} {a['title']}"} for a in some] for some in news)
        mix = {
            "feeds": site.readers(server, 25),
            "feeds_by_id": Load(calls(f"{server.url}/recommend", by_id), 10),
            "explanations": Load(calls(f"{server.url}/explain", cycle(site.feeds)), 2),
            "events": site.events(server, 10),
            "uploads": Load(
                calls(f"{server.url}/articles", ({"articles": each} for each in edited), "PUT"), 0.5
            ),
        }
        memory = _memory(server, [*mix.values()], seconds, 30)
    growth = max(memory[5:]) / memory[4]
    return {
        "requests": {name: dict(load.statuses) for name, load in mix.items()},
        "mib": memory,
        "growth_percent": round(100 * (growth - 1), 2),
        "kept": {
            "no request fails": all(load.is_answered for load in mix.values()),
            "memory grows by under 5%": growth < FLAT,
        },
    }


def _memory(server: Server, loads: list[Load], seconds: float, samples: int) -> list[float]:
    memory = []
    with under_load(*loads):
        for _ in range(samples):
            time.sleep(seconds / samples)
            memory.append(server.mebibytes())
    return memory
