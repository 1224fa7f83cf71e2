"""The one reader of times, for files, feeds and the API. What could mean two things is refused."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from gateformer.wire.time_names import month_and_numbers, zone_and_rest

DAY, LONGEST = 86_400, 100
NEVER, FOREVER = datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ZEROS = {EPOCH, EPOCH - timedelta(seconds=1)} | {
    datetime(*day, tzinfo=UTC)
    for day in [(1601, 1, 1), (1753, 1, 1), (1899, 12, 30), (1899, 12, 31), (1900, 1, 1)]
}
"""The days that platforms count from, and so hold where there is no time."""

PLAIN_ISO = re.compile(
    r"20\d\d(-\d\d-|/\d\d/)\d\d[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?"
    r"(Z| UTC|[+-](0\d|1[0-4])(:?[0-5]\d)?)?"
)
OTHER_ISO = re.compile(r"(19|20)\d\d-(W|\d\d-\d\dT\d+(?![\d.]))")
NO_TIME = re.compile(r"00:00:00|never|false|-?infinity", re.I)
NUMBER = re.compile(r"-?\d+(\.\d+)?")
COMPACT = re.compile(
    r"(19\d\d|20\d\d|9999)(0[1-9]|1[012])([0-3]\d)"
    r"(?:[T _-]?([0-2]\d):?([0-5]\d)(?::?([0-5]\d))?(\D.*)?|\.0+)?"
)
"""ISO 8601's basic form. As an epoch, 202404130930 would be a day in 1976."""
COMPACT_DAY = r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d"
NO_EPOCH = re.compile(rf"[2-7]\d{{4}}(\.\d+)?|{COMPACT_DAY}(\.\d+|\d{{9}})")
"""A spreadsheet's count of days, or a day with more digits than a clock has."""
DAY_AND_HOUR = re.compile(rf"{COMPACT_DAY}[0-2]\d(\.0+)?")
LAST_EPOCH = re.compile(r"25340[23]\d{6}(\d{3})*(\.\d+)?")
"""The end of the year 9999, which in seconds has as many digits as milliseconds in 1978."""
CLOCK = re.compile(
    r"(?:(上午|下午|午前|午後|오전|오후)\s?)?"
    r"(?<![\d+])([01]?\d|2[0-4])[:h]([0-5]\d)(?::([0-5]\d|60)(?:[.,:](\d+))?)?(?![\d:])"
    r"(?:\s?([ap])\.?\s?m\b\.?)?",
    re.I,
)
LAST_ZONE = re.compile(r" [A-Z]{2,5}$")
AFTERNOON = ("p", "下午", "午後", "오후")


class AmbiguousDay(ValueError):
    """As in 03/04/2024."""

    def __str__(self) -> str:
        return "the day or the month may come first"


def in_utc(given: datetime) -> datetime:
    """A time with no zone is UTC."""
    try:
        return given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the time is out of range in UTC") from None


def unless_stand_in(given: datetime) -> datetime | None:
    """For what files and feeds hold."""
    return given if given.year > 1 and given not in ZEROS else None


def read_time(text: str, day_first: bool | None = None) -> datetime:
    """In UTC, or a `ValueError` that says why not. `day_first` settles such as 03/04/2024."""
    if PLAIN_ISO.fullmatch(text):
        return in_utc(datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC")))
    if len(text := text.strip()) > LONGEST:
        raise ValueError("it is too long for a time")
    if OTHER_ISO.match(text):
        with suppress(ValueError):
            return in_utc(datetime.fromisoformat(text))
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    if compact := COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, rest = compact.groups("")
        text = f"{year}-{month}-{day} {hour or 0}:{minute or '00'}:{second or '00'}{rest}"
    elif NUMBER.fullmatch(text):
        return _since_1970(text)
    elif NO_TIME.fullmatch(text):
        return NEVER
    if not (clock := CLOCK.search(text)):
        day = LAST_ZONE.sub("", text)
        return in_utc(_midnight(day, text[len(day) :], day_first))
    midnight = _midnight(text[: clock.start()], text[clock.end() :], day_first)
    return midnight if midnight in (NEVER, FOREVER) else in_utc(midnight + _time_of_day(clock))


def _since_1970(text: str) -> datetime:
    """In seconds, or in milli-, micro- or nanoseconds."""
    if LAST_EPOCH.fullmatch(text):
        return FOREVER
    seconds = float(text)
    # From 2033 on, such a number is also the present.
    if NO_EPOCH.fullmatch(text) or (DAY_AND_HOUR.fullmatch(text) and seconds > time.time() + DAY):
        raise ValueError("it may be a date, or seconds since 1970")
    if abs(seconds) >= 1e20:
        raise ValueError("the number is too large")
    while abs(seconds) >= 1e11:
        seconds /= 1000
    return EPOCH + timedelta(seconds=seconds) if seconds > NEVER.timestamp() else NEVER


def _time_of_day(clock: re.Match[str]) -> timedelta:
    before, hour, minute, second, fraction, after = clock.groups("")
    hours, half = int(hour), before or after.lower()
    if half and hours <= 12:
        hours = hours % 12 + (12 if half in AFTERNOON else 0)
    return timedelta(0, hours * 3600 + int(minute) * 60 + float(f"{second or 0}.{fraction[:6]}"))


@lru_cache(4096)
def _midnight(before: str, after: str, day_first: bool | None) -> datetime:
    """Of the text on each side of the clock, which a log's many rows share."""
    zone, rest = zone_and_rest(before, after)
    month, numbers = month_and_numbers(f"{before} {rest}")
    if "0000" in numbers or "0001" in numbers:
        return NEVER
    if "9999" in numbers:
        return FOREVER
    match [len(number) for number in numbers], [int(number) for number in numbers]:
        case [4, 1 | 2, 1 | 2], [year, month, day]:
            pass
        case [1 | 2, 1 | 2, 4], [first, second, year]:
            dotted = re.search(r"\d\. ?\d+\. ?\d{4}", f"{before} {rest}")
            day, month = _day_and_month(first, second, True if dotted else day_first)
        case ([1 | 2, 4], [day, year]) | ([4, 1 | 2], [year, day]) if month:
            pass
        case [1 | 2, 2], [day, year] if month:  # RSS allows a year of two digits
            year += 2000 if year < 69 else 1900
        case _:
            raise ValueError("its form is unknown")
    return datetime(year, month, day, tzinfo=zone)


def _day_and_month(first: int, second: int, day_first: bool | None) -> tuple[int, int]:
    if first > 12 or second > 12 or first == second:
        return max(first, second), min(first, second)
    if day_first is None:
        raise AmbiguousDay
    return (first, second) if day_first else (second, first)
