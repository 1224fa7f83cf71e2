"""The tables of formats 1 to 3, and their conversion to this format's.

Those formats kept a row for each event, click and count. The fold rebuilds from the events what it
must remember of each reader.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

import orjson

from model_store.events.fold import fold
from model_store.events.kinds import Event, Increment
from model_store.events.reports import TESTS
from model_store.events.state import ReaderState
from model_store.events.traffic import ARTICLES, COUNTERS, FAMILIES, READ_NEXT
from model_store.feed.counts import BUCKET, DAY, NAMES
from service.stores import batches
from service.stores.base import CHUNK, PINS, RAILS, TABLES, TableRows

_EVENTS = "received_at, type, user_id, article_id, at, position, event_id, request_id"
_COUNTS = "impressions", "clicks", "own_impressions", "own_attention", "own_clicks"
_FIRST = {
    "head": "latest_event, pins, encoder",
    "articles": "id, text_hash, stored_at, body",
    "encodings": "encoder, text_hash, encoding",
    "events": _EVENTS,
    "readers": "user_id, seen_at",
    "clicks": "user_id, article_id, at",
    "buckets": "bucket, seen_at",
    "counts": "bucket, article_id, impressions, clicks",
}
_SECOND = _FIRST | {
    "deleted": "id, at",
    "counts": f"bucket, article_id, {', '.join(_COUNTS)}",
    "pairs": "bucket, before, article_id, readers",
}
_THIRD = _SECOND | {
    "events": f"{_EVENTS}, name",
    "dismissals": "user_id, article_id, at",
    "visits": "user_id, arm, days",
    "rails": "name, body",
    "tests": "test, rail",
    "figures": "test, day, name, amount",
}
OLDER_TABLES = {1: _FIRST, 2: _SECOND, 3: _THIRD}
"""By format, in an order in which that format's release can restore them."""


def converted(contents: Iterable[TableRows], found: int) -> Iterator[TableRows]:
    """What must be sorted by reader waits in a temporary file, which has no name."""
    with closing(sqlite3.connect("")) as db:
        for table, columns in _THIRD.items():
            db.execute(f"CREATE TABLE {table} ({columns})")
        db.execute("CREATE TABLE increments (family, bucket, key, name, amount, touched_at)")
        for table, rows in contents:
            if table in ("articles", "deleted", "encodings"):
                yield table, rows
            else:
                columns = OLDER_TABLES[found][table]
                places = ", ".join("?" for _ in columns.split())
                db.executemany(f"INSERT INTO {table} ({columns}) VALUES ({places})", rows)
        for latest, pins, encoder in db.execute("SELECT * FROM head"):
            yield "head", [(latest, encoder)]
            yield "documents", [(PINS, "", pins)] * bool(pins)
        yield "documents", [(RAILS, *rail) for rail in db.execute("SELECT * FROM rails")]
        yield from _readers(db, recount=found == 1)
        yield from _counters(db)


def _readers(db: sqlite3.Connection, *, recount: bool) -> Iterator[TableRows]:
    for table in ("events", "readers", "clicks", "dismissals", "visits"):
        db.execute(f"CREATE INDEX {table}_by_reader ON {table} (user_id)")
    everyone = db.execute(
        """SELECT user_id, max(at) FROM (SELECT user_id, seen_at AS at FROM readers
        UNION ALL SELECT user_id, received_at FROM events) GROUP BY user_id"""
    )
    while some := everyone.fetchmany(CHUNK):
        states, stored = [], list[Any]()
        for user_id, seen_at in some:
            state, theirs = _reader(db, user_id, recount)
            states.append((user_id, seen_at, *state.packed()))
            stored += theirs
        yield "readers", states
        yield "batches", stored


def _reader(db: sqlite3.Connection, user_id: str, recount: bool) -> tuple[ReaderState, list[Any]]:
    def rows(columns: str, table: str, order: str = "rowid") -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE user_id = ? ORDER BY {order}"
        return db.execute(query, [user_id]).fetchall()

    events, history = rows("*", "events"), rows("article_id, at", "clicks", "at, rowid")
    state, stored = ReaderState(), list[Any]()
    replayed = {row[3:5] for row in events if row[1] == "click"}
    state.lasting.history = [[*click] for click in history if click not in replayed]
    for received_at, run in groupby(events, itemgetter(0)):
        together = [Event(*row[1:]) for row in run]
        stored += (
            (user_id, received_at, batch.body) for batch in batches.packed(user_id, together)
        )
        increments = fold(state, together, received_at)
        if recount:
            _recount(db, together, increments, received_at)
    # These outlived their events, so the tables know better than the fold.
    state.lasting.history = history
    state.lasting.dismissed = dict(rows("article_id, at", "dismissals", "at, article_id"))
    state.lasting.visits = {a: orjson.loads(days) for a, days in rows("arm, days", "visits", "arm")}
    return state, stored


def _recount(db: sqlite3.Connection, events: list[Event], new: list[Increment], now: float) -> None:
    """Format 1 counted every event, and as the site's. Each stored one is taken out of its count,
    and counted anew. What is left of a count is from events that are gone."""
    old = [
        (ARTICLES, int(e.at // BUCKET) * BUCKET, e.article_id, COUNTERS[e.type], -1) for e in events
    ]
    rows = ((*increment, now) for increment in old + new if increment[0] in FAMILIES)
    db.executemany("INSERT INTO increments VALUES (?, ?, ?, ?, ?, ?)", rows)


def _counters(db: sqlite3.Connection) -> Iterator[TableRows]:
    touched = Counter(dict(db.execute("SELECT * FROM buckets")))
    db.create_function("touched", 1, touched.__getitem__)
    sources = [
        f"'{ARTICLES}', bucket, article_id, '{name}', {name}, touched(bucket) FROM counts"
        for name in _COUNTS
        if name in NAMES  # the others were sums of events that are kept, and nothing reads them
    ] + [f"'{READ_NEXT}', bucket, before, article_id, readers, touched(bucket) FROM pairs"]
    for source in sources:
        db.execute(f"INSERT INTO increments SELECT {source}")
    figures = db.execute("SELECT * FROM figures")
    db.executemany("INSERT INTO increments VALUES (?, ?, ?, ?, ?, 0)", map(_figure, figures))
    db.execute(
        f"""CREATE TABLE counters AS SELECT family, bucket, key, name, sum(amount) AS amount,
        max(touched_at) AS touched_at FROM increments GROUP BY 1, 2, 3, 4
        HAVING sum(amount) > 0 OR (sum(amount) AND family LIKE '{TESTS}%')"""
    )
    for table, query in {
        "buckets": "SELECT family, bucket, max(touched_at) FROM counters GROUP BY 1, 2",
        "counters": f"SELECT {TABLES['counters']} FROM counters",
    }.items():
        found = db.execute(query)
        while rows := found.fetchmany(CHUNK):
            yield table, rows


def _figure(row: tuple[str, int, str, int]) -> Increment:
    test, day, name, amount = row
    variant, measure, key = name.split(" ", 2)
    return TESTS + test, day * DAY, key, f"{variant} {measure}", amount
