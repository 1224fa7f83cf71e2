"""A test of `feed` against `most_read` on a simulated site; what a rail and a report cost."""

import random
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

import httpx

from gateformer.demo.simulation import HOUR, MINUTE, Simulation, visitor
from gateformer.wire.article import moment
from loadtest.drills.site import Findings, Site
from loadtest.processes import Server, apart
from loadtest.traffic import offer, under_load

FIELDS = {"k": 6, "exclude_tags": ["sponsored"]}
VARIANTS = [
    {"name": "most_read", "share": 0.5, "query": {"ranker": "most_read"}},
    {"name": "feed", "share": 0.5, "query": {}},
]
START, DAY, DAYS, REPORT = 1_700_006_400, 24 * HOUR, 14, "/rails/home/report"
NEW_ARTICLES, LIVE_ARTICLES = 250, 1000
"""On each day of the long test: those that are published, and those that its rails show."""


def rails(site: Site, hours: int = 72, turns: int = 4000) -> Findings:
    with site.served() as server, apart(server):
        sent, report = _simulate(server, hours), server.call("GET", REPORT)
        plain, through = _cost(server, turns)
    measures = "readers", "views", "impressions", "clicks"
    found = Counter({(row["name"], m): row[m] for row in report["variants"] for m in measures})
    return {
        "summary": report["summary"],
        "variants": report["variants"],
        "median_ms": {"plain": round(1000 * plain, 3), "through_a_rail": round(1000 * through, 3)},
        "kept": {
            "the report counts what was sent": found == sent,
            "a rail costs at most 5% more": through <= 1.05 * plain,
        },
    }


def report(site: Site, events: int = 10_000_000) -> Findings:
    """Two weeks of a test, in which each reader sees ten rails or so."""
    with site.served() as server, apart(server):

        def slowest() -> float:
            return round(max(_seconds(server.client.get(REPORT)) for _ in range(10)), 2)

        test = server.call("PUT", "/rails/home", variants=VARIANTS)["test"]
        sent = server.report(_long_test(site.ids, test, views=events // 10))
        server.call("POST", "/recommend")  # waits until the worker has counted them all
        offer(before := site.readers(server, site.rate / 2), seconds=site.rate / 20)
        with under_load(during := site.readers(server, site.rate / 2)):
            beside_readers = slowest()
        alone, variants = slowest(), server.call("GET", REPORT)["variants"]
    return {
        "events": sent,
        "readers": sum(row["readers"] for row in variants),
        "slowest_seconds": alone,
        "slowest_beside_readers": beside_readers,
        "feeds": {"before": before.summary(), "during": during.summary()},
        "kept": {
            "it counts every event": sent == sum(r["impressions"] + r["clicks"] for r in variants),
            "every reader is answered": during.is_answered,
            "it takes under a second": alone < 1,
        },
    }


def _simulate(server: Server, hours: int) -> Counter[tuple[str, str]]:
    """The demo's newspaper and readers, a visit a minute. Returns what each variant was sent."""
    world, sent, readers = Simulation(), Counter[tuple[str, str]](), set()
    server.call("PUT", "/rails/home", query=FIELDS | {"tags": ["courier"]}, variants=VARIANTS)

    def catch_up(start: float, end: float) -> None:
        stories = [a.model_dump(mode="json") for a in world.articles(start, end)]
        server.call("PUT", "/articles", articles=[a | {"tags": ["courier"]} for a in stories])
        server.report(world.clicks(start, end))

    catch_up(START - 3 * DAY, START)
    for now in range(START, START + hours * HOUR, MINUTE):
        reader = visitor(minute := now // MINUTE)
        page = server.call("POST", "/recommend", rail="home", user_id=reader, as_of=moment(now))
        seen = world.reactions(minute, [item["id"] for item in page["items"]])
        server.report(events := [event | {"request_id": page["request_id"]} for event in seen])
        sent.update((page["variant"], f"{event['type']}s") for event in events)
        sent[page["variant"], "views"] += 1
        sent[page["variant"], "readers"] += reader not in readers
        readers.add(reader)
        catch_up(now, now + MINUTE)
    return sent


def _cost(server: Server, turns: int) -> tuple[float, float]:
    """The cheapest personal feed, of a reader whose vector is cached. The two take turns."""
    halves = [{"name": name, "share": 0.5} for name in "ab"]
    server.call("PUT", "/rails/cost", query=FIELDS, variants=halves)
    bodies: list[dict[str, Any]] = [FIELDS, {"rail": "cost"}]
    times = list[float](), list[float]()
    for turn in range(turns):
        for side in (turn % 2, 1 - turn % 2):
            body = bodies[side] | {"user_id": visitor(START // MINUTE + turn // 2 % 50)}
            times[side].append(_seconds(server.client.post("/recommend", json=body)))
    return median(times[0]), median(times[1])


def _long_test(ids: list[str], test: int, views: int) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for view in range(views):
        day, reader = DAYS * view / views, rng.randrange(views // 10)
        page = {"user_id": f"reader-{reader}", "at": START + DAY * day}
        page["request_id"] = f"{view}~home~{test}~{reader % 2}"
        for position, row in enumerate(rng.sample(range(min(LIVE_ARTICLES, len(ids))), 10), 1):
            id_ = ids[(int(day) * NEW_ARTICLES + row) % len(ids)]
            for kind in ("impression", "click")[: 1 + (rng.random() < 0.04)]:
                yield page | {"type": kind, "article_id": id_, "position": position}


def _seconds(response: httpx.Response) -> float:
    return response.raise_for_status().elapsed.total_seconds()
