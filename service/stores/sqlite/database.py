"""The connections to the file, the turns that its writers take, and its errors in our terms."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from service.stores.base import Full, StoreError, check_format
from service.stores.locks import locked

NO_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE
DAMAGE = sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT
WAIT_SECONDS = 30
WRITER_CACHE_KIB = 32 * 1024
"""Enough for the pages of the largest call, which would else be written more than once."""


class Damaged(StoreError):
    pass


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


class Database:
    """In WAL mode a reader never waits for a writer, so each has a connection of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.was_full = False
        """Set by a write that found no room."""
        self._reading, self._writing = threading.Lock(), threading.RLock()
        self._turn, self._has_turn = path.with_suffix(".lock"), False
        with self._explained():
            self._open()

    def select(self, query: str, *values: Any) -> list[Any]:
        with self._reading, self._explained():
            return self._reader.execute(query, values).fetchall()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Of one instant."""
        self._follow_path()
        with self._reading, self._explained(), self._reader as db:
            db.execute("BEGIN")
            check_format(format_of(db), str(self.path))  # a later release may have upgraded it
            yield db

    @contextmanager
    def aside(self) -> Iterator[sqlite3.Connection]:
        """For a long read, which no feed must wait for."""
        with self._explained(), closing(self._connect()) as db:
            yield db

    @contextmanager
    def turn(self, seconds: float = WAIT_SECONDS) -> Iterator[sqlite3.Connection]:
        """A commit may checkpoint after SQLite's own lock is released. Up to 3.51.2, a write at
        that instant can corrupt the file ("the WAL-reset bug"). So writers take turns for both."""
        with self._explained():
            if not self._writing.acquire(timeout=min(seconds, threading.TIMEOUT_MAX)):
                raise TimeoutError
            had_turn = self._has_turn  # if so, this thread had
            try:
                if not had_turn:
                    self._follow_path()
                with nullcontext() if had_turn else locked(self._turn, seconds):
                    self._has_turn = True
                    yield self._writer
            finally:
                self._has_turn = had_turn
                self._writing.release()

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        with self.turn() as db:
            with db:
                db.execute("BEGIN IMMEDIATE")
                check_format(format_of(db), str(self.path))
                yield db
            if self._has_moved():
                raise StoreError(f"{self.path} was moved during a write")

    def close(self) -> None:
        with self._writing, self._reading:
            self._writer.close()
            self._reader.close()

    def _open(self) -> None:
        """A file that fails to open must not be taken for the one that is open already."""
        file, writer, reader = self.path.stat(), self._connect(), self._connect()
        writer.execute(f"PRAGMA cache_size = -{WRITER_CACHE_KIB}")
        check_format(format_of(reader), str(self.path))
        self._writer, self._reader, self._file = writer, reader, file

    def _has_moved(self) -> bool:
        with suppress(OSError):
            return not os.path.samestat(self._file, self.path.stat())
        return True

    def _follow_path(self) -> None:
        """SQLite goes on writing to a file that was moved or removed, where nobody will look."""
        if self._has_moved():
            with self._writing, self._reading, self._explained():
                if not self.path.is_file() or not self.path.stat().st_size:
                    raise StoreError(f"{self.path} has gone; put it back, or restore a backup")
                if self._has_moved():  # unless another thread has just followed it
                    before = self._writer, self._reader
                    self._open()
                    for connection in before:
                        connection.close()

    def _connect(self) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?mode=rw"  # so that none is made
        db = sqlite3.connect(
            address,
            WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
            uri=True,
        )
        db.executescript(
            """PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
            PRAGMA wal_autocheckpoint = 6000; PRAGMA journal_size_limit = 33554432"""
        )
        return db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise StoreError(f"{self.path}: another write has gone on for long") from None
        except OSError as error:
            raise StoreError(str(error)) from error
        except sqlite3.DatabaseError as error:
            if (code := getattr(error, "sqlite_errorcode", 0)) in NO_ROOM:
                self.was_full = True
                raise Full(f"{self.path}: {error}; see that its disk has free space") from error
            kind = Damaged if code & 0xFF in DAMAGE else StoreError
            raise kind(f"{self.path}: {error}") from error
