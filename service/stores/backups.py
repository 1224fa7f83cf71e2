"""A backup: a store's tables as gzipped JSON Lines, whichever kind of store they came from.

The first line names the format. Each further one is `[table, rows]`, with bytes in base64.
Gzip's checksum and length show damage and a missing end.
"""

import gzip
import zlib
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import orjson

from gateformer.errors import InputError
from model_store.files import written_whole
from service.stores.base import FORMAT, Store, TableRows, check_format

KIND = "gateformer_backup"
COLUMN_OF_BYTES = {"head": 1, "articles": 3, "encodings": 2}


def write_backup(store: Store, path: Path) -> str:
    """Returns what it holds, in words."""
    if not store.head().number:  # or a nightly job would replace the last good backup with nothing
        raise InputError("the store is empty, so there is nothing to back up")
    counts: Counter[str] = Counter()
    with written_whole(path) as file, gzip.GzipFile("", "wb", 1, file) as packed:
        packed.write(orjson.dumps({KIND: FORMAT}) + b"\n")
        for table, rows in store.dump():
            counts[table] += len(rows)
            packed.write(orjson.dumps([table, [*map(list, rows)]], default=_as_text) + b"\n")
    return _in_words(counts)


def read_backup(path: Path) -> Iterator[TableRows]:
    try:
        with gzip.open(path) as packed:
            check_format(orjson.loads(packed.readline(100))[KIND], str(path))
            for table, rows in map(orjson.loads, packed):
                if column := COLUMN_OF_BYTES.get(table):
                    for row in rows:
                        row[column] = row[column] and b64decode(row[column])
                yield table, rows
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a backup: {error}") from None


def check_backup(path: Path) -> str:
    """Read it through, so that damage is found before anything is replaced."""
    counts: Counter[str] = Counter()
    for table, rows in read_backup(path):
        counts[table] += len(rows)
    return _in_words(counts)


def _as_text(data: bytes) -> str:
    return b64encode(data).decode()


def _in_words(counts: Counter[str]) -> str:
    return "{articles} articles, {events} events and {readers} readers".format_map(counts)
