"""The SQLite store's longer steps. Each runs inside its caller's transaction."""

import secrets
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from service.stores.base import BUCKET, HISTORY_LIMIT, PAGE, TABLES, Event, Position, TableRows


def head(db: sqlite3.Connection) -> Position:
    return Position(*db.execute("SELECT number, token FROM head").fetchone())


def append(db: sqlite3.Connection, payload: dict[str, Any], now: float) -> None:
    last = head(db)
    new = Position(last.number + 1, secrets.token_hex(8))
    db.execute("UPDATE head SET number = ?, token = ?", new)
    db.execute(
        "INSERT INTO changes VALUES (?, ?, ?, ?, ?)", (*new, last.token, now, orjson.dumps(payload))
    )


def extend_histories(db: sqlite3.Connection, events: list[Event], now: float) -> None:
    clicks = [event for event in events if event.type == "click"]
    clickers = [(user_id,) for user_id in {click.user_id for click in clicks}]
    db.executemany("INSERT OR IGNORE INTO readers VALUES (?, 0)", clickers)
    db.executemany(
        "UPDATE readers SET seen_at = ? WHERE user_id = ?",
        ((now, user_id) for user_id in {event.user_id for event in events}),
    )
    db.executemany("INSERT INTO clicks VALUES (NULL, ?, ?, ?)", (click[1:4] for click in clicks))
    db.executemany(
        f"""DELETE FROM clicks WHERE number IN (SELECT number FROM clicks WHERE user_id = ?
        ORDER BY at DESC, number DESC LIMIT -1 OFFSET {HISTORY_LIMIT})""",
        clickers,
    )


def count(db: sqlite3.Connection, events: list[Event], now: float) -> list[tuple[Any, ...]]:
    seen = Counter(
        (int(event.at // BUCKET) * BUCKET, event.article_id, event.type) for event in events
    )
    counts = [
        (*key, seen[*key, "impression"], seen[*key, "click"]) for key in {key[:2] for key in seen}
    ]
    db.executemany(
        "INSERT INTO buckets VALUES (?1, ?2) ON CONFLICT (bucket) DO UPDATE SET seen_at = ?2",
        ((bucket, now) for bucket in {count[0] for count in counts}),
    )
    db.executemany(
        """INSERT INTO counts VALUES (?1, ?2, ?3, ?4) ON CONFLICT (bucket, article_id)
        DO UPDATE SET impressions = impressions + ?3, clicks = clicks + ?4""",
        counts,
    )
    return counts


def dump(db: sqlite3.Connection) -> Iterator[TableRows]:
    for table, columns in TABLES.items():
        order = "ORDER BY number" if table in ("events", "clicks") else ""
        found = db.execute(f"SELECT {columns} FROM {table} {order}")
        while rows := found.fetchmany(PAGE):
            yield table, rows


def fill(db: sqlite3.Connection, contents: Iterable[TableRows]) -> None:
    for table in ("changes", *reversed(TABLES)):
        db.execute(f"DELETE FROM {table}")
    db.execute("INSERT INTO head (one, number, token) VALUES (1, 1, ?)", [secrets.token_hex(8)])
    for table, rows in contents:
        columns = TABLES[table]
        values = ", ".join("?" for _ in columns.split())
        # A scan of Redis may give a row twice.
        insert = f"INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING"
        update = f"UPDATE head SET ({columns}) = ({values})"
        db.executemany(update if table == "head" else insert, rows)
