"""What an impression or a click adds to the counters that the feed reads.

Our own events measure a click rate, and the site's others measure popularity. Both count readers
and not events, so that no one reader can lift or bury an article.
"""

import math
from bisect import bisect_right
from functools import lru_cache
from operator import itemgetter

from model_store.events.kinds import Event, Increment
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
    if not _tally(state.recent, digest(f"{name} {article}"), most, today):
        return []
    bucket = int(event.at // BUCKET) * BUCKET
    increments = [(ARTICLES, bucket, article, name, 1)]
    if name == "own_impressions":
        increments.append((ARTICLES, bucket, article, "own_attention", attention(event.position)))
    elif name == "clicks":
        own_click = digest(f"own_clicks {article}")
        for tallies in state.recent.tallies.values():
            if own_click in tallies:  # the page view that follows a click on our page is that click
                return []
        if (before := _read_before(state, event)) is not None:
            increments.append((READ_NEXT, bucket, before, article, 1))
    return increments


@lru_cache(256)
def attention(position: int | None) -> int:
    """How much a place on the page is looked at, by the discount of nDCG. The top is 0 or 1."""
    place = UNKNOWN_POSITION if position is None else max(position, 1)
    return round(FULL_ATTENTION / math.log2(1 + place))


def _tally(recent: Recent, key: str, most: int, today: int) -> bool:
    """Note one more event. Returns whether it is within the `most` that count."""
    for tallies in recent.tallies.values():
        if earlier := tallies.pop(key, 0):
            break
    else:
        earlier = 0
        if not _make_room(recent, today):
            return False
    recent.tallies.setdefault(str(today), {})[key] = min(earlier + 1, most)
    return earlier < most


def _make_room(recent: Recent, today: int) -> bool:
    """Only old tallies give way, or a flood of events would wipe out the limit on its sender."""
    while sum(map(len, recent.tallies.values())) >= MOST_TALLIES:
        oldest = min(recent.tallies, key=int)
        if today - int(oldest) <= LONGEST // DAY:
            return False
        del recent.tallies[oldest]
    return True


def _read_before(state: ReaderState, click: Event) -> str | None:
    history = state.lasting.history
    if place := bisect_right(history, click.at, key=itemgetter(1)):
        article, at = history[place - 1]
        if article != click.article_id and click.at - at <= VISIT:
            return article
    return None
