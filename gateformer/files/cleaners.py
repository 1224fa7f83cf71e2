"""What exports do to a value, and how it is undone."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import orjson

IDS = {"id", "user_id", "article_id", "impression_id", "request_id"}
TIMES = {"timestamp", "published_at", "updated_at", "expires_at"}
TEXTS = {"title", "abstract", "category", "tags", "authors"}
SINGLE = {"id", "user_id", "title", "abstract", "url", *TIMES}
"""The columns in which a list or an object has no meaning."""
UNSEEN = "\0\x1a\u200b\u200e\u200f\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))
NULLS = {"", "NULL", "null", r"\N", "NaN", "nan", "NaT", "<NA>", "#N/A", "[]", "{}"}
NULLS |= {"(null)", "(NULL)", "<null>", "<NULL>"}
BLANKS = {"-", "NA", "N/A", "n/a", "None", "Null", "nil", "undefined", "(not set)"}
NEVER_BLANK = {"title", "category", "tags", "event_type"}
"""Here one of those could be meant."""
YES = "true|t|yes|y|1|wahr|vrai|verdadero|verdadeiro|vero|waar|sant|sann|sand|prawda"
NO = "false|f|no|n|0|falsch|faux|falso|onwaar|falskt|falsk|usann|fałsz"
"""Patterns. A spreadsheet saves true and false in its own language."""
WRAPPERS = {"rendered", "$oid", "$numberInt", "$numberLong", "$date", "value"}
"""Where WordPress's API, MongoDB and BigQuery's clients put a single value."""
# A spreadsheet's way to keep leading zeros, or a float. That holds no longer id exactly.
DISGUISED = re.compile(r'="([^"]+)"|(-?\d{1,15})\.0|(-?\d+)\.00+')

FAULTS = [
    (
        IDS,
        r"-?(\de\+\d+|\d[.,]\d+e\+?\d+|\d{16,}\.0)",
        "NAME: {} was rounded as a number; export the column again, as text",
    ),
    (
        SINGLE,
        r"""(?s)\{\s*["'][^"']+["']\s*:.*\}|\[\s*(\{.*\}|".*")\s*\]""",
        "NAME is a list or an object, {}; name the part to read, as in --column NAME=HEADER.KEY",
    ),
    ({"user_id"}, r"\[[\d, ]+\]", "NAME is a list, {}; give each a row"),
]
"""What cannot be undone, and makes an odd row: its columns, its pattern and the cause."""


def cleaned(name: str, keys: Sequence[str], cell: str) -> str | None:
    """The value that these keys lead to in a cell of one of our columns. None if it is empty."""
    if keys:
        cell = _text(reduce(_member, keys, parsed(cell)))
    if cell.startswith(("{", "[")) and (name in SINGLE or name == "article_id"):
        cell = _unwrapped(cell)
    cell = cell.strip(UNSEEN)
    if cell.startswith("<![CDATA[") and cell.endswith("]]>"):
        cell = cell.removeprefix("<![CDATA[").removesuffix("]]>").strip(UNSEEN)
    if cell in NULLS or (cell in BLANKS and name not in NEVER_BLANK):
        return None
    if name in TEXTS:
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    if name == "url":
        return re.sub("&(amp|#0?38);", "&", cell)
    return plain[plain.lastindex or 0] if (plain := DISGUISED.fullmatch(cell)) else cell


def parsed(cell: str) -> Any:
    """The cell itself, unless it is JSON."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(cell)
    return cell


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _unwrapped(cell: str) -> str:
    match parsed(cell):
        case [str(only)]:
            return only
        case dict(fields) if wrappers := fields.keys() & WRAPPERS:
            return _unwrapped(_text(fields[min(wrappers)]))
    return cell


def _member(value: Any, key: str) -> Any:
    """Of an object, of a list by its number, or of GA4's list of keys and typed values."""
    if not isinstance(value, list):
        return value.get(key) if isinstance(value, dict) else None
    if key.isdecimal():
        return dict(enumerate(value)).get(int(key))
    typed = next((_member(pair, "value") for pair in value if _member(pair, "key") == key), None)
    return _member(typed, "string_value") or _member(typed, "int_value")
