"""A feed's dates. feedparser takes an unknown zone for UTC, and knows few languages."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import dateparser

WEEKDAY = re.compile(r"^[^\d\s,]+,\s*")
"""It is dropped, since one language's Tuesday is another's March."""
PLACE = re.compile(r"\s([A-Z][a-z]+/[\w/+-]+)$")
SLASHED, DOTTED = re.compile(r"\d\d?[/-]\d\d?[/-]\d"), re.compile(r"\d\d?\. ?\d\d?\. ?\d")
LONGEST = 100


@lru_cache(4096)
def read_date(text: str) -> datetime | None:
    """None for a date that is unset. One that is unreadable or ambiguous is a `ValueError`."""
    if text.startswith("0000") or " -0001 " in text or text in ("", "0"):
        return None
    with suppress(ValueError):
        return _unless_unset(datetime.fromisoformat(text))
    if text.endswith(" IST"):
        raise ValueError("the zone IST may be India's, Ireland's or Israel's")
    text, place = WEEKDAY.sub("", text), PLACE.search(text)
    settings: dict[str, Any] = {
        "STRICT_PARSING": True,
        "PARSERS": ["timestamp", "absolute-time"],
        "TIMEZONE": place[1] if place else "UTC",
        "RETURN_AS_TIMEZONE_AWARE": True,
    }
    orders = ["DMY"] * bool(DOTTED.match(text)) or ["DMY", "MDY"] * bool(SLASHED.match(text))
    readings: set[datetime | None] = set()
    for order in [{"DATE_ORDER": order} for order in orders] or [{}]:
        with suppress(LookupError, OverflowError):  # an unknown place, or the edge of the calendar
            readings.add(dateparser.parse(PLACE.sub("", text[:LONGEST]), settings=settings | order))  # type: ignore[arg-type]
    match [reading for reading in readings if reading]:
        case [reading]:
            return _unless_unset(reading)
        case []:
            raise ValueError("its form or its zone is unknown")
    raise ValueError("the day or the month may come first")


def _unless_unset(time: datetime) -> datetime | None:
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    return time if time.year > 1 and time.timestamp() else None
