"""What readers did lately: counts by article that fade with time. Times are in seconds."""

import math
from collections.abc import Container, Hashable
from heapq import nlargest
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

HOUR = 3600
DAY = 24 * HOUR
HALF_LIVES = {"10m": 600, "30m": 1800, "2h": 2 * HOUR, "8h": 8 * HOUR, "1d": DAY, "3d": 3 * DAY}
"""Every count is kept at each, so that a fit can find the site's pace."""
PACE = {name: place for place, name in enumerate(HALF_LIVES)}
LONGEST = max(HALF_LIVES.values())
WINDOW = 7 * LONGEST
"""An older event weighs under 1% in every count, and is not read at start-up."""
BUCKET = 300
"""An event counts from the start of its bucket of this length."""
NAMES = "impressions", "clicks", "own_clicks", "won", "due", "readings", "seconds"
"""Of each article's counters. `won` is the clicks that it earned on our pages, and `due` the
thousandths that the click model expected. `model_store.events.traffic` adds to the others."""
IMPRESSIONS, CLICKS, OWN_CLICKS, WON, DUE, READINGS, SECONDS = KINDS = range(len(NAMES))
FULL_CLICK = 1000
MOST_PASSES = 8
"""Of one reader over one article: so many teach the click model, and so many lower its score."""
NEGLIGIBLE = 1e-3
MOST_FOLLOWERS = 100

Array = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)
_RATES = 1 / np.array([[*HALF_LIVES.values()]] * len(KINDS))


class Counts:
    """By slot, kind and half-life. A slot stands for an article.

    They are kept as they weigh at one reference time, so time passes at no cost: `values` and their
    `sums` are to be multiplied by the `fading`.
    """

    def __init__(self, slots: int) -> None:
        self.latest = -math.inf
        """The start of the latest bucket."""
        self._reference = -math.inf
        self.values, self.sums = np.zeros((slots, *_RATES.shape)), np.zeros(_RATES.shape)

    def add(self, buckets: Array, slots: Array, amounts: Array) -> None:
        """`amounts` is [kinds, n]."""
        if (missing := slots.max() + 1 - (held := len(self.values))) > 0:
            self.values = np.pad(self.values, [(0, missing + held // 2), (0, 0), (0, 0)])
        self.latest = max(self.latest, float(buckets.max()))
        if self.latest - self._reference > DAY:
            fading, self._reference = self.fading(self.latest), self.latest
            self.values *= fading
            self.sums *= fading
        weights = np.exp2((buckets - self._reference) * _RATES[0, :, None])
        for kind in np.flatnonzero(amounts.any(1)):
            weighted = amounts[kind] * weights
            self.sums[kind] += weighted.sum(1)
            for values, added in zip(self.values[:, kind].T, weighted, strict=True):
                np.add.at(values, slots, added)

    def fading(self, clock: float) -> Array:
        """[kinds, half-lives]"""
        elapsed = max(clock, self.latest) - self._reference if self.latest > -math.inf else 0
        return np.exp2(-elapsed * _RATES)

    def alive(self) -> NDArray[np.bool_]:
        """Which slots have not faded away."""
        return (self.values[..., -1] * self.fading(self.latest)[:, -1]).max(1) > NEGLIGIBLE

    def keep(self, slots: Array) -> None:
        """Drop all other slots, and number these anew."""
        self.values = self.values[slots]


class Followers(Generic[Key]):
    """How many readers went from one article to another, at the longest half-life.

    Each count is kept as the log2 of what it would weigh at time 0, which never needs rescaling.
    """

    def __init__(self) -> None:
        self._after: dict[Key, dict[Key, float]] = {}

    def add(self, bucket: float, before: Key, article: Key, readers: int) -> None:
        after = self._after.setdefault(before, {})
        added = bucket / LONGEST + math.log2(readers)
        after[article] = float(np.logaddexp2(after[article], added)) if article in after else added
        if len(after) > 2 * MOST_FOLLOWERS:
            kept = nlargest(MOST_FOLLOWERS, after, key=after.__getitem__)
            self._after[before] = {key: after[key] for key in kept}

    def of(self, before: Key, clock: float) -> dict[Key, float]:
        now = clock / LONGEST
        return {key: 2 ** (level - now) for key, level in self._after.get(before, {}).items()}

    def keep(self, articles: Container[Key]) -> None:
        """Forget the steps from or to any other article."""
        for before, after in [*self._after.items()]:
            self._after[before] = {key: level for key, level in after.items() if key in articles}
            if before not in articles or not self._after[before]:
                del self._after[before]

    def sweep(self, clock: float) -> None:
        """Forget the articles after which nobody has read anything for long."""
        least = clock / LONGEST + math.log2(NEGLIGIBLE)
        self._after = {
            key: after for key, after in self._after.items() if max(after.values()) > least
        }
