from contextlib import closing

import pytest

from service.stores import open_store
from service.stores.base import Event, Retention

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
