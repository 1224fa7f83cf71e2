"""The names in a date: of its month, in most languages, and of its zone.

They come from dateparser's tables, which are loaded only for a name that is not known here. Its
parser is not used: it guesses, and takes too long over a bad date to stand behind an API.
"""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from importlib import import_module
from zoneinfo import ZoneInfo

MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
FILLERS = "t at of st nd rd th z utc gmt uhr"
ENGLISH = {
    **{word[:end]: 0 for word in f"{WEEKDAYS} {FILLERS}".split() for end in (3, None)},
    **{word[:end]: n for n, word in enumerate(MONTHS.split(), 1) for end in (3, 4, None)},
}
"""Each name, and its month. With 0, it says nothing that the numbers do not."""
TOKEN = re.compile(r"\d+|[^\d\s.,/:'،_-]+")
LONGEST_NAME = 4
"""In tokens."""

OFFSET = re.compile(
    r"[\s(]*(?:GMT|UTC)?\s?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?\b\)?"
    r"\s*(?:[A-Z]{3,5}\b|\(.*\)|\[.*\])?"  # the zone's name adds nothing
)
PLACE = re.compile(r"\s*([A-Z][A-Za-z]+/[\w/+-]+)")
ABBREVIATION = re.compile(r"[\s(]*(?!(?i:GMT|UTC|Uhr))([A-Z]{2,5}\b|[A-Za-z]{2,5}$)\)?")
SEASONAL = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
SHARED = {"AST", "BST", "CST", "GST", "SST"}
"""Each names several zones. In RSS's form of a date it is the one that English feeds mean."""
RSS_DAY = re.compile(r"\d [A-Za-z]{3} \d+ $")


def month_and_numbers(text: str) -> tuple[int, list[str]]:
    """The month that the text names, or 0, and its other numbers."""
    tokens = TOKEN.findall(text.casefold())
    is_english = all(token.isdecimal() or token in ENGLISH for token in tokens)
    names = ENGLISH if is_english else _names()
    month, numbers = 0, list[str]()
    while tokens:
        phrases = (" ".join(tokens[:length]) for length in range(LONGEST_NAME, 0, -1))
        if name := next((phrase for phrase in phrases if phrase in names), None):
            if len(numbers) < 2:  # of two, the later: one language's Tuesday is another's March
                month = names[name] or month
            del tokens[: len(name.split())]
        elif tokens[0].isdecimal():
            numbers.append(tokens.pop(0))
        else:
            raise ValueError("its form or its zone is unknown")
    return month, numbers


def zone_and_rest(before: str, after: str) -> tuple[tzinfo, str]:
    """Given the text on each side of a clock: the zone after it, and what follows that."""
    if found := OFFSET.match(after):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset), after[found.end() :]
    if found := PLACE.match(after):
        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(found[1]), after[found.end() :]
        raise ValueError("its zone is unknown")
    if found := ABBREVIATION.match(after):
        return _abbreviated(found[1].upper(), bool(RSS_DAY.search(before))), after[found.end() :]
    return UTC, after


def _abbreviated(name: str, in_rss_form: bool) -> tzinfo:
    if name == "IST":
        raise ValueError("the zone IST may be India's, Ireland's or Israel's")
    if name in SHARED and not in_rss_form:
        raise ValueError(f"several zones are called {name}")
    if name in SEASONAL:
        return ZoneInfo(f"America/{SEASONAL[name]}")
    if name not in _offsets():
        raise ValueError("its zone is unknown")
    return timezone(timedelta(seconds=_offsets()[name]))


@cache
def _offsets() -> dict[str, int]:
    tables = import_module("dateparser.timezones").timezone_info_list
    return dict(reversed([zone for table in tables for zone in table["timezones"]]))


@cache
def _names() -> dict[str, int]:
    """Where languages share a name, the more widely written one decides."""
    kinds = {month: number for number, month in enumerate(MONTHS.split(), 1)}
    kinds |= dict.fromkeys(("skip", "pertain", "year", "month", "day"), 0)
    names, weekdays = dict(ENGLISH), dict[str, int]()
    telling = {"noon"}  # to pass over these would move the time
    for language in import_module("dateparser.data").language_order:
        words = import_module(f"dateparser.data.date_translation_data.{language}").info
        for kind, month in kinds.items():
            for phrase in _phrases(words.get(kind, [])):
                names.setdefault(phrase, month)
        for weekday in WEEKDAYS.split():
            weekdays |= dict.fromkeys(_phrases(words[weekday]), 0)
        telling.update(_phrases(words.get("pm", [])))
    known = (weekdays | names).items()
    return {name: month for name, month in known if month or name not in telling} | ENGLISH


def _phrases(names: list[str]) -> list[str]:
    tokens = (TOKEN.findall(name.casefold()) for name in names)
    return [" ".join(name) for name in tokens if not all(map(str.isdecimal, name))]
