from collections import defaultdict
from contextlib import closing
from math import inf
from typing import NamedTuple

import pytest

from model_store.events.kinds import Event
from model_store.events.traffic import ARTICLES, READ_NEXT
from service.stores import open_store
from service.stores.base import Retention
from service.stores.batches import unpacked
from service.stores.events import Events

FOREVER = Retention(*[float("inf")] * 4)
ODD_IDS = [
    "https://x.example/a?b=c#d",
    "a\x00b",
    "'; DROP TABLE articles; --",
    "*",
    "日本\r\n",
    "007",
]


@pytest.fixture
def store(either_store):
    with closing(open_store(either_store["state"], either_store["redis"])) as store:
        yield store


class Count(NamedTuple):
    bucket: int
    article_id: str
    impressions: int
    clicks: int
    own_clicks: int = 0


def as_counts(buckets):
    counts = defaultdict(lambda: dict.fromkeys(Count._fields[2:], 0))
    for family, start, rows in buckets:
        for key, name, amount in rows if family == ARTICLES else ():
            if name in Count._fields:
                counts[start, key][name] += amount
    return sorted(Count(*which, **amounts) for which, amounts in counts.items())


def as_pairs(buckets):
    return sorted((at, *row) for family, at, rows in buckets if family == READ_NEXT for row in rows)


def counts_of(store, start=-inf, end=inf):
    return as_counts(Events(store).traffic(start, end))


def pairs_of(store, start=-inf, end=inf):
    return as_pairs(Events(store).traffic(start, end))


def all_events(store):
    rows = sorted((row for _, rows in store.dump(["batches"]) for row in rows), key=lambda r: r[1])
    return [event for user_id, _, body in rows for event in unpacked(user_id, body)]


def prune(store, retention, now):
    store.prune(retention, now)
    Events(store).expire(now - retention.events)


def store_flags(settings):
    url = settings["redis"]
    return ["--redis", url] if url else ["--state", str(settings["state"])]


def click(user_id, article_id, at, **fields):
    return Event("click", user_id, article_id, at, **fields)


def random_batches(rng, count):
    """Events of every kind, with repeats, late arrivals and ties."""
    return [
        [
            Event(
                rng.choice(["impression", "click"]),
                f"reader {rng.randrange(6)}",
                rng.choice([*ODD_IDS, *"abcdefghij"]),
                1_700_000_000.25 + 450 * (number - rng.randrange(9)),
                rng.choice([None, 0, 1, 7]),
                request_id=rng.choice([None, "r"]),
            )
            for _ in range(rng.randrange(1, 30))
        ]
        for number in range(count)
    ]
