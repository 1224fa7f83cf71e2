"""Where the rows are in a JSON document, which may wrap them in anything."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from gateformer.errors import InputError
from gateformer.files.columns import Columns

EACH = "[]"
"""In a place such as `.data.posts[]`, as jq writes it: every item of a list."""


def records_of(path: Path, text: str, columns: Columns) -> list[Any]:
    """The objects at the one place that is most like our rows."""
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None
    if not document:
        return []
    if not (found := dict(_places([_by_row(document, columns)], "", columns))):
        raise InputError(f"{path} holds no list of objects")

    def likeness(place: str) -> tuple[bool, int]:
        keys = _keys(found[place])
        return columns.are_among(keys), len(columns.matched(keys))

    best, *others = sorted(found, key=likeness, reverse=True)
    if others and likeness(best)[0] and likeness(others[0]) == likeness(best):
        raise InputError(
            f"{path} has rows in several places, such as {best or '.'} and {others[0]}; save"
            " those that you want as one list, for example with jq"
        )
    return found[best]


def _by_row(document: Any, columns: Columns) -> Any:
    """Unless told otherwise, pandas writes an object of columns, each an object of its rows."""
    if not isinstance(document, dict) or not columns.are_among([*document]):
        return document
    cells = [dict(enumerate(c)) if isinstance(c, list) else c for c in document.values()]
    if not all(isinstance(column, dict) for column in cells):
        return document
    rows = _keys(cells)
    return [dict(zip(document, (column.get(row) for column in cells), strict=True)) for row in rows]


def _places(values: list[Any], place: str, columns: Columns) -> Iterator[tuple[str, list[Any]]]:
    """Each place that holds objects, outermost first. What is inside a row is not looked at."""
    while values and all(isinstance(value, list) for value in values):
        values, place = [*chain.from_iterable(values)], place + EACH
    if not (keys := _keys(values)):
        return
    yield place, values
    if EACH not in place or not columns.are_among(keys):
        for key in keys:
            inner = (value.get(key) for value in values if isinstance(value, dict))
            yield from _places([v for v in inner if v is not None], f"{place}.{key}", columns)


def _keys(values: list[Any]) -> list[Any]:
    return [*dict.fromkeys(chain.from_iterable(v for v in values if isinstance(v, dict)))]
