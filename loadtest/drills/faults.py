"""Redis is killed, paused, restarted, flushed and replaced by its replica, all under load."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import redis

from loadtest.drills.ledger import Ledger
from loadtest.drills.site import Findings, Site
from loadtest.processes import DURABLE, Server, eventually, free_port, started_redis
from loadtest.traffic import Load, under_load
from service.stores import open_store


def redis_faults(site: Site, rounds: int = 3, seconds: float = 6, workers: int = 2) -> Findings:
    """Each fault lasts `seconds` from when the service notices it."""
    site, ledger, recoveries = replace(site, store="redis"), Ledger(), []
    with ExitStack() as stack:
        store = stack.enter_context(site.redis())
        server = stack.enter_context(site.service(workers=workers))
        reads = site.readers(server, site.rate, keeps_bodies=True)
        with under_load(reads):
            with under_load(writes := ledger.writes(server, pause=0.1)):
                ledger.wait_for(1)
                for fault in [Server.freeze, Server.kill] * rounds:
                    fault(store)
                    eventually(lambda: server.call("GET", "/readyz")["degraded"])
                    time.sleep(seconds)
                    if fault is Server.kill:
                        store = stack.enter_context(site.redis())
                    store.thaw()
                    recoveries.append(_recovery(server))
                    ledger.wait_for(1)
                    time.sleep(seconds / 3)
            _recovery(server)
            audit, articles = ledger.audit(server), server.call("GET", "/articles")["total"]
            stack.enter_context(redis.Redis.from_url(store.url)).flushall()
            refill = _recovery(server)
        left = stack.enter_context(closing(open_store(*site.address))).article_count()
    figures = _findings(reads, writes, audit)
    figures["kept"] |= {
        "reads say what was degraded": "stale_catalogue" in figures["reads"]["degraded"],
        "no write is lost": not audit["lost"],
        "a flush loses no article": left == articles,
    }
    return {"slowest_recovery_seconds": max(recoveries), "refill_seconds": refill, **figures}


def failover(
    site: Site, seconds: float = 6, sentinels: int = 3, patience_ms: int = 2000
) -> Findings:
    """The primary is killed, and after `patience_ms` the Sentinels promote its replica."""
    with (
        site.redis() as primary,
        watched(site, sentinels, patience_ms) as url,
        replace(site, store=url).service() as server,
    ):
        ledger, reads = Ledger(), site.readers(server, site.rate, keeps_bodies=True)
        with under_load(reads, writes := ledger.writes(server, pause=0.02)):
            ledger.wait_for(1)
            time.sleep(seconds)
            primary.kill()
            pause = _recovery(server)
            ledger.wait_for(1)
            time.sleep(seconds)
        _recovery(server)
        return {"seconds_without_writes": pause, **_findings(reads, writes, ledger.audit(server))}


@contextmanager
def watched(site: Site, sentinels: int, patience_ms: int) -> Iterator[str]:
    """Gives the site's Redis a replica and Sentinels, and yields their URL."""
    primary, ports = f"127.0.0.1 {site.redis_port}", [free_port() for _ in range(sentinels)]
    (folder := site.folder / "replica").mkdir()
    with ExitStack() as stack:
        clients = (redis.Redis("127.0.0.1", port) for port in (site.redis_port, *ports))
        first, *watchers = map(stack.enter_context, clients)
        first.config_set("repl-diskless-sync-delay", 0)
        flags = *DURABLE, "--replicaof", *primary.split()
        stack.enter_context(started_redis(folder, free_port(), *flags))
        eventually(lambda: "'online'" in str(first.info("replication")))
        for port in ports:
            (settings := folder / f"{port}.conf").write_text(
                f"sentinel monitor site {primary} {sentinels // 2 + 1}\n"
                f"sentinel down-after-milliseconds site {patience_ms}\n"
                f"sentinel failover-timeout site {5 * patience_ms}\n"
            )
            stack.enter_context(started_redis(folder, port, mode=(settings, "--sentinel")))

        def is_set(watcher: Any) -> bool:
            known = watcher.sentinel_master("site")
            return (known["num-slaves"], known["num-other-sentinels"]) == (1, sentinels - 1)

        eventually(lambda: all(map(is_set, watchers)))
        yield f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in ports)}/site"


def _recovery(server: Server) -> float:
    """Waits until nothing is degraded, and returns the seconds until a write was taken."""
    began = time.perf_counter()
    eventually(lambda: server.client.put("/pins", json={"pins": []}).is_success)
    seconds = time.perf_counter() - began
    eventually(lambda: not server.call("GET", "/readyz")["degraded"])
    return round(seconds, 2)


def _findings(reads: Load, writes: Load, audit: dict[str, int]) -> Findings:
    pages = (answer.body["items"] for answer in reads.answers.values())
    return {
        "reads": reads.summary(),
        "writes": dict(writes.statuses),
        **audit,
        "kept": {
            "every read gets a full page": reads.is_answered and {*map(len, pages)} == {10},
            "writes get a 200 or a 503": writes.statuses.keys() == {200, 503},
            "no write is torn": not audit["torn"],
        },
    }
