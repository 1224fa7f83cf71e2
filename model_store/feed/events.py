"""Which events count, and for how much. Times are in seconds.

An event with a `request_id` is our own: it is about a page that this service filled, and measures
a click rate. One without is the site's other traffic, and measures popularity.
"""

import math
from collections.abc import Mapping

SITE_IMPRESSION, SITE_CLICK, OWN_IMPRESSION, OWN_CLICK = range(4)
MOST_PER_READER = (1, 1, 3, 1)
"""By kind: how many of one reader's events about one article count."""
VISIT = 1800
"""A click this soon after the reader's last one was read next."""
SHOWN_LIMIT = 300
"""How many of our own impressions are remembered for each reader."""
FULL_ATTENTION = 1000
UNKNOWN_POSITION = 4
"""About the mean attention of a page of ten."""


def kind_of(clicked: bool, own: bool) -> int:
    return 2 * own + clicked


def is_counted(kind: int, earlier: Mapping[int, int]) -> bool:
    """`earlier` holds this reader's events about this article, by kind.

    The page view that follows a click on our page is that same click, and is no popularity.
    """
    return earlier[kind] < MOST_PER_READER[kind] and not (kind == SITE_CLICK and earlier[OWN_CLICK])


def attention(position: int | None) -> int:
    """How much a place on the page is looked at, by the discount of nDCG. The top is 0 or 1."""
    place = UNKNOWN_POSITION if position is None else max(position, 1)
    return round(FULL_ATTENTION / math.log2(1 + place))
