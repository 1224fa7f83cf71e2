"""What an impression or a click adds to the counters that the feed reads.

Our own events measure a click rate, and the site's others measure popularity. Both count readers
and not events, so that no one reader can lift or bury an article.
"""

import math
from bisect import bisect_right
from functools import lru_cache
from operator import itemgetter

from model_store.events.kinds import Event, Increment
from model_store.events.outcomes import outcome
from model_store.events.state import ReaderState, Recent, digest
from model_store.feed.counts import BUCKET, DAY, LONGEST

ARTICLES, READ_NEXT = FAMILIES = "articles", "read_next"
"""The first has an article and one of `counts.NAMES`. The second has two articles, in order."""
COUNTERS = {
    ("impression", False): ("impressions", 1),
    ("click", False): ("clicks", 1),
    ("impression", True): ("own_impressions", 3),
    ("click", True): ("own_clicks", 1),
}
"""By an event's type and whether it is our own: its counter, and how many of one reader's events
about one article count."""
MOST_PASSES = 8
"""Of one reader over one article, as far as they are outcomes."""
MOST_TALLIES = 4000
VISIT = 1800
"""A click this soon after the reader's last one was read next."""
FULL_ATTENTION = 1000
UNKNOWN_POSITION = 4
"""About the mean attention of a page of ten."""


def count(state: ReaderState, event: Event, today: int) -> list[Increment]:
    """Call it before a click joins the history."""
    if not (counter := COUNTERS.get((event.type, event.request_id is not None))):
        return []
    (name, most), article = counter, event.article_id
    earlier, increments = _tally(state.recent, digest(f"{name} {article}"), today), []
    # A click is an outcome only if its impression was one.
    if (name == "own_impressions" and earlier < MOST_PASSES) or (
        name == "own_clicks"
        and not earlier
        and _tallied(state.recent, f"own_impressions {article}") <= MOST_PASSES
    ):
        increments += outcome(state.recent, event)
    if earlier >= most:
        return increments
    bucket = int(event.at // BUCKET) * BUCKET
    increments.append((ARTICLES, bucket, article, name, 1))
    if name == "own_impressions":
        increments.append((ARTICLES, bucket, article, "own_attention", attention(event.position)))
    elif name == "clicks":
        if _tallied(state.recent, f"own_clicks {article}"):
            return []  # the page view that follows a click on our page is that click
        before, at = _read_before(state, event)
        if before != article and event.at - at <= VISIT:
            increments.append((READ_NEXT, bucket, before, article, 1))
        if event.user_id:
            increments += outcome(state.recent, event, before)
    return increments


@lru_cache(256)
def attention(position: int | None) -> int:
    """How much a place on the page is looked at, by the discount of nDCG. The top is 0 or 1."""
    place = UNKNOWN_POSITION if position is None else max(position, 1)
    return round(FULL_ATTENTION / math.log2(1 + place))


def _tally(recent: Recent, key: str, today: int) -> int:
    """Note one more event. Returns how many came before it, or too many if there is no room."""
    for tallies in recent.tallies.values():
        if earlier := tallies.pop(key, 0):
            break
    else:
        earlier = 0
        if not _make_room(recent, today):
            return MOST_PASSES
    recent.tallies.setdefault(str(today), {})[key] = min(earlier, MOST_PASSES) + 1
    return earlier


def _tallied(recent: Recent, what: str) -> int:
    key = digest(what)
    return sum(tallies.get(key, 0) for tallies in recent.tallies.values())


def _make_room(recent: Recent, today: int) -> bool:
    """Only old tallies give way, or a flood of events would wipe out the limit on its sender."""
    while sum(map(len, recent.tallies.values())) >= MOST_TALLIES:
        oldest = min(recent.tallies, key=int)
        if today - int(oldest) <= LONGEST // DAY:
            return False
        del recent.tallies[oldest]
    return True


def _read_before(state: ReaderState, click: Event) -> tuple[str, float]:
    history = state.lasting.history
    place = bisect_right(history, click.at, key=itemgetter(1))
    return history[place - 1] if place else ("", -math.inf)
