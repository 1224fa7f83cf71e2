"""The store's contract in Redis, beside its parts for articles and for readers."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import takewhile

import orjson

from model_store.events.kinds import Bucket
from service.stores.base import (
    AWAITED_SECONDS,
    CHANGES,
    CHUNK,
    FORMAT,
    TABLES,
    Change,
    Position,
    Retention,
    TableRows,
    chunks,
)
from service.stores.redis import older, whole
from service.stores.redis.articles import RedisArticles
from service.stores.redis.connection import Connection, as_fields
from service.stores.redis.keys import counter_of, decompress
from service.stores.redis.readers import READERS_PER_STEP, RedisReaders
from service.stores.redis.server import Server

BUCKETS_PER_TRIP, DOCUMENTS_PER_TRIP = 6, 50
REWRITE_SECONDS = 50 * 60
"""Between two rewrites of the append-only file for the sake of erased readers."""


class RedisStore(RedisArticles, RedisReaders):
    def __init__(self, url: str, namespace: str = "") -> None:
        self._redis, self._own = Connection(url, namespace), threading.local()
        self.name, self._server = self._redis.name, Server(self._redis)
        self._server.check_kind()
        self.format()

    def expect_data(self) -> None:
        self._redis.holds_data = True

    def format(self) -> int:
        return older.format_of(self._redis)

    def documents(self, kind: str, names: Sequence[str] | None = None) -> dict[str, bytes]:
        if names is None:
            found = self._redis.scan("HSCAN", f"documents:{kind}", DOCUMENTS_PER_TRIP)
            return {name.decode(): body for some in found for name, body in some.items()}
        return {
            name: body for name, body in self._each("HMGET", f"documents:{kind}", names) if body
        }

    def marks(self) -> dict[str, float]:
        (fields,) = self._redis.read(("HGETALL", "marks"))
        return {name.decode(): float(value) for name, value in as_fields(fields).items()}

    def put_marks(self, **marks: float) -> None:
        self._redis.write([("HSET", "marks", *mark) for mark in marks.items()], removes=True)

    def families(self) -> list[str]:
        return sorted(map(bytes.decode, self._redis.read(("SMEMBERS", "families"))[0]))

    def read_counters(self, family: str, start: float, end: float) -> Iterator[tuple[int, Bucket]]:
        every = map(int, self._redis.read(("ZRANGE", f"buckets:{family}", 0, -1))[0])
        for some in chunks(sorted(b for b in every if start <= b <= end), BUCKETS_PER_TRIP):
            reads = (("HGETALL", f"counters:{family}:{bucket}") for bucket in some)
            number, *replies = self._redis.read(("HGET", "meta", "number"), *reads)
            for bucket, fields in zip(some, replies, strict=True):
                rows = map(counter_of, fields[::2], fields[1::2])
                yield int(number), Bucket(family, bucket, [row for row in rows if row[2]])

    def drop_counters(self, family: str, before: float = math.inf) -> None:
        key = f"buckets:{family}"
        while old := self._older(key, before, CHUNK):
            commands = [("ZREM", key, *old), *(("UNLINK", f"counters:{family}:{b}") for b in old)]
            checks = [("ZSCORE", key, bucket, at) for bucket, at in old.items()]
            self._redis.write(commands, checks, removes=True)
        self._redis.write([("SREM", "families", family)], [("EXISTS", key, 0)], removes=True)

    def latest(self) -> tuple[Position, float | None]:
        head, latest = self._redis.read(whole.HEAD, ("ZSCORE", "latest", ""), if_empty=True)
        return whole.position_of(head), latest and float(latest)

    def log(self, after: int) -> tuple[Position, list[Change]]:
        following = "XRANGE", "changes", f"{after + 1}-0", "+", "COUNT", CHANGES
        head, entries = self._redis.read(whole.HEAD, following, quick=True, if_empty=True)
        return whole.position_of(head), [
            Change(
                Position(int(id_.split(b"-")[0]), fields[b"token"].decode()),
                fields[b"previous"].decode(),
                orjson.loads(decompress(fields[b"payload"])),
            )
            for id_, reply in entries
            for fields in [as_fields(reply)]
        ]

    def holds_expired(self, retention: Retention, now: float) -> bool:
        limits = {"stored": retention.articles, "readers": retention.readers}
        limits["oldest"] = retention.events
        return any(self._older(key, now - kept, 1) for key, kept in limits.items())

    def prune(self, retention: Retention, now: float) -> Counter[str]:
        gone = self._prune_articles(now - retention.articles, now)
        for key, kept in {"deleted": retention.deletions, "awaited": AWAITED_SECONDS}.items():
            while ids := self._older(key, now - kept, CHUNK):
                checks = [("ZSCORE", key, id_, at) for id_, at in ids.items()]
                self._redis.write([("ZREM", key, *ids)], checks, removes=True)
        while readers := self._older("oldest", now - retention.events, READERS_PER_STEP):
            self._prune_batches([*readers], now - retention.events)
        while readers := self._older("readers", now - retention.readers, CHUNK):
            gone["readers"] += self._prune_readers(readers)
        while True:
            (entries,) = self._redis.read(("XRANGE", "changes", "-", "+", "COUNT", CHANGES))
            times = ((id_, float(as_fields(reply)[b"at"])) for id_, reply in entries)
            if not (old := [*takewhile(lambda entry: entry[1] < now - retention.changes, times)]):
                return +gone
            self._redis.write([("XDEL", "changes", *(id_ for id_, _ in old))], removes=True)

    def dump(self, tables: Collection[str] = TABLES) -> Iterator[TableRows]:
        if (found := self.format()) < FORMAT:
            return older.dump(self._redis, found)
        return whole.dump(self, self._redis, tables)

    def check_room(self, contents: Iterable[TableRows]) -> None:
        whole.check_room(self._redis, self._server, contents, freed=self._redis.site)

    def fill(self, contents: Iterable[TableRows], *, replace: bool = False) -> bool:
        if filled := whole.fill(self._redis, contents, replace):
            older.retire(self._redis, sweep=replace)
        return filled

    def upgrade(self, convert: Callable[[], Callable[[], Iterable[TableRows]]]) -> None:
        """The older keys stay whole until the new ones are, so Redis needs room for both."""
        with older.closed(self._redis) as must_convert:
            if must_convert:
                read = convert()
                whole.check_room(self._redis, self._server, read(), freed=self._redis.prefix)
                whole.fill(self._redis, read(), replace=True)

    def check_writable(self) -> None:
        self._redis.awaits_replica = self._server.has_replica()
        self._redis.write([])

    def scrub(self) -> None:
        marks = self.marks()
        resting = 0 < marks.get("rewrite_after", 0) - time.time() <= REWRITE_SECONDS
        if "log_soiled" not in marks or resting:
            return
        rest = "HSET", "marks", "rewrite_after", time.time() + REWRITE_SECONDS
        unclaimed = "HEXISTS", "marks", "log_soiled", 1
        if self._redis.write([("HDEL", "marks", "log_soiled"), rest], [unclaimed], removes=True):
            self._server.rewrite_log()

    def risks(self) -> list[str]:
        return self._server.risks()

    def close(self) -> None:
        self._redis.close()
