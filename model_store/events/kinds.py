"""Events, and what they add to counters. Times are seconds since 1970."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Event(NamedTuple):
    """It is stored field by field, in this order. So add a field at the end, with a default."""

    type: str
    user_id: str
    """Empty for a passer-by."""
    article_id: str
    at: float
    position: int | None = None
    event_id: str | None = None
    request_id: str | None = None
    """Marks an event as our own: about a page that this service filled."""
    name: str | None = None
    """Of a goal, whose `article_id` may be empty."""
    uncounted: bool | None = None
    """It adds nothing to what the feed reads: its address has had its say, or it is a letter's."""
    unreported: bool | None = None
    """Its address has had its say in this test."""
    seconds: float | None = None
    """Of a dwell: for how long the article has been read so far."""
    mailing: str | None = None
    """Of an impression in a letter: the run of `batch` that wrote it."""

    @property
    def is_traffic(self) -> bool:
        return self.type in ("impression", "click")


Increment = tuple[str, int, str, str, int]
"""A family of counters, the start of a bucket of time, a key, a name, and the amount to add."""


class Bucket(NamedTuple):
    """One family's counters for one span of time."""

    family: str
    start: int
    rows: Sequence[tuple[str, str, int]]
    """Each is a key, a name and an amount."""


def summed(increments: Iterable[Increment]) -> list[Bucket]:
    """With one row for each counter that changes."""
    sums: dict[tuple[str, int], dict[tuple[str, str], int]] = defaultdict(dict)
    for family, start, key, name, amount in increments:
        amounts, counter = sums[family, start], (key, name)
        amounts[counter] = amounts.get(counter, 0) + amount
    return [
        Bucket(family, start, rows)
        for (family, start), amounts in sums.items()
        if (rows := [(key, name, amount) for (key, name), amount in amounts.items() if amount])
    ]
