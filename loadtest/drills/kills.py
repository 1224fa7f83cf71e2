"""`kill -9` at random moments: while the service writes, and while it migrates an older store."""

import random
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from gateformer.errors import InputError
from loadtest.drills.ledger import Ledger
from loadtest.drills.site import STORES, Findings, Site, client_of
from loadtest.processes import Server, eventually, free_port, running, started_redis
from service.stores import open_store

MIGRATIONS_SHARE = 0.1


def kills(site: Site, count: int = 200, old: Path | None = None) -> Findings:
    """On each store. `old` is a folder with an earlier release's `store.sqlite` and `dump.rdb`."""
    figures: Findings = {"kept": {}}
    moments, early = random.Random(0), round(MIGRATIONS_SHARE * count) if old else 0
    for store in STORES:
        if old:
            whole = _during_migrations(site, store, old, early, moments)
            figures["kept"][f"a killed migration of {store} ends as a whole one does"] = whole
        audit = _during_writes(site, store, count - early, moments)
        figures[store] = {"kills": count, "during_a_migration": early, **audit}
        figures["kept"][f"no write to {store} is lost or torn"] = not audit["lost"] + audit["torn"]
    return figures


def _during_writes(site: Site, store: str, times: int, moments: random.Random) -> dict[str, int]:
    """On Redis, every other kill takes Redis down too."""
    ledger = Ledger()
    with ExitStack() as stack:
        shared = stack.enter_context(site.redis())
        for number in range(times):
            with site.service(store, core=None) as server, ledger.writing(server.url, 0.002):
                enough = ledger.acknowledged + 5
                eventually(lambda: ledger.acknowledged > enough)  # noqa: B023
                time.sleep(moments.uniform(0, 0.3))
                server.kill()
                if store == "redis" and number % 2 == 0:
                    shared.kill()
                    shared = stack.enter_context(site.redis())
        with site.service(store, core=None) as server, client_of(server) as client:
            return ledger.audit(client)


def _during_migrations(
    site: Site, store: str, old: Path, times: int, moments: random.Random
) -> bool:
    """A kill counts only if the next start has to migrate too. Once one need not, the store is
    compared with an undisturbed migration's, and the old one is copied again."""
    with _copy(old, site.folder / "old", store) as (state, url):
        began = time.perf_counter()
        open_store(state, url).close()
        seconds, expected = time.perf_counter() - began, _digest(state, url)
    whole, landed = True, 0
    for copies in count():
        if landed == times:
            break
        if copies > 5 * times:
            raise InputError(f"{old} migrates too quickly to be killed; give a larger, older store")
        with _copy(old, site.folder / "old", store) as (state, url):
            for starts in count():
                with _starting(site, state, url) as server:
                    eventually(lambda: any(w in server.log() for w in ("upgrading", '"serving ')))
                    if "upgrading" not in server.log():
                        break
                    if (landed := landed + bool(starts)) == times:
                        break
                    time.sleep(moments.uniform(0, seconds / 2))
                    server.kill()
            whole &= _digest(state, url) == expected
    return whole


@contextmanager
def _copy(old: Path, folder: Path, store: str) -> Iterator[tuple[Path, str | None]]:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(old, folder)
    with started_redis(folder, free_port()) as server:
        yield folder, server.url if store == "redis" else None


@contextmanager
def _starting(site: Site, state: Path, url: str | None) -> Iterator[Server]:
    flags = "--model", site.models, "--workers", 1, "--port", free_port(), "--no-seed"
    where = ("--redis", url) if url else ("--state", state)
    command = [sys.executable, "-m", "service", *flags, *where]
    with running(command, "", lambda: True, variables={"GATEFORMER_STATE": str(state)}) as server:
        yield server


def _digest(state: Path, url: str | None) -> Counter[str]:
    """Of each table's rows, in any order. A service that starts adds encodings of its own."""
    sums: Counter[str] = Counter()
    with closing(open_store(state, url)) as store:
        for table, rows in store.dump():
            if table not in ("head", "encodings"):
                sums[table] += sum(hash(tuple(row)) for row in rows)
    return sums
