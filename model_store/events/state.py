"""What the fold remembers of one reader. Every part has a bound, since some readers are crawlers.

Both halves are stored as JSON, by their fields' names. So a new field needs only a default.
"""

from dataclasses import dataclass, field
from typing import Any

import orjson
import xxhash

HISTORY_LIMIT, SHOWN_LIMIT, DISMISSED_LIMIT, MAILED_LIMIT = 1000, 300, 10_000, 500


@dataclass
class Lasting:
    """It outlives the events that it came from."""

    history: list[Any] = field(default_factory=list)
    """The article and the time of each click, oldest first, with ties in order of arrival."""
    dismissed: dict[str, float] = field(default_factory=dict)
    """When each article was first dismissed."""
    visits: dict[str, list[list[int]]] = field(default_factory=dict)
    """By test and variant: a day, its impressions and its clicks, for each day."""
    readings: dict[str, list[list[int]]] = field(default_factory=dict)
    """The same, of a day and its seconds of reading."""
    goals: dict[str, int] = field(default_factory=dict)
    """By digests of a test and a goal: the last day on which it was reached."""
    letters: dict[str, Any] = field(default_factory=dict)
    """By its request's id, each one's mailing and its articles, oldest first."""


@dataclass
class Recent:
    """It goes when the events do. A day here is the one on which an event arrived."""

    shown: list[Any] = field(default_factory=list)
    """The article, the time and the day of each of our own impressions, ordered as a history."""
    tallies: dict[str, dict[str, int]] = field(default_factory=dict)
    """How many events of one kind there were about one article, under the day of the last. For
    dwells it is 1 more than the longest's seconds."""
    views: dict[str, bool] = field(default_factory=dict)
    """By a digest of each request in a test: whether it has had an impression."""
    dwelt: dict[str, int] = field(default_factory=dict)
    """By a digest of a request in a test and an article of it: the longest dwell, in seconds."""
    said: list[int] = field(default_factory=list)
    """The day of the latest outcome, and how much of that day's say is spent."""

    def forget(self, day: int) -> None:
        """Drop what arrived before this day."""
        if any(int(then) < day for then in self.tallies):
            self.shown = [entry for entry in self.shown if entry[2] >= day]
            self.tallies = {then: some for then, some in self.tallies.items() if int(then) >= day}


class ReaderState:
    def __init__(self, lasting: bytes = b"", recent: bytes = b"") -> None:
        """From what `packed` gave. A later release's fields are kept as they are."""
        self.lasting, self.recent = Lasting(), Recent()
        if lasting or recent:
            vars(self.lasting).update(orjson.loads(lasting or b"{}"))
            vars(self.recent).update(orjson.loads(recent or b"{}"))

    def packed(self) -> tuple[bytes, bytes]:
        """A half that holds nothing is empty."""
        return _packed(self.lasting), _packed(self.recent)


def digest(text: str) -> str:
    """40 bits, which keep one reader's few thousand ids apart however long they are."""
    return xxhash.xxh3_64_hexdigest(text.encode())[:10]


def _packed(half: Lasting | Recent) -> bytes:
    fields = {name: value for name, value in vars(half).items() if value}
    return orjson.dumps(fields) if fields else b""
