"""What an impression, a click or a dwell adds to the counters that the feed reads.

Our own events teach the click model, and the site's others measure popularity. Both count readers
and not events, so that no one reader can lift or bury an article.
"""

import math
from bisect import bisect_right
from operator import itemgetter

from model_store.events.kinds import Event, Increment
from model_store.events.outcomes import outcome
from model_store.events.state import ReaderState, Recent, digest
from model_store.feed.counts import BUCKET, DAY, LONGEST, MOST_PASSES

ARTICLES, READ_NEXT = "articles", "read_next"
"""The first has an article and one of `counts.NAMES`. The second has two articles, in order."""
APPEAL, PAIR_WON, PAIR_DUE = LEARNED_FAMILIES = "appeal", "pair_won", "pair_due"
"""The learner adds to these. The first is as `ARTICLES`. The others have the article that was open
and one that our page showed under it."""
FAMILIES = ARTICLES, READ_NEXT, *LEARNED_FAMILIES
COUNTERS = {"impression": "impressions", "click": "clicks"}
MOST_TALLIES = 4000
VISIT = 1800
"""A click this soon after the reader's last one was read next."""


def count(state: ReaderState, event: Event, today: int) -> list[Increment]:
    """Call it before a click joins the history."""
    if event.type == "dwell":
        return _reading(state.recent, event, today)
    if not event.is_traffic:
        return []
    name, article = "own_" * (event.request_id is not None) + COUNTERS[event.type], event.article_id
    earlier = _tally(state.recent, digest(f"{name} {article}"), today)
    if name == "own_impressions":
        return outcome(state.recent, event) if earlier < MOST_PASSES else []
    if earlier or (name == "clicks" and _tallied(state.recent, f"own_clicks {article}")):
        return []  # the page view that follows a click on our page is that click
    bucket = _bucket(event)
    increments = [(ARTICLES, bucket, article, name, 1)]
    if name == "clicks":
        before, at = _read_before(state, event)
        if before != article and event.at - at <= VISIT:
            increments.append((READ_NEXT, bucket, before, article, 1))
        increments += outcome(state.recent, event, before) if event.user_id else ()
    elif name == "own_clicks":
        is_told = _tallied(state.recent, f"own_impressions {article}") <= MOST_PASSES
        increments += outcome(state.recent, event) if is_told else ()  # as its impression was
    return increments


def _reading(recent: Recent, event: Event, today: int) -> list[Increment]:
    """A reader adds one reading to an article, as long as their longest dwell on it."""
    key, tally = digest(f"dwell {event.article_id}"), 1 + round(event.seconds or 0)
    if (earlier := _taken(recent, key, today)) is None:
        return []
    recent.tallies.setdefault(str(today), {})[key] = max(earlier, tally)
    gains = {"readings": int(not earlier), "seconds": tally - max(earlier, 1)}
    return [
        (ARTICLES, _bucket(event), event.article_id, *gain) for gain in gains.items() if gain[1] > 0
    ]


def _bucket(event: Event) -> int:
    return int(event.at // BUCKET) * BUCKET


def _tally(recent: Recent, key: str, today: int) -> int:
    """Note one more event. Returns how many came before it, or too many if there is no room."""
    if (earlier := _taken(recent, key, today)) is None:
        return MOST_PASSES
    recent.tallies.setdefault(str(today), {})[key] = min(earlier, MOST_PASSES) + 1
    return earlier


def _taken(recent: Recent, key: str, today: int) -> int | None:
    """Remove a tally, to put it under today. None if it is new and there is no room for it."""
    for tallies in recent.tallies.values():
        if earlier := tallies.pop(key, 0):
            return earlier
    return 0 if _make_room(recent, today) else None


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
