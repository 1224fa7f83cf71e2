"""What the store spends on a page view, from which to size a site."""

import random
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import redis

from loadtest.drills.site import Findings, Site
from loadtest.processes import apart, eventually
from loadtest.traffic import Load, offer
from loadtest.visitors import Visitors, report_histories
from service.stores import open_store
from service.stores.base import Retention, Store
from service.stores.redis.connection import Connection

CLICKS, RAILS, AGES = 50, 5, 1e9


class Spent(NamedTuple):
    stored: float
    """The bytes in use, less buffers and the change log."""
    logged: float
    cpu_us: float
    """Redis's."""


def sizing(site: Site, readers: int = 5000, views: int = 5000) -> Findings:
    """Each reader has 50 clicks. Then come the widget's page views of each kind, and for each
    reader five rails of ten under a test, whose impressions a backend reports with no ids."""
    rng, ids, loads = random.Random(0), site.ids[:2000], []

    def view(kind: str) -> int:
        loads.append(Load(islice(visitors.page_views(server, kind), views)))
        offer(loads[-1])
        return views

    def show() -> int:
        halves = [{"name": name, "share": 0.5} for name in "ab"]
        test = server.call("PUT", "/rails/home", variants=halves)["test"]
        return server.report(
            {"type": "impression", "user_id": f"reader-{reader}", "article_id": id_}
            | {"position": position, "request_id": request_id}
            for reader in [*range(readers)] * RAILS
            for request_id in [f"{rng.randbytes(12).hex()}~home~{test}~0"]
            for position, id_ in enumerate(rng.sample(ids, 10), 1)
        )

    def cost(act: Callable[[], int]) -> dict[str, float]:
        """Emptying the change log may make the worker reload, so this waits until it follows."""
        figures, path = _cost(site, store, act), f"/rails/mark-{rng.getrandbits(32)}"
        server.call("PUT", path, public=False)
        eventually(
            lambda: (a := server.client.get(path)).is_success and "x-degraded" not in a.headers
        )
        return figures

    with site.served() as server, closing(open_store(*site.address)) as store, apart(server):
        seeded = _spent(site).stored
        histories = [rng.sample(ids, CLICKS) for _ in range(readers)]
        costs = {"reader": cost(lambda: report_histories(server, histories) // CLICKS)}
        visitors = Visitors(server, site.ids, readers)
        for kind in ("passer_by", "passer_by_behind_a_cdn", "reader"):
            costs[f"page_view_of_a_{kind}"] = cost(partial(view, kind))
        costs["impression"] = cost(show)
    kept = {"every reader is answered": all(load.is_answered for load in loads)}
    if site.store == "redis":
        kept["an impression takes at most 60 bytes"] = costs["impression"]["event_bytes"] <= 60
    return {"bytes_per_article": round(seeded / len(site.ids)), **costs, "kept": kept}


def _cost(site: Site, store: Store, act: Callable[[], int]) -> dict[str, float]:
    """Of each thing that `act` does. Its lasting bytes are those that pruning leaves."""
    before, began = _spent(site), time.perf_counter()
    count = act()
    rate, full = count / (time.perf_counter() - began), _spent(site)
    store.prune(Retention(0, AGES, AGES, changes=0), time.time() + 1)
    for family in store.families():
        store.drop_counters(family)
    pruned = _spent(site)
    sums = {
        "change_log_bytes": full.logged - before.logged,
        "event_bytes": full.stored - pruned.stored,
        "lasting_bytes": pruned.stored - before.stored,
    }
    if site.store == "redis":
        sums["redis_cpu_us"] = full.cpu_us - before.cpu_us
        sums["redis_cpu_us_to_prune"] = pruned.cpu_us - full.cpu_us
    return {"per_second": round(rate)} | {name: round(sums[name] / count, 1) for name in sums}


def _spent(site: Site) -> Spent:
    state, url = site.address
    if not url:
        sizes = """SELECT (page_count - freelist_count) * page_size,
            (SELECT total(length(payload)) FROM change_log)
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        with closing(sqlite3.connect(state / "store.sqlite")) as db:
            used, logged = db.execute(sizes).fetchone()
        return Spent(used - logged, logged, 0)
    with redis.Redis.from_url(url) as client:
        eventually(lambda: not client.info()["lazyfree_pending_objects"])  # what UNLINK removed
        info: Any = client.info()
        logged = client.memory_usage(f"{Connection(url, '').prefix}changes", samples=0) or 0
    used = info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]
    return Spent(used - logged, logged, 1e6 * (info["used_cpu_user"] + info["used_cpu_sys"]))
