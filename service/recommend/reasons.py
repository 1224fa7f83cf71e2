"""Why an article is on the page.

A reason must be true, whatever the weights are. The terms only choose among the true ones.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gateformer.wire.schemas import Follow
from model_store.feed.counts import CLICKS, DAY, HALF_LIVES, HOUR, OWN_CLICKS, Array
from model_store.feed.terms import TERMS
from service.ranking.following import followed_names
from service.ranking.scoring import Scorer
from service.recommend.citations import Ties
from service.runtimes.index import Rows

WINDOWS = {"hour": HOUR, "hours": 5 * HOUR, "day": DAY, "week": 7 * DAY}
SEVERAL = 2.5
"""Three readers, each of whom has faded a little."""
WIDE_SHARE = 0.015
"""Of all the site's reading."""
NAMED = "read_next", "pairing", "appeal"
"""These terms are reasons of their own."""
POPULARITY = [n for n, term in TERMS.items() if term.group == "readers" and n not in NAMED]
NEWNESS = [name for name, term in TERMS.items() if term.group == "newness"]

Reason = dict[str, Any]


class Facts(NamedTuple):
    """What is known of one article, apart from its terms."""

    ties: Ties = Ties()
    age: float = np.inf
    widely_read_in: str = ""
    """The shortest of the `WINDOWS` in which it was, if any."""
    readers: float = 0
    chosen: float = 0
    """Of its readers, those who came from our own pages."""
    read_next: float = 0
    paired: float = 0
    followed: str = ""
    """What it has that the reader follows."""


def facts_of(
    scorer: Scorer, rows: Rows, ties: list[Ties], follow: Follow | None
) -> Iterator[Facts]:
    signals = scorer.signals(rows)
    readers, site = (of[CLICKS] + of[OWN_CLICKS] for of in (signals.counts, signals.totals))
    windows = np.full(len(rows), "", object)
    for name, seconds in reversed(WINDOWS.items()):
        pace = max(i for i, half_life in enumerate(HALF_LIVES.values()) if half_life < seconds)
        wide = readers[pace] >= WIDE_SHARE * site[pace]
        windows[wide & (_at_least_within(seconds, readers) >= SEVERAL)] = name
    chosen, read_next = signals.counts[OWN_CLICKS, -1], signals.looked_up(signals.reader.read_next)
    names = followed_names(scorer.catalogue, follow, rows) if follow else [""] * len(rows)
    columns = signals.age, windows, readers[-1], chosen, read_next, signals.pairs[0], names
    return map(Facts, ties, *columns)


def _at_least_within(seconds: float, counts: Array) -> Array:
    """A lower bound on the events of the last `seconds`, from counts by half-life.

    A count alone cannot tell three readers now from thousands last night. Two can: an event that
    is older than the window adds less to the faster count than `ratio` times what it adds to the
    slower one, and no event adds more than 1 - `ratio` to their difference.
    """
    faded = -seconds / np.array([*HALF_LIVES.values()])[:, None]
    ratio = np.exp2(faded[:-1] - faded[1:])
    return ((counts[:-1] - ratio * counts[1:]) / (1 - ratio)).max(0)


def reasons_for(item: dict[str, Any], facts: Facts) -> list[Reason]:
    """At most two strong reasons or, failing those, one weak one."""
    if item["source"] == "pinned":
        return [{"kind": "pinned"}]

    def adds(*names: str) -> bool:
        return sum(item["terms"].get(name, 0) for name in names) > 0

    def given(holds: object, kind: str, **more: str) -> Reason | None:
        return {"kind": kind, **more} if holds else None

    ties, window = facts.ties, facts.widely_read_in
    is_popular, is_new = adds(*POPULARITY), adds(*NEWNESS)
    is_drawn = adds("interest", "variety")
    strong = [
        given(adds("boost"), "promoted"),
        given(adds("follow"), "followed", name=facts.followed),
        ties.citation or given(ties.like_current, "related"),
        given(facts.read_next >= SEVERAL and adds("read_next"), "read_next"),
        given(facts.paired >= SEVERAL and adds("pairing") and ties.has_read, "paired"),
        given(ties.in_read_section and is_drawn and not ties.is_alike, "section"),
        given(window and is_popular, "widely_read", within=window),
        given(facts.chosen >= SEVERAL and adds("appeal"), "often_chosen"),
        given(facts.age < HOUR and is_new, "new", within="hour"),
    ]
    weak = [
        given(facts.age < DAY and is_new, "new", within="day"),
        given(ties.in_read_section and ties.is_relevant, "section"),
        given(ties.in_current_section and (is_drawn or ties.is_relevant), "same_section"),
        given(facts.readers >= SEVERAL and is_popular, "read_lately"),
        given(facts.age < WINDOWS["week"] and is_new, "new", within="week"),
    ]
    return [*filter(None, strong)][:2] or [next(filter(None, weak), {"kind": "other"})]
