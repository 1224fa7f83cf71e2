"""The store's contract in Redis, beside its parts for articles, readers and the whole."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

import orjson

from model_store.events.kinds import Bucket
from service.stores import base
from service.stores.base import CHANGES, Change, Position, Retention, chunks
from service.stores.redis.articles import RedisArticles
from service.stores.redis.connection import Connection, as_fields
from service.stores.redis.keys import CODEC, counter_of
from service.stores.redis.readers import RedisReaders
from service.stores.redis.whole import HEAD, RedisWhole, position_of

BUCKETS_PER_TRIP = 6


class RedisStore(RedisArticles, RedisReaders, RedisWhole):
    def __init__(self, url: str, namespace: str = "") -> None:
        self._redis, self._own = Connection(url, namespace), threading.local()
        self.name = self._redis.name

    def expect_data(self) -> None:
        self._redis.holds_data = True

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
        head, latest = self._redis.read(HEAD, ("ZSCORE", "latest", ""), if_empty=True)
        return position_of(head), latest and float(latest)

    def log(self, after: int) -> tuple[Position, list[Change]]:
        following = "XRANGE", "changes", f"{after + 1}-0", "+", "COUNT", CHANGES
        head, entries = self._redis.read(HEAD, following, quick=True, if_empty=True)
        return position_of(head), [_change(id_, as_fields(rest)) for id_, rest in entries]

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

    def close(self) -> None:
        self._redis.disconnect(in_use=True)


def _change(id_: bytes, fields: dict[str, bytes]) -> Change:
    position = Position(int(id_.split(b"-")[0]), fields["token"].decode())
    payload = orjson.loads(CODEC.decompress(fields["payload"]))
    return Change(position, fields["previous"].decode(), payload)
