"""A test of `feed` against `most_read` on a simulated site; what a rail and a report cost."""

import random
import time
from collections import Counter
from contextlib import closing
from statistics import median
from typing import Any

import httpx
import orjson

from gateformer.demo.simulation import HOUR, MINUTE, Simulation, visitor
from gateformer.wire.article import moment
from loadtest import traffic
from loadtest.drills.site import Findings, Site, all_answered, client_of, under_load
from loadtest.processes import pinned
from model_store.events.kinds import Event
from service.settings import DAY
from service.stores import open_store
from service.stores.events import Events

FIELDS = {"k": 6, "exclude_tags": ["sponsored"]}
VARIANTS = [
    {"name": "most_read", "share": 0.5, "query": {"ranker": "most_read"}},
    {"name": "feed", "share": 0.5, "query": {}},
]
START, DAYS, VIEWS_PER_WRITE = 1_700_006_400, 14, 200
NEW_ARTICLES, LIVE_ARTICLES = 250, 1000
"""On each day of the long test: those that are published, and those that its rails show."""


def rails(site: Site, hours: int = 72, turns: int = 4000) -> Findings:
    with site.redis(), site.service() as server, client_of(server) as client, pinned(-1):
        sent = _simulate(client, hours)
        report = _call(client, "GET", "/rails/home/report")
        plain, through = _cost(client, turns)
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
    """Two weeks of a test, written straight to the store. Each reader sees ten rails or so."""
    with site.redis(), site.service() as server, client_of(server) as client, pinned(-1):
        test = _call(client, "PUT", "/rails/home", {"variants": VARIANTS})["test"]
        sent = _fill(site, f"home~{test}", events)
        client.post("/recommend", json={}).raise_for_status()

        def ask() -> list[tuple[float, Any]]:
            return [_timed(client, "GET", "/rails/home/report") for _ in range(10)]

        readers = f"{server.url}/recommend", site.feeds, site.rate / 2
        _, (before,) = under_load(lambda: time.sleep(site.rate / 20), readers)
        answers, (during,) = under_load(ask, readers)
        slowest = max(seconds for seconds, _ in ask())
    variants = answers[0][1]["variants"]
    return {
        "events": sent,
        "readers": sum(row["readers"] for row in variants),
        "slowest_seconds": round(slowest, 2),
        "slowest_beside_readers": round(max(seconds for seconds, _ in answers), 2),
        "feeds": {"before": traffic.summary(before), "during": traffic.summary(during)},
        "kept": {
            "it counts every event": sent == sum(r["impressions"] + r["clicks"] for r in variants),
            "every reader is answered": all_answered(during),
            "it takes under a second": slowest < 1,
        },
    }


def _simulate(client: httpx.Client, hours: int) -> Counter[tuple[str, str]]:
    """The demo's newspaper and readers, a visit a minute. Returns what each variant was sent."""
    world, sent, readers = Simulation(), Counter[tuple[str, str]](), set()
    query = FIELDS | {"tags": ["courier"]}
    _call(client, "PUT", "/rails/home", {"query": query, "variants": VARIANTS})

    def catch_up(start: float, end: float) -> None:
        stories = [a.model_dump(mode="json") for a in world.articles(start, end)]
        _call(
            client, "PUT", "/articles", {"articles": [a | {"tags": ["courier"]} for a in stories]}
        )
        _call(client, "POST", "/events", {"events": list(world.clicks(start, end))})

    catch_up(START - 3 * DAY, START)
    for now in range(START, START + hours * HOUR, MINUTE):
        reader, minute = visitor(now // MINUTE), now // MINUTE
        asked = {"rail": "home", "user_id": reader, "as_of": moment(now)}
        page = _call(client, "POST", "/recommend", asked)
        seen = world.reactions(minute, [item["id"] for item in page["items"]])
        events = [event | {"request_id": page["request_id"]} for event in seen]
        _call(client, "POST", "/events", {"events": events})
        sent.update((page["variant"], f"{event['type']}s") for event in events)
        sent[page["variant"], "views"] += 1
        sent[page["variant"], "readers"] += reader not in readers
        readers.add(reader)
        catch_up(now, now + MINUTE)
    return sent


def _cost(client: httpx.Client, turns: int) -> tuple[float, float]:
    """The cheapest personal feed, of a reader whose vector is cached. The two take turns."""
    halves = [{"name": name, "share": 0.5} for name in "ab"]
    _call(client, "PUT", "/rails/cost", {"query": FIELDS, "variants": halves})
    bodies: list[dict[str, Any]] = [FIELDS, {"rail": "cost"}]
    times = list[float](), list[float]()
    for turn in range(turns):
        for side in (turn % 2, 1 - turn % 2):
            body = bodies[side] | {"user_id": visitor(START // MINUTE + turn // 2 % 50)}
            times[side].append(_timed(client, "POST", "/recommend", body)[0])
    return median(times[0]), median(times[1])


def _fill(site: Site, test: str, events: int) -> int:
    rng, ids, sent = random.Random(0), [article.id for article in site.articles], 0
    with closing(open_store(*site.address(site.store))) as store:
        while sent < events:
            day, batch = DAYS * sent / events, list[Event]()
            first = int(day) * NEW_ARTICLES % len(ids)
            live, at = (ids[first:] + ids)[:LIVE_ARTICLES], START + DAY * day
            for view in range(VIEWS_PER_WRITE):
                reader = rng.randrange(events // 100)
                mark = f"{sent}-{view}~{test}~{reader % 2}"
                for position, id_ in enumerate(rng.sample(live, 10), 1):
                    for kind in ("impression", "click")[: 1 + (rng.random() < 0.04)]:
                        batch.append(Event(kind, f"reader-{reader}", id_, at, position, None, mark))
            sent += len(Events(store).add(batch, time.time()).stored)
    return sent


def _call(client: httpx.Client, method: str, path: str, body: Any = None) -> Any:
    return _timed(client, method, path, body)[1]


def _timed(client: httpx.Client, method: str, path: str, body: Any = None) -> tuple[float, Any]:
    request = client.build_request(method, path, content=body and orjson.dumps(body))
    began = time.perf_counter()
    response = client.send(request)
    return time.perf_counter() - began, response.raise_for_status().json()
