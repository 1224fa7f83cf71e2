"""A backup: a store's tables as gzipped JSON Lines, whichever kind of store they came from.

The first line names the format. Each further one is `[table, rows]`, with bytes in base64.
Gzip's checksum and length show damage and a missing end.
"""

import gzip
import sqlite3
import zlib
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from gateformer.errors import InputError
from model_store.events.state import ReaderState
from model_store.files import written_whole
from service.stores import batches
from service.stores.base import FORMAT, Store, TableRows, check_format
from service.stores.older import converted

KIND = "gateformer_backup"
FEWEST_TO_TELL = 50
COLUMNS_OF_BYTES = {"articles": [3], "encodings": [2]}
NEWER_BYTES = COLUMNS_OF_BYTES | {"documents": [2], "readers": [2, 3], "batches": [2]}
OLDER_BYTES = COLUMNS_OF_BYTES | {"head": [1], "rails": [1]}


class Damaged(InputError):
    pass


def write_backup(
    store: Store, path: Path, *, guard: bool = True, earlier: Path | None = None
) -> str:
    """In the store's own format, which its release can restore. Returns what it holds, in words.

    To `guard` is to keep an earlier backup at this path if the store has lost much of it since.
    In a series, the `earlier` one is compared instead, and a count too small to tell is not.
    """
    held: Counter[str] = Counter()
    with written_whole(path, private=True) as file:
        with gzip.GzipFile("", "wb", 1, file) as packed:
            packed.write(orjson.dumps({KIND: store.format()}) + b"\n")
            for table, rows in store.dump():
                held.update(_tally(table, rows))
                packed.write(orjson.dumps([table, [*map(list, rows)]], default=_as_text) + b"\n")
        if guard:
            _check_no_loss(held, earlier or path, FEWEST_TO_TELL if earlier else 0)
    return _in_words(held)


def read_backup(path: Path) -> Iterator[TableRows]:
    """In the current format, whichever it was written in."""
    with _opened(path) as (found, contents):
        yield from in_this_format(contents, found)


def check_backup(path: Path) -> str:
    """Read it through, and convert it, so that a fault is found before anything is replaced."""
    return _in_words(_tallied(read_backup(path)))


def in_this_format(contents: Iterable[TableRows], found: int) -> Iterator[TableRows]:
    try:
        yield from contents if found == FORMAT else converted(contents, found)
    except sqlite3.Error as error:
        raise InputError(
            f"store format {found} could not be converted in TMPDIR: {error}"
        ) from None


def _check_no_loss(held: Counter[str], path: Path, fewest: int) -> None:
    """A store that was emptied soon holds something again, and a nightly job would never know."""
    if not held.total():
        raise InputError("the store is empty, so there is nothing to back up")
    if not path.is_file():
        return
    with suppress(Damaged):
        with _opened(path) as (_, contents):
            before = _tallied(contents)
        for name in ("articles", "readers", "clicks"):
            if max(2 * held[name], fewest) < before[name]:
                raise InputError(
                    f"{path} holds {before[name]} {name} and the store only {held[name]}, so it"
                    " was kept. If the store has lost data, restore that file; if not, move it away"
                )


def _tallied(contents: Iterable[TableRows]) -> Counter[str]:
    held: Counter[str] = Counter()
    for table, rows in contents:
        held.update(_tally(table, rows))
    return held


def _tally(table: str, rows: Sequence[Sequence[Any]]) -> dict[str, int]:
    """In the terms of the older formats, which had a row for each event and each click."""
    if table == "batches":
        return {"events": sum(len(batches.unpacked("", body)) for _, _, body in rows)}
    if table == "readers" and rows and len(rows[0]) > 2:
        lasting = [ReaderState(row[2]).lasting for row in rows if row[2]]
        return {"readers": len(lasting), "clicks": sum(len(each.history) for each in lasting)}
    return {} if table == "head" else {table: len(rows)}


@contextmanager
def _opened(path: Path) -> Iterator[tuple[int, Iterator[TableRows]]]:
    try:
        with gzip.open(path) as packed:
            check_format(found := orjson.loads(packed.readline(100))[KIND], str(path))
            columns = NEWER_BYTES if found == FORMAT else OLDER_BYTES
            yield found, (_table_rows(line, columns) for line in packed)
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, LookupError, TypeError) as error:
        raise Damaged(f"{path} is damaged, or is not a backup: {error}") from None


def _table_rows(line: bytes, columns_of_bytes: dict[str, list[int]]) -> TableRows:
    table, rows = orjson.loads(line)
    for column in columns_of_bytes.get(table, ()):
        for row in rows:
            row[column] = None if row[column] is None else b64decode(row[column])
    return table, rows


def _as_text(data: bytes) -> str:
    return b64encode(data).decode()


def _in_words(held: Counter[str]) -> str:
    return "{articles} articles, {events} events and {readers} readers".format_map(held)
