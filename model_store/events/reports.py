"""What events add to a test's report: a family of counters by day, which name no reader.

A counter's name is `VARIANT MEASURE`:

| Measure | Key | Counts |
|---|---|---|
| `impression`, `click` | the position, if given | those events |
| `impression_of`, `click_of` | an article that the store holds | the same events again |
| `goal`, `goal_readers` | its name | goals; the readers who reached it for the first time |
| `dwells` | | a request's articles that have a dwell |
| `seconds`, `seconds_of` | none; an article that the store holds | the longest dwell of each |
| `views`, `shown_views` | | requests with an impression or a click; with an impression |
| `readers` | their last day before this one, or 0 | the day's readers |
| `ii`, `ic`, `cc` | a day up to this one | products of a reader's impressions and clicks |

The last two rows give the readers of any range of days, and the variance between them. Each
page view by a passer-by stands for a reader.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from model_store.events.kinds import Event, Increment
from model_store.events.state import ReaderState, digest
from model_store.feed.counts import DAY

TESTS = "test:"
"""What starts the name of each test's family."""
NO_VARIANT = "-"
MOST_DAYS = 64
"""Kept apart for one reader. Older days are added up, which leaves a whole test's sums exact."""
MOST_ARMS, MOST_VIEWS, MOST_GOALS = 200, 500, 500
"""Of one reader. Past these, the oldest is forgotten."""
MOST_GOAL_NAMES = 50
"""Of one reader in one test. Goals under further names are stored, and are in no report."""
_REQUEST_ID = re.compile(r"[^~]*~([\w.-]+~[0-9a-f]+)~(\d{1,2}|-)(?:~(.*))?", re.ASCII)


class Arm(NamedTuple):
    test: str
    """`RAIL~ID`"""
    variant: str
    """Its index, or `NO_VARIANT`."""

    def mark(self, request_id: str, view: str | None = None) -> str:
        """`view` is what the requests of a passer-by's page view have in common."""
        return f"{request_id}~{self.test}~{self.variant}" + (f"~{view}" if view else "")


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
    visits: dict[tuple[Arm, int], list[int]] = defaultdict(lambda: [0, 0])
    for (request_id, day), run in groupby(events, lambda e: (e.request_id, max(e.at // DAY, 1))):
        if arm := arm_of(request_id):
            together = [*run]
            measures = _measures(state, arm, together, unknown, visits[arm, int(day)])
            family, start, prefix = TESTS + arm.test, int(day) * DAY, f"{arm.variant} "
            increments += [(family, start, key, prefix + name, 1) for name, key in measures]
            for name, key, gain in _reading(state.recent.dwelt, together, unknown):
                increments.append((family, start, key, prefix + name, gain))
    for (arm, day), (shown, clicked) in visits.items():
        if not shown + clicked:
            continue
        days = state.lasting.visits.pop(name := "~".join(arm), [])
        _put_last(state.lasting.visits, name, days, MOST_ARMS)
        increments += [
            (TESTS + arm.test, its_day * DAY, str(key), f"{arm.variant} {name}", gain)
            for its_day, name, key, gain in _add_visit(days, arm.variant, day, shown, clicked)
        ]
    return increments


def _measures(
    state: ReaderState, arm: Arm, events: list[Event], unknown: Container[str], visit: list[int]
) -> list[tuple[str, str]]:
    """Those that one request's events add 1 to, with their keys. `visit` gains their traffic."""
    measures, types = [], set()
    for event in events:
        if event.type == "goal":
            measures += _goal(state.lasting.goals, arm, event.name or "")
        elif event.is_traffic:
            types.add(event.type)
            visit[event.type == "click"] += 1
            measures.append((event.type, "" if event.position is None else str(event.position)))
            if event.article_id not in unknown:
                measures.append((f"{event.type}_of", event.article_id))
    if types:
        measures += _view(state.recent.views, events[0].request_id or "", "impression" in types)
    return measures


def _reading(
    dwelt: dict[str, int], events: list[Event], unknown: Container[str]
) -> Iterator[tuple[str, str, int]]:
    """A dwell is a running total, so it adds only what it has over the longest before it."""
    for event in (each for each in events if each.type == "dwell"):
        reading = digest(f"{event.request_id} {event.article_id}")
        if reading not in dwelt:
            _put_last(dwelt, reading, 0, MOST_VIEWS)
            yield "dwells", "", 1
        if (gain := round(event.seconds or 0) - dwelt[reading]) > 0:
            dwelt[reading] += gain
            yield "seconds", "", gain
            if event.article_id not in unknown:
                yield "seconds_of", event.article_id, gain


def _goal(reached: list[str], arm: Arm, name: str) -> list[tuple[str, str]]:
    """The bound is for each test, so that a loyal reader's goals count in every new one."""
    test, goal = digest(arm.test), digest(name)
    if test + goal in reached:
        return [("goal", name)]
    if sum(each.startswith(test) for each in reached) >= MOST_GOAL_NAMES:
        return []
    reached[:] = [*reached, test + goal][-MOST_GOALS:]
    return [("goal", name), ("goal_readers", name)]


def _view(views: dict[str, bool], request_id: str, shown: bool) -> list[tuple[str, str]]:
    """The measures that this request has not yet added to."""
    request, measures = digest(request_id), []
    if request not in views:
        _put_last(views, request, False, MOST_VIEWS)
        measures.append(("views", ""))
    if shown and not views[request]:
        views[request] = True
        measures.append(("shown_views", ""))
    return measures


def _put_last(entries: dict[str, Any], key: str, value: Any, most: int) -> None:
    entries[key] = value
    if len(entries) > most:
        del entries[next(iter(entries))]


def _add_visit(
    days: list[list[int]], variant: str, day: int, shown: int, clicked: int
) -> Iterator[tuple[int, str, int, int]]:
    """Add to a reader's `[day, impressions, clicks]`. Yields a day, measure, key and gain."""
    place = bisect_left(days, [day])
    if place == len(days) or days[place][0] != day:
        before = days[place - 1][0] if place else 0
        yield day, "readers", before, 1
        for after, _, _ in days[place : place + 1]:
            yield after, "readers", before, -1
            yield after, "readers", day, 1
        days.insert(place, [day, 0, 0])
    for other, impressions, clicks in days if variant != NO_VARIANT else ():
        later, earlier, same = max(day, other), min(day, other), other == day
        yield later, "ii", earlier, shown * (2 * impressions + same * shown)
        yield later, "cc", earlier, clicked * (2 * clicks + same * clicked)
        both = shown * clicks + clicked * impressions + same * shown * clicked
        yield later, "ic", earlier, both
    days[place][1] += shown
    days[place][2] += clicked
    if len(days) > MOST_DAYS:
        _, impressions, clicks = days.pop(0)
        days[0][1] += impressions
        days[0][2] += clicks
