"""Redis is killed, paused, restarted and flushed under load; the service is killed as it writes."""

import random
import time
from contextlib import ExitStack

import httpx
import redis

from loadtest import traffic
from loadtest.drills.ledger import Ledger
from loadtest.drills.site import Figures, Site, all_answered, client_of, under_load
from loadtest.processes import eventually


def redis_faults(site: Site, rounds: int = 3, seconds: float = 6, workers: int = 2) -> Figures:
    """Each fault lasts `seconds` from when the service notices it."""
    ledger, recoveries = Ledger(), list[float]()
    with ExitStack() as stack:
        store = stack.enter_context(site.redis())
        server = stack.enter_context(site.service(workers=workers, core=None))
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
            "every read gets a full page": all_answered(reads)
            and all(len(read.answer["items"]) == 10 for read in reads),
            "reads say what was degraded": any("stale_catalogue" in r.degraded for r in reads),
            "writes get a 200 or a 503": set(ledger.statuses) == {200, 503},
            "no write is lost or torn": not audit["lost"] and not audit["torn"],
            "a flush loses no article": whole,
        },
    }


def kills(site: Site, count: int = 20) -> Figures:
    """`kill -9` at a random moment. On Redis, every other one takes Redis down too."""
    figures: Figures = {"kept": {}}
    moments = random.Random(0)
    for store in ("state", "redis"):
        ledger = Ledger()
        with ExitStack() as stack:
            shared = stack.enter_context(site.redis())
            for number in range(count):
                with site.service(store, core=None) as server, ledger.writing(server.url, 0.002):
                    enough = ledger.acknowledged + 5
                    eventually(lambda: ledger.acknowledged > enough)  # noqa: B023
                    time.sleep(moments.uniform(0, 0.3))
                    server.kill()
                    if store == "redis" and number % 2 == 0:
                        shared.kill()
                        shared = stack.enter_context(site.redis())
            with site.service(store, core=None) as server, client_of(server) as client:
                audit = ledger.audit(client)
        name = "sqlite" if store == "state" else store
        figures[name] = {"kills": count, **audit}
        figures["kept"][f"no write to {name} is lost or torn"] = not audit["lost"] + audit["torn"]
    return figures


def _flush(url: str, client: httpx.Client) -> tuple[float, bool]:
    """How long until writes are taken again, and whether Redis then has every article."""
    articles = client.get("/articles").json()["total"]
    with redis.Redis.from_url(url) as store:
        store.flushall()
        began = time.perf_counter()
        eventually(lambda: client.put("/pins", json={"pins": []}).is_success)
        seconds = time.perf_counter() - began
        eventually(lambda: not client.get("/readyz").json()["degraded"])
        return seconds, store.hlen("gateformer:articles") == articles
