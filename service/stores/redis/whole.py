"""Read all of the Redis store, or fill it, in steps that each keep Redis busy only briefly."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from service.stores.base import CHUNK, FORMAT, Position, Store, StoreError, TableRows, chunks
from service.stores.batches import event_ids
from service.stores.redis import keys
from service.stores.redis.articles import adding, article_rows, caching, filing
from service.stores.redis.connection import LEASE_SECONDS, Connection, Step
from service.stores.redis.readers import READERS_PER_STEP, touching

HEAD = "HMGET", "meta", "number", "token"
BACKUP_WAIT = 3600
"""Seconds, for another backup to end."""


def position_of(head: list[bytes | None]) -> Position:
    return Position(int(head[0] or 0), (head[1] or b"").decode())


def dump(store: Store, connection: Connection, tables: Collection[str]) -> Iterator[TableRows]:
    """To agree with the counters, it reads readers as they were when it took the lease `backup`."""
    with ExitStack() as stack:
        position, fresh = store.head(), ("UNLINK", "aside")
        if is_exact := "counters" in tables:
            lease = connection.lease("backup", BACKUP_WAIT, HEAD, fresh)
            token, (head, _) = stack.enter_context(lease)
            position = position_of(head)
        for table in tables:
            for rows in _rows(table, store, connection, position, is_exact):
                yield table, rows
        if store.head().number < position.number:
            raise StoreError("Redis was emptied or restored while it was being read")
        if is_exact and not connection.under("backup", token, fresh):
            raise StoreError("Redis was out of reach for a time while it was being read")


def fill(connection: Connection, contents: Iterable[TableRows], replace: bool) -> bool:
    """A seed that is cut short lapses with its lease. A restore stays `unfinished`, so that it is
    never taken for a whole store."""
    if not replace and position_of(connection.read(HEAD, if_empty=True)[0]).number:
        return False
    with connection.lease("filling", 2 * LEASE_SECONDS * replace, HEAD) as (token, (head,)):

        def write(*commands: Step, adds: bool = False) -> None:
            if connection.under("filling", token, *commands, adds=adds) is None:
                raise StoreError("Redis was emptied, or another fill took over, during this one")

        if not replace and position_of(head).number:
            return False
        write(("DEL", "meta"), *[("HSET", "meta", "unfinished", 1)] * replace)
        for found in connection.keys(connection.prefix + "*"):
            names = {name.removeprefix(connection.prefix) for name in found}
            write(*(("UNLINK", name) for name in names - {"meta", "filling", "upgrading"}))
        for commands in chunks(filling(contents), 2 * CHUNK):
            write(*commands, adds=True)
        new_head = "HSET", "meta", "format", FORMAT, "number", 1, "token", token
        write(new_head, ("HDEL", "meta", "unfinished"))
    return True


def filling(contents: Iterable[TableRows]) -> Iterator[Step]:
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


def _rows(
    table: str, store: Store, connection: Connection, position: Position, is_exact: bool
) -> Iterator[list[Any]]:
    match table:
        case "head":
            (encoder,) = connection.read(("HGET", "meta", "encoder"))
            yield [(store.latest()[1], encoder and encoder.decode())]
        case "documents":
            for kind in connection.members("kinds"):
                yield [(kind, *document) for document in store.documents(kind).items()]
        case "buckets":
            for family in store.families():
                for times in _scores(connection, f"buckets:{family}"):
                    yield [(family, int(bucket), at) for bucket, at in times.items()]
        case "counters":
            buckets = store.counters_at(position, store.families(), -math.inf, math.inf)
            yield from ([(family, at, *row) for row in rows] for family, at, rows in buckets)
        case "readers":
            for times in _scores(connection, "readers", READERS_PER_STEP):
                found = _with_aside(connection, [("GET", f"reader:{r}") for r in times], is_exact)
                states = (keys.unpack_state(now if then is None else then) for now, then in found)
                rows = zip(times.items(), states, strict=True)
                yield [(*seen, *state[1:]) for seen, state in rows if state.version]
        case "batches":
            for ids in _scores(connection, "oldest", READERS_PER_STEP):
                reads = [("LRANGE", f"batches:{id_}", 0, -1) for id_ in ids]
                lists = zip(ids, _with_aside(connection, reads, is_exact), strict=True)
                yield [
                    (id_, *keys.unpack_batch(batch))
                    for id_, (batches, late) in lists
                    for batch in batches[: -int(late) if late else None]
                ]
        case "articles":
            yield from (article_rows(connection, [*ids]) for ids in _scores(connection, "stored"))
        case "deleted":
            yield from ([*times.items()] for times in _scores(connection, "deleted"))
        case "encodings":
            for encoder in connection.members("encoders"):
                for some in connection.scan("HSCAN", f"encodings:{encoder}"):
                    yield [(encoder, *encoding) for encoding in some.items()]


def _scores(connection: Connection, key: str, count: int = CHUNK) -> Iterator[dict[str, float]]:
    done: set[str] = set()  # a scan may give a reader twice, which would double their events
    for found in connection.scan("ZSCAN", key, count):
        if scores := {name: float(score) for name, score in found.items() if name not in done}:
            done.update(scores)
            yield scores


def _with_aside(connection: Connection, reads: Sequence[Step], is_ours: bool) -> Iterator[Any]:
    """Each reply, with what the script has noted of its key, unless for another's backup."""
    notes, *replies = connection.read(("HMGET", "aside", *(read[1] for read in reads)), *reads)
    return zip(replies, notes if is_ours else [None] * len(notes), strict=True)
