"""Why an article is on the page.

A reason must be true, whatever the weights are. The terms only choose among the true ones.
"""

from collections.abc import Iterator
from itertools import compress, repeat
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
_HALVINGS = np.array([*WINDOWS.values()])[:, None] / np.array([*HALF_LIVES.values()])
_RATIOS, _PACES = np.exp2(np.diff(_HALVINGS))[..., None], (_HALVINGS > 1).sum(1) - 1
"""By window. Its pace is the longest half-life that is shorter than it."""
SEVERAL = 2.5
"""Three readers, each of whom has faded a little."""
WIDE_SHARE = 0.015
"""Of all the site's reading."""
NAMED = "read_next", "pairing", "appeal"
"""These terms are reasons of their own."""
POPULARITY = [n for n, term in TERMS.items() if term.group == "readers" and n not in NAMED]
NEWNESS = [name for name, term in TERMS.items() if term.group == "newness"]
INTEREST = "interest", "variety"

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
    wide = (readers >= WIDE_SHARE * site[:, None])[_PACES] & (_at_least_within(readers) >= SEVERAL)
    windows = [next(compress(WINDOWS, each), "") for each in wide.T.tolist()]
    chosen, read_next = signals.counts[OWN_CLICKS, -1], signals.looked_up(signals.reader.read_next)
    names = followed_names(scorer.catalogue, follow, rows) if follow else [""] * len(rows)
    counts = (each.tolist() for each in (readers[-1], chosen, read_next, signals.pairs[0]))
    return map(Facts, ties, signals.age.tolist(), windows, *counts, names)


def _at_least_within(counts: Array) -> Array:
    """[windows, rows]: a lower bound on the events in each, from counts by half-life.

    A count alone cannot tell three readers now from thousands last night. Two can: an event that
    is older than the window adds less to the faster count than `_RATIOS` times what it adds to the
    slower one, and no event adds more than 1 - `_RATIOS` to their difference.
    """
    return ((counts[:-1] - _RATIOS * counts[1:]) / (1 - _RATIOS)).max(1)


def reasons_for(item: dict[str, Any], facts: Facts) -> list[Reason]:
    """At most two strong reasons or, failing those, one weak one."""
    if item["source"] == "pinned":
        return [{"kind": "pinned"}]

    terms, ties = item["terms"], facts.ties
    adding = {name for name, value in terms.items() if value > 0}
    is_popular, is_new, is_drawn = (
        sum(map(terms.get, names, repeat(0))) > 0 for names in (POPULARITY, NEWNESS, INTEREST)
    )
    strong: list[Any] = [
        "boost" in adding and {"kind": "promoted"},
        "follow" in adding and {"kind": "followed", "name": facts.followed},
        ties.citation or (ties.like_current and {"kind": "related"}),
        "read_next" in adding and facts.read_next >= SEVERAL and {"kind": "read_next"},
        "pairing" in adding and facts.paired >= SEVERAL and ties.has_read and {"kind": "paired"},
        is_drawn and ties.in_read_section and not ties.is_alike and {"kind": "section"},
        is_popular and (at := facts.widely_read_in) and {"kind": "widely_read", "within": at},
        "appeal" in adding and facts.chosen >= SEVERAL and {"kind": "often_chosen"},
        is_new and facts.age < HOUR and {"kind": "new", "within": "hour"},
    ]
    weak: list[Any] = [
        is_new and facts.age < DAY and {"kind": "new", "within": "day"},
        ties.in_read_section and ties.is_relevant and {"kind": "section"},
        ties.in_current_section and (is_drawn or ties.is_relevant) and {"kind": "same_section"},
        is_popular and facts.readers >= SEVERAL and {"kind": "read_lately"},
        is_new and facts.age < WINDOWS["week"] and {"kind": "new", "within": "week"},
    ]
    return [*filter(None, strong)][:2] or [next(filter(None, weak), {"kind": "other"})]
