"""Read all of the Redis store, or fill it, in steps that each keep Redis busy only briefly."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from service.stores.base import CHUNK, FORMAT, TABLES, Position, StoreError, TableRows, chunks
from service.stores.batches import event_ids
from service.stores.redis import keys, older
from service.stores.redis.articles import adding, article_rows, caching, filing
from service.stores.redis.connection import LEASE_SECONDS, Step
from service.stores.redis.readers import READERS_PER_STEP, touching
from service.stores.redis.server import RedisServer

HEAD = "HMGET", "meta", "number", "token"
BACKUP_WAIT = 3600
"""Seconds, for another backup to end."""


def position_of(head: list[bytes | None]) -> Position:
    return Position(int(head[0] or 0), (head[1] or b"").decode())


class RedisWhole(RedisServer):
    def format(self) -> int:
        return older.format_of(self._redis)

    def dump(self, tables: Collection[str] = TABLES) -> Iterator[TableRows]:
        """To agree with the counters, it reads readers as they were when it took its lease."""
        if (found := self.format()) < FORMAT:
            yield from older.dump(self._redis, found)
            return
        with ExitStack() as stack:
            position, clear = self.head(), ("UNLINK", "aside")
            if is_exact := "counters" in tables:
                lease = self._redis.lease("backup", BACKUP_WAIT, HEAD, clear)
                token, (head, _) = stack.enter_context(lease)
                position = position_of(head)
            for table in tables:
                yield from ((table, rows) for rows in self._rows(table, position, is_exact))
            if self.head().number < position.number:
                raise StoreError("Redis was emptied or restored while it was being read")
            if is_exact and not self._redis.under("backup", token, clear):
                raise StoreError("Redis was out of reach for a time while it was being read")

    def check_room(self, contents: Iterable[TableRows]) -> None:
        self._check_room(_filling(contents), freed=self._redis.site)

    def fill(self, contents: Iterable[TableRows], *, replace: bool = False) -> bool:
        """A seed that is cut short lapses with its lease. A restore stays `unfinished`, so that it
        is never taken for a whole store."""
        if not replace and self.head().number:
            return False
        with self._redis.lease("filling", 2 * LEASE_SECONDS * replace, HEAD) as (token, (head,)):

            def write(*commands: Step, adds: bool = False) -> None:
                if self._redis.under("filling", token, *commands, adds=adds) is None:
                    raise StoreError("Redis was emptied during this fill, or another took over")

            if not replace and position_of(head).number:
                return False
            write(("DEL", "meta"), *[("HSET", "meta", "unfinished", 1)] * replace)
            for found in self._redis.keys(self._redis.prefix + "*"):
                names = {name.removeprefix(self._redis.prefix) for name in found}
                write(*(("UNLINK", name) for name in names - {"meta", "filling", "upgrading"}))
            for commands in chunks(_filling(contents), 2 * CHUNK):
                write(*commands, adds=True)
            new_head = "HSET", "meta", "format", FORMAT, "number", 1, "token", token
            write(new_head, ("HDEL", "meta", "unfinished"))
        older.retire(self._redis, sweep=replace)
        return True

    def upgrade(self, convert: Callable[[], Callable[[], Iterable[TableRows]]]) -> None:
        """The older keys stay whole until the new ones are, so Redis needs room for both."""

        def refill() -> None:
            read = convert()
            self._check_room(_filling(read()), freed=self._redis.prefix)
            self.fill(read(), replace=True)

        older.take_over(self._redis, refill)

    def _rows(self, table: str, position: Position, is_exact: bool) -> Iterator[list[Any]]:
        match table:
            case "head":
                (encoder,) = self._redis.read(("HGET", "meta", "encoder"))
                yield [(self.latest()[1], encoder and encoder.decode())]
            case "documents":
                for kind in self._redis.members("kinds"):
                    yield [(kind, *document) for document in self.documents(kind).items()]
            case "buckets":
                for family in self.families():
                    for times in self._scores(f"buckets:{family}"):
                        yield [(family, int(bucket), at) for bucket, at in times.items()]
            case "counters":
                buckets = self.counters_at(position, self.families(), -math.inf, math.inf)
                yield from ([(family, at, *row) for row in rows] for family, at, rows in buckets)
            case "readers":
                for times in self._scores("readers", READERS_PER_STEP):
                    found = self._with_aside([("GET", f"reader:{r}") for r in times], is_exact)
                    packed = (now if then is None else then for now, then in found)
                    rows = zip(times.items(), map(keys.unpack_state, packed), strict=True)
                    yield [(*seen, *state[1:]) for seen, state in rows if state.version]
            case "batches":
                for ids in self._scores("oldest", READERS_PER_STEP):
                    reads = [("LRANGE", f"batches:{id_}", 0, -1) for id_ in ids]
                    lists = zip(ids, self._with_aside(reads, is_exact), strict=True)
                    yield [
                        (id_, *keys.unpack_batch(batch))
                        for id_, (batches, late) in lists
                        for batch in batches[: -int(late) if late else None]
                    ]
            case "articles":
                for ids in self._scores("stored"):
                    yield article_rows(self._redis, [*ids])
            case "deleted":
                yield from ([*times.items()] for times in self._scores("deleted"))
            case "encodings":
                for encoder in self._redis.members("encoders"):
                    for some in self._redis.scan("HSCAN", f"encodings:{encoder}"):
                        yield [(encoder, *encoding) for encoding in some.items()]

    def _scores(self, key: str, count: int = CHUNK) -> Iterator[dict[str, float]]:
        done: set[str] = set()  # a scan may give a reader twice, which would double their events
        for found in self._redis.scan("ZSCAN", key, count):
            if scores := {name: float(score) for name, score in found.items() if name not in done}:
                done.update(scores)
                yield scores

    def _with_aside(self, reads: Sequence[Step], is_ours: bool) -> Iterator[Any]:
        """Each reply, with what the script has noted of its key, unless for another's backup."""
        notes, *replies = self._redis.read(("HMGET", "aside", *(read[1] for read in reads)), *reads)
        return zip(replies, notes if is_ours else [None] * len(notes), strict=True)


def _filling(contents: Iterable[TableRows]) -> Iterator[Step]:
    return (step for table, rows in contents for row in rows for step in _storing(table, row))


def _storing(table: Any, row: Sequence[Any]) -> Iterator[Step]:
    match table, *row:
        case "head", latest, encoder:
            yield from [("ZADD", "latest", latest, "")] * (latest is not None)
            yield from [("HSET", "meta", "encoder", encoder)] * (encoder is not None)
        case "documents", *document:
            yield from filing(*document)
        case "buckets", *bucket:
            yield from touching(*bucket)
        case "counters", family, bucket, key, name, amount:
            yield "HSET", f"counters:{family}:{bucket}", keys.field_of(key, name), amount
        case "readers", user_id, seen_at, lasting, recent:
            yield "SET", f"reader:{user_id}", keys.pack_state(lasting, recent)
            yield "ZADD", "readers", seen_at, user_id
        case "batches", user_id, received_at, body:
            yield "RPUSH", f"batches:{user_id}", keys.pack_batch(received_at, body)
            yield "ZADD", "oldest", "LT", received_at, user_id
            yield from (("SADD", *keys.place_of(id_)) for id_ in event_ids(body))
        case "articles", *article:
            yield from adding(*article)
        case "deleted", id_, at:
            yield "ZADD", "deleted", at, id_
        case "encodings", *encoding:
            yield from caching(*encoding)
