"""A feed's dates, which are often written for people. dateparser tries what `read_time` cannot."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from gateformer.wire.times import DAY, LONGEST, AmbiguousDay, in_utc, read_time, unless_stand_in

WEEKDAY = re.compile(r"^[^\d\s,]+,\s*")
"""It is dropped, since one language's Tuesday is another's March."""
PLACE = re.compile(r"\s([A-Z][a-z]+/[\w/+-]+)$")
SLASHED, DOTTED = re.compile(r"\b\d\d?[/-]\d\d?[/-]\d"), re.compile(r"\D*\d\d?\. ?\d\d?\. ?\d")
ONLY_GUESSED = re.compile(r"^-?\d+(\.\d+)?$|\bIST\b|\d{4}-(1[3-9]|[23]\d)-")
"""A bare number, a zone of three countries, or a day where the month belongs."""


@lru_cache(4096)
def read_date(text: str) -> datetime | None:
    """None for a date that is unset. One that is unreadable or ambiguous is a `ValueError`."""
    try:
        time = read_time(text)
    except ValueError as error:
        if isinstance(error, AmbiguousDay) or not (readings := _readings(text[:LONGEST])):
            raise
        time, *others = map(in_utc, readings)
        if others:
            raise AmbiguousDay from None
    # Zero may have been written in any zone's local time.
    return unless_stand_in(time) if abs(time.timestamp()) >= DAY else None


def _readings(text: str) -> set[datetime]:
    """With the day first and with the month first, where either may be meant."""
    if ONLY_GUESSED.search(text):
        return set()
    import dateparser

    text, place = PLACE.sub("", WEEKDAY.sub("", text)), PLACE.search(text)
    settings: Any = {
        "STRICT_PARSING": True,
        "PARSERS": ["absolute-time"],
        "TIMEZONE": place[1] if place else "UTC",
        "RETURN_AS_TIMEZONE_AWARE": True,
    }
    orders = ["DMY"] if DOTTED.match(text) else ["DMY", "MDY"] if SLASHED.search(text) else []
    readings = set[datetime | None]()
    for order in [{"DATE_ORDER": order} for order in orders] or [{}]:
        with suppress(LookupError, OverflowError):  # an unknown place, or the edge of the calendar
            readings.add(dateparser.parse(text, settings=settings | order))
    return set(filter(None, readings))
