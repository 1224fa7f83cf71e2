"""The store's contract in SQL. `schema.sql` has the tables."""

import math
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from model_store.events.kinds import Bucket
from service.stores.base import (
    AWAITED_SECONDS,
    CHANGES,
    CHUNK,
    EDITS,
    FORMAT,
    TABLES,
    Change,
    Commit,
    Document,
    Found,
    Position,
    Record,
    Retention,
    State,
    Store,
    StoredArticle,
    TableRows,
    Upload,
    chunks,
    logged,
    logged_names,
)
from service.stores.batches import event_ids
from service.stores.sqlite import scrub, whole
from service.stores.sqlite.database import Database, format_of

ARTICLES = """SELECT id, body, stored_at, encoding, number FROM articles
    LEFT JOIN encodings ON encoder = ? AND encodings.text_hash = articles.text_hash"""
STATES = "SELECT user_id, version, lasting, recent FROM readers WHERE user_id"
ADD_ENCODING = "INSERT OR IGNORE INTO encodings VALUES (?, ?, ?)"
# One row a bucket, since each row that Python takes costs a turn at the interpreter's lock.
COUNTERS = """SELECT (SELECT number FROM head), json_group_array(json_array(key, name, amount))
    FROM counters WHERE family = ? AND bucket = ? AND amount"""
NEW_STATE = """UPDATE SET (version, lasting, recent) =
    (excluded.version, excluded.lasting, excluded.recent)"""
SEEN = ", seen_at = excluded.seen_at"
BATCHES_PER_STEP, ROWS_PER_STATEMENT = 100, 100
PROBE_BYTES = 2**20
Select = Callable[..., list[Any]]


class SqliteStore(Store):
    concurrent_reads = 1

    def __init__(self, path: Path) -> None:
        self.name, self._database = str(path), Database(path)
        self._select, self._write = self._database.select, self._database.write

    def format(self) -> int:
        return int(self._select("PRAGMA user_version")[0][0])

    def records(self, ids: Sequence[str]) -> dict[str, Record]:
        with self._database.read() as db:
            return _records(_on(db), ids)

    def write_articles(
        self,
        uploads: Sequence[Upload],
        encoder: str,
        now: float,
        *,
        deleting: Sequence[str] = (),
        documents: Sequence[Document] = (),
        over: Mapping[str, Record] = {},
    ) -> bool:
        with self._write() as db:
            if _records(_on(db), [*over]) != over or not _file(db, documents):
                return False
            db.executemany(ADD_ENCODING, ((encoder, u.text_hash, u.encoding) for u in uploads))
            db.executemany(
                """INSERT INTO articles VALUES (NULL, ?1, ?2, ?3, ?4)
                ON CONFLICT (id) DO UPDATE SET text_hash = ?2, stored_at = ?3, body = ?4""",
                ((upload.id, upload.text_hash, now, upload.body) for upload in uploads),
            )
            for table in ("deleted", "awaited"):
                db.executemany(f"DELETE FROM {table} WHERE id = ?", ([u.id] for u in uploads))
            db.executemany("DELETE FROM articles WHERE id = ?", zip(deleting))
            db.executemany("REPLACE INTO deleted VALUES (?, ?)", ((id_, now) for id_ in deleting))
            _append(db, logged_names(documents, [*(u.id for u in uploads), *deleting]), now)
        return True

    def articles(self, ids: Sequence[str], encoder: str) -> list[StoredArticle]:
        rows = _among(self._select, f"{ARTICLES} WHERE id", ids, encoder)
        return [StoredArticle(*row[:-1]) for row in rows]

    def article_count(self) -> int:
        return int(self._select("SELECT count(*) FROM articles")[0][0])

    def scan_articles(self, encoder: str) -> Iterator[list[StoredArticle]]:
        query, last = f"{ARTICLES} WHERE number > ? ORDER BY number LIMIT {CHUNK}", 0
        while rows := self._select(query, encoder, last):
            last = rows[-1][-1]
            yield [StoredArticle(*row[:-1]) for row in rows]

    def encodings(self, encoder: str, text_hashes: Sequence[str]) -> dict[str, bytes]:
        query = "SELECT text_hash, encoding FROM encodings WHERE encoder = ? AND text_hash"
        return dict(_among(self._select, query, text_hashes, encoder))

    def put_encodings(self, encoder: str, encodings: Mapping[str, bytes]) -> None:
        with self._write() as db:
            db.executemany(ADD_ENCODING, ((encoder, *item) for item in encodings.items()))

    def adopt_encoder(self, encoder: str) -> None:
        ((previous,),) = self._select("SELECT encoder FROM head")
        if previous == encoder:
            return
        if previous:
            self._delete("encodings", "rowid", "encoder NOT IN (?, ?)", encoder, previous)
        with self._write() as db:
            db.execute("UPDATE head SET encoder = ?", [encoder])

    def documents(self, kind: str, names: Sequence[str] | None = None) -> dict[str, bytes]:
        query = "SELECT name, body FROM documents WHERE kind = ?"
        if names is None:
            return dict(self._select(query, kind))
        return dict(_among(self._select, f"{query} AND name", names, kind))

    def marks(self) -> dict[str, float]:
        return dict(self._select("SELECT * FROM marks"))

    def put_marks(self, **marks: float) -> None:
        with self._write() as db:
            db.executemany("REPLACE INTO marks VALUES (?, ?)", marks.items())

    def look_up(
        self, user_ids: Sequence[str], event_ids: Sequence[str] = (), articles: Sequence[str] = ()
    ) -> Found:
        with self._database.turn() as db:
            select = _on(db)
            states = dict.fromkeys(user_ids, State())
            states |= {row[0]: State(*row[1:]) for row in _among(select, STATES, user_ids)}
            unknown = set(articles) - _held(select, "articles", articles)
            unawaited = unknown - _held(select, "awaited", [*unknown])
            ((count,),) = select("SELECT count(*) FROM awaited") if unawaited else [(0,)]
            return Found(states, _held(select, "event_ids", event_ids), unknown, unawaited, count)

    def commit(self, commit: Commit, now: float) -> bool:
        ids = sorted(id_ for batch in commit.batches for id_ in batch.event_ids)
        expected = {id_: s.version for id_, s in commit.states.items() if s.version is not None}
        with self._write() as db:
            versions = "SELECT user_id, version FROM readers WHERE user_id"
            if dict(_among(_on(db), versions, [*commit.states])) != expected:
                return False
            if _insert(db, "event_ids", [*zip(ids)]) < len(ids):
                db.rollback()
                return False
            version = _append(db, logged(commit), now)
            states = [(id_, version, now, *state[1:]) for id_, state in commit.states.items()]
            _insert(db, "readers", states, NEW_STATE + SEEN * (not commit.idle))
            _insert(db, "batches", [(None, b.user_id, now, b.body) for b in commit.batches])
            _insert(db, "awaited", [(id_, now) for id_ in commit.awaited])
            buckets = sorted(commit.increments)
            touched = "UPDATE SET touched_at = max(touched_at, excluded.touched_at)"
            _insert(db, "buckets", [(family, start, now) for family, start, _ in buckets], touched)
            counters = [(family, start, *row) for family, start, rows in buckets for row in rows]
            _insert(db, "counters", counters, "UPDATE SET amount = amount + excluded.amount")
            if commit.latest is not None:
                latest = "UPDATE head SET latest_event = max(ifnull(latest_event, ?1), ?1)"
                db.execute(latest, [commit.latest])
        return True

    def turn(self) -> AbstractContextManager[object]:
        return self._database.turn()

    def state(self, user_id: str) -> State:
        rows = self._select(f"{STATES} = ?", user_id)
        return State(*rows[0][1:]) if rows else State()

    def batches(self, user_id: str) -> Iterator[tuple[float, bytes]]:
        query = """SELECT received_at, body, number FROM batches WHERE user_id = ? AND number > ?
            ORDER BY number LIMIT ?"""
        last = 0
        while rows := self._select(query, user_id, last, BATCHES_PER_STEP):
            last = rows[-1][-1]
            yield from (row[:-1] for row in rows)

    def delete_reader(self, user_id: str, *, scrub: bool = True) -> bool:
        with self._write() as db:
            found = db.execute("DELETE FROM readers WHERE user_id = ?", [user_id]).rowcount > 0
            if scrub:  # one who has signed in is not found, and must not cost a VACUUM
                _soil(db, file_too=found)
        return bool(self._delete_batches("user_id = ?", user_id, soil=scrub)) or found

    def families(self) -> list[str]:
        return [family for (family,) in self._select("SELECT DISTINCT family FROM buckets")]

    def read_counters(self, family: str, start: float, end: float) -> Iterator[tuple[int, Bucket]]:
        starts = "SELECT bucket FROM buckets WHERE family = ? AND bucket BETWEEN ? AND ?"
        with self._database.aside() as db:
            for (bucket,) in db.execute(f"{starts} ORDER BY 1", (family, start, end)).fetchall():
                ((number, rows),) = db.execute(COUNTERS, (family, bucket)).fetchall()
                yield number, Bucket(family, bucket, [*map(tuple, orjson.loads(rows))])

    def drop_counters(self, family: str, before: float = math.inf) -> None:
        old = "SELECT family, bucket FROM buckets WHERE family = ? AND touched_at < ? LIMIT 10"
        while self._select(old, family, before):
            with self._write() as db:
                keys = db.execute(old, (family, before)).fetchall()
                for table in ("buckets", "counters"):
                    db.executemany(f"DELETE FROM {table} WHERE family = ? AND bucket = ?", keys)

    def latest(self) -> tuple[Position, float | None]:
        ((number, token, latest),) = self._select("SELECT number, token, latest_event FROM head")
        return Position(number, token), latest

    def log(self, after: int) -> tuple[Position, list[Change]]:
        query = f"SELECT * FROM change_log WHERE number > ? ORDER BY number LIMIT {CHANGES}"
        with self._database.read() as db:
            head, rows = _head(db), db.execute(query, [after]).fetchall()
        return head, [
            Change(Position(number, token), previous, orjson.loads(payload))
            for number, token, previous, _, payload in rows
        ]

    def holds_expired(self, retention: Retention, now: float) -> bool:
        return any(
            self._select(f"SELECT 1 FROM {rows} < ? LIMIT 1", now - kept)
            for rows, kept in [
                ("articles WHERE stored_at", retention.articles),
                ("readers WHERE seen_at", retention.readers),
                ("batches WHERE received_at", retention.events),
            ]
        )

    def prune(self, retention: Retention, now: float) -> Counter[str]:
        gone: Counter[str] = Counter()
        old = f"SELECT id FROM articles WHERE stored_at < ? LIMIT {CHUNK}"
        while self._select(old, now - retention.articles):
            with self._write() as db:
                delete = f"DELETE FROM articles WHERE id IN ({old}) RETURNING id"
                ids = [id_ for (id_,) in db.execute(delete, [now - retention.articles])]
                _append(db, {"articles": ids}, now)
            gone["articles"] += len(ids)
        self._delete("deleted", "id", "at < ?", now - retention.deletions)
        self._delete("awaited", "id", "at < ?", now - AWAITED_SECONDS)
        self._delete_batches("received_at < ?", now - retention.events, soil=False)
        gone["readers"] = self._delete("readers", "rowid", "seen_at < ?", now - retention.readers)
        self._delete("change_log", "number", "at < ?", now - retention.changes)
        self._delete("encodings", "rowid", "text_hash NOT IN (SELECT text_hash FROM articles)")
        return +gone

    def dump(self, tables: Collection[str] = TABLES) -> Iterator[TableRows]:
        with self._database.aside() as db:
            yield from whole.dump(db, tables)

    def fill(self, contents: Iterable[TableRows], *, replace: bool = False) -> bool:
        with self._write() as db:
            if wanted := replace or not _head(db).number:
                whole.reset(db, contents)
            return wanted

    def upgrade(self, convert: Callable[[], Callable[[], Iterable[TableRows]]]) -> None:
        """In one transaction. The other workers wait for the turn, however long that takes."""
        if self.format() < FORMAT or self._select("PRAGMA journal_mode") != [("wal",)]:
            with self._database.turn(math.inf) as db:
                db.execute("PRAGMA journal_mode = WAL")  # a copy by VACUUM INTO has another
                with self._write():
                    if format_of(db) < FORMAT:
                        was_written = _head(db).number
                        whole.reset(db, convert()() if was_written else None)
                        _soil(db)  # so that the file also shrinks to its new size

    def check_writable(self) -> None:
        if self._database.was_full:
            with self._write() as db:
                db.execute("INSERT INTO documents VALUES ('', '', zeroblob(?))", [PROBE_BYTES])
                db.execute("DELETE FROM documents WHERE kind = ''")
            self._database.was_full = False

    def scrub(self) -> None:
        scrub.scrub(self._database)

    def close(self) -> None:
        self._database.close()

    def _delete(self, table: str, key: str, condition: str, *values: Any) -> int:
        """A chunk at a time, so that other writers get their turn. Returns how many rows went."""
        with self._database.aside() as db:
            keys = db.execute(f"SELECT {key} FROM {table} WHERE {condition}", values).fetchall()
        gone = 0
        for some in chunks([key for (key,) in keys]):
            with self._write() as db:
                chosen = f"{key} IN ({', '.join('?' * len(some))}) AND {condition}"
                gone += db.execute(f"DELETE FROM {table} WHERE {chosen}", (*some, *values)).rowcount
        return gone

    def _delete_batches(self, condition: str, value: Any, *, soil: bool) -> int:
        some = f"SELECT number FROM batches WHERE {condition} LIMIT {BATCHES_PER_STEP}"
        idle = "user_id = ?1 AND NOT EXISTS (SELECT 1 FROM batches WHERE user_id = ?1)"
        gone = 0
        while self._select(some, value):
            time.sleep(0.005 * bool(gone))  # a lock is no queue, so let a waiting writer take it
            with self._write() as db:
                delete = f"DELETE FROM batches WHERE number IN ({some}) RETURNING user_id, body"
                rows = db.execute(delete, [value]).fetchall()
                ids = ([id_] for _, body in rows for id_ in event_ids(body))
                db.executemany("DELETE FROM event_ids WHERE id = ?", ids)
                readers = [*{row[:1] for row in rows}]
                db.executemany(f"DELETE FROM readers WHERE lasting = x'' AND {idle}", readers)
                emptied = "recent = x'', version = random()"
                db.executemany(f"UPDATE readers SET {emptied} WHERE {idle}", readers)
                if soil:
                    _soil(db)
            gone += len(rows)
        return gone


def _head(db: sqlite3.Connection) -> Position:
    return Position(*db.execute("SELECT number, token FROM head").fetchone())


def _append(db: sqlite3.Connection, payload: dict[str, Any], now: float) -> int:
    """Returns the entry's number."""
    last = _head(db)
    new = Position(last.number + 1, secrets.token_hex(8))
    db.execute("UPDATE head SET number = ?, token = ?", new)
    entry = *new, last.token, now, orjson.dumps(payload)
    db.execute("INSERT INTO change_log VALUES (?, ?, ?, ?, ?)", entry)
    return new.number


def _insert(
    db: sqlite3.Connection, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "NOTHING"
) -> int:
    """Many rows a statement, since each statement costs a turn at the interpreter's lock."""
    changed = 0
    for some in chunks(rows, ROWS_PER_STATEMENT):
        places = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
        statement = f"INSERT INTO {table} VALUES {places} ON CONFLICT DO {on_conflict}"
        changed += db.execute(statement, [*chain.from_iterable(some)]).rowcount
    return changed


def _file(db: sqlite3.Connection, documents: Sequence[Document]) -> bool:
    """All or none."""
    row = "FROM documents WHERE kind = ? AND name = ?"
    for kind, name, _, over in documents:
        (held,) = db.execute(f"SELECT body {row}", (kind, name)).fetchone() or [b""]
        if over not in (None, held):
            return False
    db.executemany(f"DELETE {row}", (document[:2] for document in documents))
    _insert(db, "documents", [document[:3] for document in documents if document.body])
    return True


def _soil(db: sqlite3.Connection, *, file_too: bool = True) -> None:
    """Note what `scrub` has to do."""
    marks = ["log_soiled", *["file_soiled"] * file_too]
    db.executemany("REPLACE INTO marks VALUES (?, 1)", zip(marks))


def _on(db: sqlite3.Connection) -> Select:
    return lambda query, *values: db.execute(query, values).fetchall()


def _among(select: Select, query: str, keys: Sequence[str], *values: str) -> Iterator[Any]:
    for some in chunks(keys):
        yield from select(f"{query} IN ({', '.join('?' * len(some))})", *values, *some)


def _records(select: Select, ids: Sequence[str]) -> dict[str, Record]:
    bodies = dict(_among(select, "SELECT id, body FROM articles WHERE id", ids))
    edits = dict(
        _among(select, "SELECT name, body FROM documents WHERE kind = ? AND name", ids, EDITS)
    )
    deleted = dict(_among(select, "SELECT id, at FROM deleted WHERE id", ids))
    return {id_: Record(bodies.get(id_, b""), edits.get(id_, b""), deleted.get(id_)) for id_ in ids}


def _held(select: Select, table: str, ids: Sequence[str]) -> set[str]:
    return {id_ for (id_,) in _among(select, f"SELECT id FROM {table} WHERE id", ids)}
