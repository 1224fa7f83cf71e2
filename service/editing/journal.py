"""Who changed what. A change is noted in the same write that makes it.

The journal is a ring of documents, so it needs no pruning. A change takes one place for each 4 KiB,
and its id is the number of the first. Writers take places by compare-and-set on the next number.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from gateformer.wire.article import moment
from gateformer.wire.editors import Change
from service.editing.attempt import Conflict, called
from service.stores.base import Document, Store, chunks

Fields = dict[str, Any]
KIND, NEXT = "journal", "next"
PLACES, PLACE_BYTES = 10_000, 4096
PLACES_PER_READ, PAGE_BYTES = 200, 8 * 2**20
ABSENT = object()


def noting(
    store: Store, changes: Sequence[Fields], editor: str | None, now: float
) -> list[Document]:
    """What to write beside these changes."""
    if not changes:
        return []
    held, bodies = _next(store), dict[str, bytes]()
    number = int(held or 1)
    for fields in changes:
        change = Change(id=number, at=moment(now), by=editor or "write key", **fields)
        body = change.model_dump_json().encode()
        places = math.ceil(len(body) / PLACE_BYTES)
        bodies |= {_place(number + n): b"" if n else body for n in range(places)}
        number += places
    noted = [Document(KIND, place, body) for place, body in bodies.items()]
    return [*noted, Document(KIND, NEXT, b"%d" % number, over=held)]


def find(store: Store, number: int) -> Change | None:
    body = store.documents(KIND, [_place(number)]).get(_place(number))
    change = Change.model_validate_json(body) if body else None
    return change if change and change.id == number else None


def page(store: Store, what: str | None, limit: int, cursor: int | None) -> Fields:
    """A `ChangeList`. Its cursor is the id of the next change that fits."""
    changes, size = list[orjson.Fragment](), 0
    for number, body in _newest_first(store, what, cursor):
        if len(changes) == limit or size > PAGE_BYTES:
            return {"changes": changes, "next_cursor": str(number)}
        changes.append(orjson.Fragment(body))
        size += len(body)
    return {"changes": changes, "next_cursor": None}


def check_existence(change: Change, exists: bool) -> None:
    if exists != (change.after is not None):
        since = "added again" if exists else "deleted"
        raise Conflict(f"this cannot be undone, as {called(change.what)} has been {since} since")


def put_back(before: Fields, after: Fields, now: Fields) -> Fields:
    """`now`, with the fields that a change altered as they were before it, however deep."""
    again = []

    def merged(versions: list[Any], path: tuple[str, ...]) -> Any:
        old, new, current = versions
        if old == new:
            return current
        if current == new:
            return old
        if not all(isinstance(each, dict) for each in versions):
            again.append(".".join(path))
            return current
        parts = {
            name: merged([each.get(name, ABSENT) for each in versions], (*path, name))
            for name in current | old | new
        }
        return {name: part for name, part in parts.items() if part is not ABSENT}

    fields = merged([before, after, now], ())
    if again:
        raise Conflict(f"this cannot be undone, as a later change altered {', '.join(again)}")
    return fields


def _newest_first(store: Store, what: str | None, start: int | None) -> Iterator[tuple[int, bytes]]:
    newest, quoted = int(_next(store) or 1) - 1, orjson.dumps(what) if what else b""
    numbers = range(min(start or newest, newest), max(newest - PLACES, 0), -1)
    for some in chunks(numbers, PLACES_PER_READ):
        bodies = store.documents(KIND, [*map(_place, some)])
        for number in some:
            if (body := bodies.get(_place(number))) and quoted in body:
                change = orjson.loads(body)  # a newer one may just have taken the place
                if change["id"] == number and what in (None, change["what"]):
                    yield number, body


def _next(store: Store) -> bytes:
    return store.documents(KIND, [NEXT]).get(NEXT, b"")


def _place(number: int) -> str:
    return str(number % PLACES)
