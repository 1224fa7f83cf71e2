"""What events add to a test's report: a family of counters by day, which name no reader.

A counter's name is `VARIANT MEASURE`:

| Measure | Key | Counts |
|---|---|---|
| `impression`, `click` | the position, if given | those events |
| `impression_of`, `click_of` | an article that the store holds | the same events again |
| `goal` | its name | goals |
| `dwells` | | a request's articles that have a dwell |
| `seconds`, `seconds_of` | none; an article that the store holds | the longest dwell of each |
| `views` | `PASSING`, for a passer-by | requests with an impression or a click |
| `shown_views` | | those with an impression |
| `goal_readers` | the day its reader last reached it or 0, and its name | goals again |
| `readers` | their last day before this one, or 0 | the day's readers |
| `ii`, `ic`, `cc`, `ss` | a day up to this one | products of a reader's counts on the two days |

The last three rows give the readers of any range of days, and the variance between them in
impressions, clicks and seconds. Each page view by a passer-by stands for a reader.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from itertools import combinations_with_replacement, groupby
from operator import add
from typing import Any, NamedTuple

from model_store.events.kinds import Event, Increment
from model_store.events.state import Lasting, ReaderState, digest
from model_store.feed.counts import DAY

TESTS = "test:"
"""What starts the name of each test's family."""
NO_VARIANT, PASSING = "-", "passing"
MOST_DAYS = 64
"""Kept apart for one reader. Older days are added up, which leaves a whole test's sums exact."""
MOST_ARMS, MOST_VIEWS, MOST_GOALS = 200, 500, 500
"""Of one reader. Past these, the oldest is forgotten."""
MOST_GOAL_NAMES = 50
"""Of one reader in one test. Goals under further names are stored, and are in no report."""
_REQUEST_ID = re.compile(r"[^~]*~([\w.-]+~[0-9a-f]+)~(\d{1,2}|-)(?:~(.*))?", re.ASCII)

Gain = tuple[str, str, int]
"""A measure, a key and an amount."""
DaysGain = tuple[int, str, int, int]
"""A day, a measure, another day for its key, and an amount."""


class Arm(NamedTuple):
    test: str
    """`RAIL~ID`"""
    variant: str
    """Its index, or `NO_VARIANT`."""

    def mark(self, request_id: str, view: str | None = None) -> str:
        """`view` is what the requests of a passer-by's page view have in common."""
        return f"{request_id}~{self.test}~{self.variant}" + (f"~{view}" if view else "")


@lru_cache(64)  # a page's events come together
def arm_of(request_id: str | None) -> Arm | None:
    found = request_id and _REQUEST_ID.fullmatch(request_id)
    return Arm(found[1], found[2]) if found else None


def view_of(request_id: str) -> str | None:
    """What follows a variant's mark. Those who share one page add what tells them apart there."""
    found = _REQUEST_ID.fullmatch(request_id)
    return found[3] if found and found[2] != NO_VARIANT else None


def count(state: ReaderState, events: Iterable[Event], unknown: Container[str]) -> list[Increment]:
    """`events` are in order of time. The store does not hold the `unknown` articles."""
    increments: list[Increment] = []
    visits: dict[tuple[Arm, int], Counter[str]] = defaultdict(Counter)
    for (request_id, day), run in groupby(events, lambda e: (e.request_id, _day(e))):
        if arm := arm_of(request_id):
            family, visit = TESTS + arm.test, visits[arm, day]
            for name, key, gain in _measures(state, arm, [*run], unknown):
                increments.append((family, day * DAY, key, f"{arm.variant} {name}", gain))
                visit[name] += gain
    for (arm, day), visit in visits.items():
        increments += [
            (TESTS + arm.test, its_day * DAY, str(key), f"{arm.variant} {name}", gain)
            for its_day, name, key, gain in _by_reader(state.lasting, arm, day, visit)
        ]
    return increments


def _day(event: Event) -> int:
    return max(int(event.at // DAY), 1)


def _measures(
    state: ReaderState, arm: Arm, events: list[Event], unknown: Container[str]
) -> Iterator[Gain]:
    """Of one request's events."""
    types = set()
    for event in events:
        if event.is_traffic:
            types.add(event.type)
            yield event.type, "" if event.position is None else str(event.position), 1
            if event.article_id not in unknown:
                yield f"{event.type}_of", event.article_id, 1
        elif event.type == "dwell":
            yield from _reading(state.recent.dwelt, event, unknown)
        elif event.type == "goal":
            yield from _goal(state.lasting.goals, arm, event.name or "", _day(event))
    if types:
        yield from _view(state.recent.views, events[0], "impression" in types)


def _reading(dwelt: dict[str, int], event: Event, unknown: Container[str]) -> Iterator[Gain]:
    """A dwell is a running total, so it adds only what it has over the longest before it."""
    reading = digest(f"{event.request_id} {event.article_id}")
    if reading not in dwelt:
        _put_last(dwelt, reading, 0, MOST_VIEWS)
        yield "dwells", "", 1
    if (gain := round(event.seconds or 0) - dwelt[reading]) > 0:
        dwelt[reading] += gain
        yield "seconds", "", gain
        if event.article_id not in unknown:
            yield "seconds_of", event.article_id, gain


def _goal(reached: dict[str, int], arm: Arm, name: str, day: int) -> Iterator[Gain]:
    """The bound is for each test, so that a loyal reader's goals count in every new one."""
    test = digest(arm.test)
    before = reached.get(goal := test + digest(name), 0)
    if before or sum(each.startswith(test) for each in reached) < MOST_GOAL_NAMES:
        _put_last(reached, goal, max(before, day), MOST_GOALS)
        yield "goal", name, 1
        yield "goal_readers", f"{before} {name}", 1


def _view(views: dict[str, bool], event: Event, shown: bool) -> Iterator[Gain]:
    """The measures that this request has not yet added to."""
    request = digest(event.request_id or "")
    if request not in views:
        _put_last(views, request, False, MOST_VIEWS)
        yield "views", "" if event.user_id else PASSING, 1
    if shown and not views[request]:
        views[request] = True
        yield "shown_views", "", 1


def _put_last(entries: dict[str, Any], key: str, value: Any, most: int) -> None:
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > most:
        del entries[next(iter(entries))]


def _by_reader(lasting: Lasting, arm: Arm, day: int, visit: Counter[str]) -> Iterator[DaysGain]:
    """A reading has days of its own, since one that ends after midnight is no further visit."""
    name, is_tested = "~".join(arm), arm.variant != NO_VARIANT
    if any(traffic := [visit["impression"], visit["click"]]):
        _put_last(lasting.visits, name, days := lasting.visits.get(name, []), MOST_ARMS)
        yield from _readers(days, day)
        yield from _products(days, day, traffic, "ic" * is_tested)
    if is_tested and visit["seconds"]:
        _put_last(lasting.readings, name, days := lasting.readings.get(name, []), MOST_ARMS)
        yield from _products(days, day, [visit["seconds"]], "s")


def _readers(days: list[list[int]], day: int) -> Iterator[DaysGain]:
    """A new day follows the reader's one before it, and their next one now follows that."""
    place = bisect_left(days, [day])
    if place == len(days) or days[place][0] != day:
        before = days[place - 1][0] if place else 0
        yield day, "readers", before, 1
        for after, *_ in days[place : place + 1]:
            yield after, "readers", before, -1
            yield after, "readers", day, 1


def _products(days: list[list[int]], day: int, new: list[int], letters: str) -> Iterator[DaysGain]:
    """Add counts to a reader's `[day, *counts]`. `letters` names those whose products are kept."""
    place = bisect_left(days, [day])
    if place == len(days) or days[place][0] != day:
        days.insert(place, [day] + [0] * len(new))
    for (x, first), (y, second) in combinations_with_replacement(enumerate(letters), 2):
        for other, *held in days:
            gain = new[x] * held[y] + new[y] * held[x] + (other == day) * new[x] * new[y]
            yield max(day, other), first + second, min(day, other), gain
    days[place][1:] = map(add, days[place][1:], new)
    if len(days) > MOST_DAYS:
        _, *oldest = days.pop(0)
        days[0][1:] = map(add, days[0][1:], oldest)
