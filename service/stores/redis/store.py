"""The store's contract in Redis, beside its parts for articles and for readers."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import takewhile

import orjson

from model_store.events.kinds import Bucket
from service.stores import base
from service.stores.base import CHANGES, TABLES, Change, Position, Retention, TableRows, chunks
from service.stores.redis import older, whole
from service.stores.redis.articles import RedisArticles
from service.stores.redis.connection import Connection, as_fields
from service.stores.redis.keys import CODEC, counter_of
from service.stores.redis.readers import RedisReaders
from service.stores.redis.server import Server

BUCKETS_PER_TRIP = 6
REWRITE_SECONDS = 50 * 60
"""Between two rewrites of the append-only file for the sake of erased readers."""


class RedisStore(RedisArticles, RedisReaders):
    def __init__(self, url: str, namespace: str = "") -> None:
        self._redis, self._own = Connection(url, namespace), threading.local()
        self.name, self._server = self._redis.name, Server(self._redis)

    def expect_data(self) -> None:
        self._redis.holds_data = True

    def format(self) -> int:
        return older.format_of(self._redis)

    def marks(self) -> dict[str, float]:
        (fields,) = self._redis.read(("HGETALL", "marks"))
        return {name: float(value) for name, value in as_fields(fields).items()}

    def put_marks(self, **marks: float) -> None:
        self._redis.write([("HSET", "marks", *mark) for mark in marks.items()], removes=True)

    def families(self) -> list[str]:
        return self._redis.members("families")

    def read_counters(self, family: str, start: float, end: float) -> Iterator[tuple[int, Bucket]]:
        every = map(int, self._redis.read(("ZRANGE", f"buckets:{family}", 0, -1))[0])
        for some in chunks(sorted(b for b in every if start <= b <= end), BUCKETS_PER_TRIP):
            reads = (("HGETALL", f"counters:{family}:{bucket}") for bucket in some)
            number, *replies = self._redis.read(("HGET", "meta", "number"), *reads)
            for bucket, fields in zip(some, replies, strict=True):
                rows = map(counter_of, fields[::2], fields[1::2])
                yield int(number), Bucket(family, bucket, [row for row in rows if row[2]])

    def drop_counters(self, family: str, before: float = math.inf) -> None:
        for buckets, steps in self._redis.removals(key := f"buckets:{family}", before):
            steps += (("UNLINK", f"counters:{family}:{bucket}") for bucket in buckets)
            self._redis.write(steps, removes=True)
        self._redis.write([("IF", "EXISTS", key, 0), ("SREM", "families", family)], removes=True)

    def latest(self) -> tuple[Position, float | None]:
        head, latest = self._redis.read(whole.HEAD, ("ZSCORE", "latest", ""), if_empty=True)
        return whole.position_of(head), latest and float(latest)

    def log(self, after: int) -> tuple[Position, list[Change]]:
        following = "XRANGE", "changes", f"{after + 1}-0", "+", "COUNT", CHANGES
        head, entries = self._redis.read(whole.HEAD, following, quick=True, if_empty=True)
        return whole.position_of(head), [_change(id_, as_fields(rest)) for id_, rest in entries]

    def holds_expired(self, retention: Retention, now: float) -> bool:
        kept = retention.articles, retention.readers, retention.events
        limits = zip(("stored", "readers", "oldest"), kept, strict=True)
        return any(self._redis.below(key, now - seconds, 1) for key, seconds in limits)

    def prune(self, retention: Retention, now: float) -> Counter[str]:
        gone = Counter(articles=self._prune_articles(now - retention.articles, now))
        for key, kept in {"deleted": retention.deletions, "awaited": base.AWAITED_SECONDS}.items():
            for _, steps in self._redis.removals(key, now - kept):
                self._redis.write(steps, removes=True)
        self._prune_batches(now - retention.events)
        gone["readers"] = self._prune_readers(now - retention.readers)
        while True:
            (entries,) = self._redis.read(("XRANGE", "changes", "-", "+", "COUNT", CHANGES))
            times = ((id_, float(as_fields(reply)["at"])) for id_, reply in entries)
            if not (old := [*takewhile(lambda entry: entry[1] < now - retention.changes, times)]):
                return +gone
            self._redis.write([("XDEL", "changes", *(id_ for id_, _ in old))], removes=True)

    def dump(self, tables: Collection[str] = TABLES) -> Iterator[TableRows]:
        if (found := self.format()) < base.FORMAT:
            return older.dump(self._redis, found)
        return whole.dump(self, self._redis, tables)

    def check_room(self, contents: Iterable[TableRows]) -> None:
        self._server.check_room(whole.filling(contents), freed=self._redis.site)

    def fill(self, contents: Iterable[TableRows], *, replace: bool = False) -> bool:
        if filled := whole.fill(self._redis, contents, replace):
            older.retire(self._redis, sweep=replace)
        return filled

    def upgrade(self, convert: Callable[[], Callable[[], Iterable[TableRows]]]) -> None:
        """The older keys stay whole until the new ones are, so Redis needs room for both."""
        with older.closed(self._redis) as must_convert:
            if must_convert:
                read = convert()
                self._server.check_room(whole.filling(read()), freed=self._redis.prefix)
                whole.fill(self._redis, read(), replace=True)

    def check_writable(self) -> None:
        self._redis.awaits_replica = self._server.has_replica()
        self._redis.write([])

    def scrub(self) -> None:
        is_due = ("IF", "EXISTS", "soiled", 1), ("IF", "EXISTS", "rewritten", 0)
        claim = ("DEL", "soiled"), ("SET", "rewritten", 1, "EX", REWRITE_SECONDS)
        if self._redis.write([*is_due, *claim], removes=True):
            self._server.rewrite_log()

    def risks(self) -> list[str]:
        return self._server.risks()

    def close(self) -> None:
        self._redis.disconnect(in_use=True)


def _change(id_: bytes, fields: dict[str, bytes]) -> Change:
    position = Position(int(id_.split(b"-")[0]), fields["token"].decode())
    payload = orjson.loads(CODEC.decompress(fields["payload"]))
    return Change(position, fields["previous"].decode(), payload)
