"""What one core serves over HTTP: page views, slates, and feeds by `user_id`."""

import random
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path
from typing import Any

from gateformer.errors import InputError, warn
from loadtest.benchmarks import stock
from loadtest.benchmarks.rates import highest_rates
from loadtest.benchmarks.workload import Workload
from loadtest.figures import Figures
from loadtest.processes import UNLIMITED, Server, apart, service, started
from loadtest.traffic import Load, calls, offer, under_load
from loadtest.visitors import KINDS, PUBLIC, Visitors, report_histories
from model_store.bundle import Bundle

OURS, FLOOR, BASELINE = "gateformer", "floor", "loadtest.benchmarks.baseline"
COMPILED = "compiled, FastAPI"
BASELINES = {
    "eager, LitServe, batch 1": ("--batch", 1),
    "eager, LitServe, batch 4": ("--batch", 4),
    "eager, LitServe, batch 8": ("--batch", 8, "--wait", 0.005),
    "onnx, FastAPI": (),
    "onnx, LitServe, batch 1": ("--batch", 1, "--fast-queue"),
    "onnx, LitServe, batch 4": ("--batch", 4, "--fast-queue"),
    COMPILED: (),
}
"""Each one's flags, by a name that starts with its engine."""
CLICKED, SHOWN, LEAD, CALLS_A_SECOND = 0.2, 10, 500, 10
"""The share of feeds whose reader has a new click; the impressions reported with it; how many feeds
before its own it is sent; and how often events are."""


def page_views(workload: Workload, folder: Path, seconds: float, readers: int = 2000) -> Figures:
    """The widget's, beside a FastAPI application that does nothing."""
    histories = [history for history in workload.histories() if len(history) >= 5][:readers]
    with (
        service(workload.bundle.path, folder / "views", *UNLIMITED, variables=PUBLIC) as ours,
        started("loadtest.benchmarks.floor") as floor,
    ):
        report_histories(ours, histories)
        servers, visitors = {OURS: ours, FLOOR: floor}, Visitors(ours, workload.ids, len(histories))
        with apart(ours, floor):
            _costs(servers, visitors, ["everyone"], seconds / 3)  # to warm up
            costs = _costs(servers, visitors, [*KINDS, "everyone"] * 2, seconds / 3)
            learned = ours.call("GET", "/feed")["evidence"]
            rates = highest_rates(servers, visitors.page_views, seconds, callers=32)
    headline = {"per_second": rates["servers"][OURS]["rps"], **costs["everyone"]}
    return headline | rates | {"kinds": costs, "learned_from": learned}


def _costs(
    servers: dict[str, Server], visitors: Visitors, kinds: list[str], seconds: float
) -> Figures:
    """The processor time of a page view of each kind, to eight callers who never pause."""
    spent, views = Counter[Any](), Counter[Any]()
    for kind in kinds:
        # Both are read at the turn's end, which counts what ours learns while the floor is called.
        before = {name: server.cpu_seconds() for name, server in servers.items()}
        for name, server in servers.items():
            offer(load := Load(visitors.page_views(server, kind)), seconds=seconds)
            if load.late:
                raise InputError(f"not every page view was answered in full: {load.summary()}")
            views[kind, name] += len(load.answers)
        spent.update({(kind, n): servers[n].cpu_seconds() - before[n] for n in servers})
    ms = {key: 1000 * spent[key] / views[key] for key in views}
    return {
        kind: {
            "cpu_ms": round(ms[kind, OURS], 3),
            "floor_cpu_ms": round(ms[kind, FLOOR], 3),
            "times_the_floor": _ratio(ms[kind, OURS], ms[kind, FLOOR]),
        }
        for kind in kinds
    }


def slates(workload: Workload, folder: Path, seconds: float) -> Figures:
    """Real ones, with no reader cache, against the same checkpoint behind stock tools."""
    model, bodies = workload.bundle.path, workload.requests()
    with ExitStack() as stack:

        def start(name: str, export: Path | None = None) -> Server:
            engine = export if name.startswith("onnx") else name.split(",")[0]
            flags = "--model", model, "--engine", engine, *BASELINES[name]
            server = stack.enter_context(started(BASELINE, *flags))
            server.freeze()  # LitServe keeps a core busy while it waits
            return server

        with ThreadPoolExecutor(2) as cores:
            compiled = cores.submit(start, COMPILED)
            histories = [history for history in workload.histories() if len(history) > 1][:100]
            export = stock.fastest_export(model, histories, folder)
            others = {n: cores.submit(start, n, export) for n in BASELINES if n != COMPILED}
            flags = "--reader-cache", 0, *UNLIMITED
            servers = {OURS: stack.enter_context(service(model, folder / "slates", *flags))}
            servers[OURS].report(workload.events())
        servers |= {name: starting.result() for name, starting in others.items()}
        try:
            servers[COMPILED] = compiled.result()
        except InputError as error:  # as with no C++ compiler
            warn(f"compiled PyTorch is not measured: {error}")
        with apart(*servers.values()):
            figures = highest_rates(
                servers, lambda server: calls(f"{server.url}/recommend", cycle(bodies)), seconds
            )
    rates = {name.split(",")[0]: result["rps"] for name, result in figures["servers"].items()}
    ours = rates.pop(OURS)
    ratios = {"ratio": _ratio(ours, rates["eager"]), "vs_stock": _ratio(ours, max(rates.values()))}
    return figures | ratios


def feeds(
    workload: Workload, bundle: Bundle, folder: Path, seconds: float, readers: int = 10_000
) -> Figures:
    """From the whole catalogue, for stored readers in random order, while events keep coming."""
    real, articles, rng = workload.histories(), workload.ids[:2000], random.Random(0)
    everyone = [{"user_id": f"reader-{reader}"} for reader in range(readers)]
    unsent: list[dict[str, Any]] = []

    def asked() -> Iterator[dict[str, str]]:
        planned = []
        for number in count():
            planned.append(reader := rng.choice(everyone))
            if rng.random() < CLICKED:
                page = [
                    reader | {"article_id": id_, "position": n, "request_id": str(number)}
                    for n, id_ in enumerate(rng.sample(articles, SHOWN), 1)
                ]
                unsent.extend([event | {"type": "impression"} for event in page])
                unsent.append(rng.choice(page) | {"type": "click"})
            if len(planned) > LEAD:
                yield planned.pop(0)

    with service(bundle.path, folder / "feeds", *UNLIMITED) as server:
        report_histories(
            server, [[*real[n % len(real)][1:], rng.choice(articles)] for n in range(readers)]
        )
        offer(Load(calls(url := f"{server.url}/recommend", everyone)))
        batches = ({"events": [unsent.pop(0) for _ in range(len(unsent))]} for _ in count())
        visits = calls(url, asked())
        events = Load(calls(f"{server.url}/events", batches), CALLS_A_SECOND)
        with apart(server), under_load(events):
            figures = highest_rates({OURS: server}, lambda _: visits, seconds)
    if not events.is_answered:
        raise InputError(f"not every call of events was answered: {events.summary()}")
    return {"readers": readers, **figures}


def _ratio(ours: float, theirs: float) -> float | None:
    return round(ours / theirs, 2) if theirs else None
