"""Redis is killed, paused, restarted, flushed and replaced by its replica, all under load."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import httpx
import redis

from loadtest import traffic
from loadtest.drills.ledger import Ledger
from loadtest.drills.site import Findings, Site, all_answered, client_of, under_load
from loadtest.processes import DURABLE, eventually, free_port, running, started_redis
from service.stores.redis.keys import TAG


def redis_faults(site: Site, rounds: int = 3, seconds: float = 6, workers: int = 2) -> Findings:
    """Each fault lasts `seconds` from when the service notices it."""
    ledger, recoveries = Ledger(), list[float]()
    with ExitStack() as stack:
        store = stack.enter_context(site.redis())
        server = stack.enter_context(site.service("redis", workers=workers, core=None))
        client = stack.enter_context(client_of(server))
        eventually(lambda: server.log().count('"serving ') == workers)

        def degraded() -> bool:
            return bool(client.get("/readyz").json()["degraded"])

        def outage() -> None:
            eventually(degraded)
            time.sleep(seconds)

        def recover() -> None:
            began, before = time.perf_counter(), ledger.acknowledged
            eventually(lambda: not degraded() and ledger.acknowledged > before)
            recoveries.append(time.perf_counter() - began)
            time.sleep(seconds / 3)

        def script() -> tuple[dict[str, int], float, bool]:
            nonlocal store
            with ledger.writing(server.url, pause=0.1):
                eventually(lambda: ledger.acknowledged)
                for _ in range(rounds):
                    store.freeze()
                    outage()
                    store.thaw()
                    recover()
                    store.kill()
                    outage()
                    store = stack.enter_context(site.redis())
                    recover()
            eventually(lambda: not degraded())
            return ledger.audit(client), *_flush(store.url, client)

        readers = f"{server.url}/recommend", site.feeds, site.rate
        (audit, refill, whole), (reads,) = under_load(script, readers, keep=("degraded", "items"))
    return {
        "reads": traffic.summary(reads),
        "writes": dict(ledger.statuses),
        **audit,
        "slowest_recovery_seconds": round(max(recoveries), 2),
        "refill_seconds": round(refill, 2),
        "kept": {
            "every read gets a full page": _are_full(reads),
            "reads say what was degraded": any("stale_catalogue" in r.degraded for r in reads),
            "writes get a 200 or a 503": set(ledger.statuses) == {200, 503},
            "no write is lost or torn": not audit["lost"] and not audit["torn"],
            "a flush loses no article": whole,
        },
    }


def failover(
    site: Site, seconds: float = 6, sentinels: int = 3, patience_ms: int = 2000
) -> Findings:
    """The primary is killed, and after `patience_ms` the Sentinels promote its replica."""
    ledger = Ledger()
    with ExitStack() as stack:
        primary = stack.enter_context(site.redis())
        url = stack.enter_context(watched(site, sentinels, patience_ms))
        server = stack.enter_context(site.service(url, core=None))
        client = stack.enter_context(client_of(server))

        def script() -> float:
            with ledger.writing(server.url, pause=0.02):
                eventually(lambda: ledger.acknowledged)
                time.sleep(seconds)
                primary.kill()
                began = time.perf_counter()
                eventually(lambda: client.put("/pins", json={"pins": []}).is_success)
                pause, before = time.perf_counter() - began, ledger.acknowledged
                eventually(lambda: ledger.acknowledged > before)
                time.sleep(seconds)
            eventually(lambda: not client.get("/readyz").json()["degraded"])
            return pause

        readers = f"{server.url}/recommend", site.feeds, site.rate
        pause, (reads,) = under_load(script, readers, keep=("degraded", "items"))
        audit = ledger.audit(client)
    return {
        "reads": traffic.summary(reads),
        "writes": dict(ledger.statuses),
        **audit,
        "seconds_without_writes": round(pause, 1),
        "kept": {
            "every read gets a full page": _are_full(reads),
            "writes get a 200 or a 503": set(ledger.statuses) == {200, 503},
            "no write is torn": not audit["torn"],
        },
    }


@contextmanager
def watched(site: Site, sentinels: int, patience_ms: int) -> Iterator[str]:
    """Gives the site's Redis a replica and Sentinels, and yields their URL."""
    primary, ports = f"127.0.0.1 {site.redis_port}", [free_port() for _ in range(sentinels)]
    (folder := site.folder / "replica").mkdir()
    with ExitStack() as stack:
        first = stack.enter_context(redis.Redis(port=site.redis_port, host="127.0.0.1"))
        first.config_set("repl-diskless-sync-delay", 0)
        flags = *DURABLE, "--replicaof", *primary.split()
        stack.enter_context(started_redis(folder, free_port(), *flags))
        eventually(lambda: "'online'" in str(first.info("replication")))
        watchers: list[Any] = []
        for port in ports:
            (settings := folder / f"{port}.conf").write_text(
                f"port {port}\nbind 127.0.0.1\n"
                f"sentinel monitor site {primary} {sentinels // 2 + 1}\n"
                f"sentinel down-after-milliseconds site {patience_ms}\n"
                f"sentinel failover-timeout site {5 * patience_ms}\n"
            )
            watchers.append(stack.enter_context(redis.Redis(port=port, host="127.0.0.1")))
            command = ["redis-server", settings, "--sentinel"]
            stack.enter_context(running(command, "a Sentinel", watchers[-1].ping))

        def is_set(watcher: Any) -> bool:
            known = watcher.sentinel_master("site")
            return (known["num-slaves"], known["num-other-sentinels"]) == (1, sentinels - 1)

        eventually(lambda: all(map(is_set, watchers)))
        yield f"redis+sentinel://{','.join(f'127.0.0.1:{port}' for port in ports)}/site"


def _are_full(reads: list[traffic.Outcome]) -> bool:
    return all_answered(reads) and all(len(read.answer["items"]) == 10 for read in reads)


def _flush(url: str, client: httpx.Client) -> tuple[float, bool]:
    """How long until writes are taken again, and whether Redis then has every article."""
    articles = client.get("/articles").json()["total"]
    with redis.Redis.from_url(url) as store:
        store.flushall()
        began = time.perf_counter()
        eventually(lambda: client.put("/pins", json={"pins": []}).is_success)
        seconds = time.perf_counter() - began
        eventually(lambda: not client.get("/readyz").json()["degraded"])
        return seconds, store.hlen(f"gateformer:{TAG}articles") == articles
