"""Clear what SQLite leaves of erased readers, by SQLite's own means.

`secure_delete` zeroes a row where it last stood. Older copies stay in the write-ahead log, which a
checkpoint empties at once. About one reader in a hundred also has a copy in a page from which
SQLite once moved the row. Only VACUUM clears those, and writes wait while it runs.
"""

import sqlite3
import time

from service.stores.base import StoreError
from service.stores.sqlite.database import WAIT_SECONDS, Database

REST, LONGEST_REST = 100, 50 * 60
"""After a VACUUM comes a rest so many times as long, or of so many seconds."""


def scrub(database: Database) -> None:
    if not any(_due(dict(database.select("SELECT * FROM marks")))):
        return
    with database.turn() as db:
        checkpoint, vacuum = _due(dict(db.execute("SELECT * FROM marks")))
        if checkpoint or vacuum:  # unless another worker was quicker
            _empty_log(database, db)
            db.execute("DELETE FROM marks WHERE name = 'log_soiled'")
        if vacuum:
            began = time.monotonic()
            _rest(db, LONGEST_REST)  # so that one which fails is not tried again at once
            db.execute("VACUUM")
            _rest(db, min(REST * (time.monotonic() - began), LONGEST_REST))
            db.execute("UPDATE marks SET name = 'log_soiled' WHERE name = 'file_soiled'")
            _empty_log(database, db)


def _due(marks: dict[str, float]) -> tuple[bool, bool]:
    resting = 0 < marks.get("vacuum_after", 0) - time.time() <= LONGEST_REST
    return "log_soiled" in marks, "file_soiled" in marks and not resting


def _rest(db: sqlite3.Connection, seconds: float) -> None:
    db.execute("REPLACE INTO marks VALUES ('vacuum_after', ?)", [time.time() + seconds])


def _empty_log(database: Database, db: sqlite3.Connection) -> None:
    db.execute("PRAGMA busy_timeout = 50")  # writers are waiting
    try:
        is_held_up, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    finally:
        db.execute(f"PRAGMA busy_timeout = {1000 * WAIT_SECONDS}")
    if is_held_up:
        raise StoreError(
            f"{database.path} still has traces of erased readers: a long read, such as a backup,"
            " keeps the log from being emptied"
        )
