"""Work on all of a SQLite store: making it, reading it out, filling it and setting it aside."""

import secrets
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from typing import Any

from gateformer.scratch import scratch_folder
from model_store.files import publish
from service.stores.base import CHUNK, FORMAT, TABLES, StoreError, TableRows
from service.stores.batches import event_ids
from service.stores.locks import locked
from service.stores.older import OLDER_TABLES
from service.stores.sqlite.database import Damaged, Database, format_of

SIDE_FILES = "", "-wal", "-shm"


def create(
    path: Path, contents: Iterable[TableRows] | None = None, *, replace: bool = False
) -> Path | None:
    """The store appears whole, so a service that waits for one never finds it empty.

    Returns where the file that it replaces was put.
    """
    with locked(path.with_suffix(".lock")), scratch_folder(path.parent) as folder:
        if path.exists() and not replace:
            if contents is None:  # another worker was quicker
                return None
            raise StoreError(f"{path} has just been made by another process")
        (new := folder / path.name).touch(0o600)
        with closing(Database(new)) as database:
            with database.write() as db:
                reset(db, contents)
            with database.turn() as db:
                db.execute("PRAGMA journal_mode = WAL")
        aside = path.with_suffix(f".damaged-{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite")
        for ending in SIDE_FILES:  # another file's log would be applied to this one
            if (old := Path(f"{path}{ending}")).exists():
                old.rename(f"{aside}{ending}")
        publish(new, path)
        return aside if aside.exists() else None


def is_damaged(path: Path) -> bool:
    if not path.stat().st_size:
        return True
    try:
        with closing(Database(path)) as database:
            return database.select("PRAGMA quick_check(1)") != [("ok",)]
    except Damaged:
        return True


def reset(db: sqlite3.Connection, contents: Iterable[TableRows] | None) -> None:
    """Replace all tables, of whichever format, inside the caller's transaction."""
    tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for (table,) in db.execute(tables).fetchall():
        db.execute(f'DROP TABLE "{table}"')
    schema = resources.files(__package__).joinpath("schema.sql").read_text("utf-8")
    for statement in schema.split(";\n"):  # `executescript` would commit
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT}")
    if contents is not None:
        db.execute("UPDATE head SET number = 1, token = ?", [secrets.token_hex(8)])
        for table, rows in contents:
            _insert(db, table, rows)


def dump(db: sqlite3.Connection, tables: Collection[str]) -> Iterator[TableRows]:
    """Of one instant."""
    db.execute("BEGIN")
    older = OLDER_TABLES.get(format_of(db))
    for table, columns in (older or {name: TABLES[name] for name in tables}).items():
        order = "ORDER BY number" if table in ("batches", "events", "clicks") else ""
        found = db.execute(f"SELECT {columns} FROM {table} {order}")
        while rows := found.fetchmany(CHUNK):
            yield table, rows


def _insert(db: sqlite3.Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    columns, values = TABLES[table], ", ".join("?" for _ in TABLES[table].split())
    # A scan of Redis may give a row twice.
    add = f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING"
    db.executemany(f"UPDATE head SET ({columns}) = ({values})" if table == "head" else add, rows)
    if table == "batches":
        ids = ([id_] for _, _, body in rows for id_ in event_ids(body))
        db.executemany("INSERT OR IGNORE INTO event_ids VALUES (?)", ids)
