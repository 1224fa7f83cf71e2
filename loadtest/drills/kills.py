"""`kill -9` at random moments: while the service writes, and while it migrates an older store."""

import random
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from gateformer.errors import InputError
from loadtest.drills.ledger import Ledger
from loadtest.drills.site import Findings, Site
from loadtest.processes import Server, started_redis
from loadtest.traffic import under_load
from service.stores import open_store

MIGRATIONS_SHARE = 0.1


def kills(site: Site, count: int = 200, old: Path | None = None) -> Findings:
    """On each store. `old` is a folder with an earlier release's `store.sqlite` and `dump.rdb`."""
    figures: Findings = {"kept": {}}
    moments, early = random.Random(0), round(MIGRATIONS_SHARE * count) if old else 0
    for store in ("sqlite", "redis"):
        if old:
            own = replace(site, store=store, folder=site.folder / "old", flags=["--no-seed"])
            whole = _during_migrations(own, old, early, moments)
            figures["kept"][f"a killed migration of {store} ends as a whole one does"] = whole
        audit = _during_writes(replace(site, store=store), count - early, moments)
        figures[store] = {"kills": count, "during_a_migration": early, **audit}
        figures["kept"][f"no write to {store} is lost or torn"] = not audit["lost"] + audit["torn"]
    return figures


def _during_writes(site: Site, times: int, moments: random.Random) -> dict[str, int]:
    """On Redis, every other kill takes Redis down too."""
    ledger = Ledger()
    with ExitStack() as stack:
        shared = stack.enter_context(site.redis())
        for number in range(times):
            with site.service() as server, under_load(ledger.writes(server, pause=0.002)):
                ledger.wait_for(6)
                time.sleep(moments.uniform(0, 0.3))
                server.kill()
                if site.store == "redis" and number % 2 == 0:
                    shared.kill()
                    shared = stack.enter_context(site.redis())
        with site.service() as server:
            return ledger.audit(server)


def _during_migrations(site: Site, old: Path, times: int, moments: random.Random) -> bool:
    """A kill counts only if the next start has to migrate too. Once one need not, the store is
    compared with an undisturbed migration's, and the old one is copied again."""
    with _copy(old, site):
        began = time.perf_counter()
        open_store(*site.address).close()
        seconds, expected = time.perf_counter() - began, _digest(site)
    whole, landed = True, 0
    for _ in range(5 * times + 1):
        with _copy(old, site):
            for starts in count():
                with site.service(ready=_has_begun) as server:
                    if "upgrading" not in server.log():
                        break
                    if (landed := landed + bool(starts)) >= times:
                        break
                    time.sleep(moments.uniform(0, seconds / 2))
                    server.kill()
            whole &= _digest(site) == expected
        if landed >= times:
            return whole
    raise InputError(f"{old} migrates too quickly to be killed; give a larger, older store")


def _has_begun(server: Server) -> bool:
    return any(words in server.log() for words in ("upgrading", '"serving '))


@contextmanager
def _copy(old: Path, site: Site) -> Iterator[None]:
    shutil.rmtree(state := site.address[0], ignore_errors=True)
    with started_redis(shutil.copytree(old, state), site.redis_port):
        yield


def _digest(site: Site) -> Counter[str]:
    """Of each table's rows, in any order. A service that starts adds encodings of its own."""
    sums: Counter[str] = Counter()
    with closing(open_store(*site.address)) as store:
        for table, rows in store.dump():
            if table not in ("head", "encodings"):
                sums[table] += sum(hash(tuple(row)) for row in rows)
    return sums
