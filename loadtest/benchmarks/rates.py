"""The highest rate of random arrivals at which a server keeps p99 under the limit."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from loadtest.figures import Figures
from loadtest.processes import Server
from loadtest.traffic import Load, Visit, capacity, offer

P99_LIMIT, BISECTIONS = 0.1, 5

Visits = Callable[[Server], Iterator[Visit]]
"""Those of one trial."""


def highest_rates(
    servers: Mapping[str, Server], visits: Visits, seconds: float, callers: int = 8
) -> Figures:
    """The servers take turns. Of those whose names agree up to a comma, only the quickest is
    bisected, from 0 to a tenth over its rate to callers who never pause."""

    def turn_of(name: str) -> Iterator[Visit]:
        for other, server in servers.items():
            (server.thaw if other == name else server.freeze)()
        return visits(servers[name])

    rounds = [{n: capacity(turn_of(n), seconds / 4, callers) for n in servers} for _ in range(2)]
    saturated = {name: round(max(rates[name] for rates in rounds), 1) for name in servers}
    quickest = {name.split(",")[0]: name for name in sorted(servers, key=saturated.__getitem__)}
    results = {name: {"rps": 0.0} for name in quickest.values()}
    ceilings = {name: 1.1 * saturated[name] for name in results}
    for _ in range(BISECTIONS):
        for name in results:
            offer(Load(turn_of(name)), seconds=seconds / 20)  # to warm the caches again
            rate = (results[name]["rps"] + ceilings[name]) / 2
            if figures := trial(visits(servers[name]), rate, seconds):
                results[name] = figures
            else:
                ceilings[name] = rate
    return {"saturated_rps": saturated, "servers": results}


def trial(visits: Iterator[Visit], rate: float, seconds: float) -> Figures | None:
    """None if 1% of the visits are late, which ends it at once.

    Where `generator_busy` nears 1, the rate is the limit of this process and not of the server.
    """
    count, began = math.ceil(rate * seconds), time.thread_time()
    load = Load(islice(visits, count), rate, limit=P99_LIMIT)
    seconds = offer(load, done=lambda: load.late >= count / 100)
    if load.late >= count / 100:
        return None
    busy, times = (time.thread_time() - began) / seconds, load.summary()
    percentiles = {name: times[name] for name in ("p50_ms", "p99_ms")}
    return {"rps": round(rate, 1), **percentiles, "generator_busy": round(busy, 2)}
