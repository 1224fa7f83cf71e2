"""Read all of the Redis store, or fill it, in steps that each keep Redis busy only briefly."""

import math
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any

import redis

from service.stores.base import CHUNK, FORMAT, Full, Position, Store, StoreError, TableRows, chunks
from service.stores.batches import event_ids
from service.stores.redis import keys
from service.stores.redis.articles import adding, caching, filing
from service.stores.redis.connection import LEASE_SECONDS, Command, Connection
from service.stores.redis.readers import ASIDE, READERS_PER_STEP, touching
from service.stores.redis.server import Server

HEAD = "HMGET", "meta", "number", "token"
LEASES = "filling", "upgrading"
BACKUP_WAIT = 3600
"""Seconds, for another backup to end."""
ENTRY_BYTES = {"HSET": 64, "HSETNX": 64, "HINCRBY": 64, "ZADD": 112, "SADD": 16, "RPUSH": 8}
KEY_BYTES, ROUNDING, BUFFER_BYTES = 80, 1.15, 2**21
"""What Redis spends beside the bytes that it is given, on the safe side."""


def position_of(head: list[bytes | None]) -> Position:
    return Position(int(head[0] or 0), (head[1] or b"").decode())


def dump(store: Store, connection: Connection, tables: Collection[str]) -> Iterator[TableRows]:
    """While it holds the lease `backup`, each commit sets aside what it changes of a reader."""
    with ExitStack() as stack:
        lease, position = "", store.head()
        if exact := "counters" in tables:
            lease, (head,) = stack.enter_context(connection.lease("backup", BACKUP_WAIT, HEAD))
            position = position_of(head)
        aside = [f"{key}:{lease}" for key in ASIDE]
        sources = {
            "head": _head(connection),
            "documents": _documents(store, connection),
            "counters": _counters(store, position),
            "buckets": _buckets(store, connection),
            "readers": _readers(connection, aside[0]),
            "batches": _batches(connection, aside[1]),
            "articles": _articles(connection),
            "deleted": _deleted(connection),
            "encodings": _encodings(connection),
        }
        yield from ((table, rows) for table in tables for rows in sources[table])
        if store.head().number < position.number:
            raise StoreError("Redis was emptied or restored while it was being read")
        held = [("GET", "backup", lease)]
        if exact and not connection.write([("UNLINK", key) for key in aside], held, removes=True):
            raise StoreError("Redis was out of reach for a time while it was being read")


def fill(connection: Connection, contents: Iterable[TableRows], replace: bool) -> bool:
    """A seed that is cut short lapses with its lease. A restore stays `unfinished`, so that it is
    never taken for a whole store."""
    if not replace and position_of(connection.read(HEAD, if_empty=True)[0]).number:
        return False
    with connection.lease("filling", 2 * LEASE_SECONDS * replace, HEAD) as (filler, (head,)):
        if not replace and position_of(head).number:
            return False
        start: list[Command] = [("DEL", "meta"), *[("HSET", "meta", "unfinished", 1)] * replace]
        connection.write(start, filler=filler, removes=True)
        for names in _keys(connection, connection.prefix):
            others = {name.removeprefix(connection.prefix) for name in names} - {"meta", *LEASES}
            connection.write([("UNLINK", name) for name in others], filler=filler, removes=True)
        for commands in _filling(contents):
            connection.write(commands, filler=filler)
        new_head = "HSET", "meta", "format", FORMAT, "number", 1, "token", filler
        connection.write([new_head, ("HDEL", "meta", "unfinished")], filler=filler)
    return True


def check_room(
    connection: Connection, server: Server, contents: Iterable[TableRows], freed: str
) -> None:
    """By an estimate. The keys that start with `freed` will have made room."""
    memory = server.info("memory")
    if memory.get("maxmemory") == 0:
        return
    needed, names = float(BUFFER_BYTES), set[int]()
    for name, key, *values in chain.from_iterable(_filling(contents)):
        size = sum(len(value) for value in values if isinstance(value, str | bytes))
        needed += ENTRY_BYTES.get(name, 0) + ROUNDING * size
        needed += (KEY_BYTES + len(key)) * (hash(key) not in names)
        names.add(hash(key))
    more = needed - _size(connection, freed)
    if "maxmemory" in memory:
        fits = memory["used_memory"] + more <= memory["maxmemory"]
    else:
        fits = _takes(connection, more)
    if not fits:
        raise Full(
            f"Redis has no room for about {needed / 2**20:.0f} MiB of data, so nothing was changed;"
            " raise its maxmemory"
        )


def _size(connection: Connection, prefix: str) -> int:
    total = 0
    with connection.client() as client, suppress(redis.ResponseError):
        for names in _keys(connection, prefix):
            pipeline = client.pipeline(transaction=False)
            for name in names:
                pipeline.memory_usage(name, CHUNK)
            total += sum(filter(None, pipeline.execute()))
    return total


def _takes(connection: Connection, size: float) -> bool:
    """Where Redis hides its limit, try it."""
    step, name = 2**20, f"{connection.prefix}trial:{secrets.token_hex(4)}"
    trials = [f"{name}:{number}" for number in range(math.ceil(size / step))]
    with connection.client() as client:
        try:
            for trial in trials:
                client.set(trial, bytes(step), ex=600)
        except redis.OutOfMemoryError:
            return False
        finally:
            for some in chunks(trials):
                client.delete(*some)
    return True


def _keys(connection: Connection, prefix: str) -> Iterator[list[str]]:
    with connection.client() as client:
        yield from chunks(map(bytes.decode, client.scan_iter(prefix + "*", CHUNK)))


def _filling(contents: Iterable[TableRows]) -> Iterator[list[Command]]:
    ids, texts = set[str](), set[str]()

    def commands(table: Any, row: Sequence[Any]) -> Iterable[Command]:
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
            case "articles", id_, text, *rest if id_ not in ids:  # a scan may have given it twice
                ids.add(id_)
                texts.add(text)
                yield from adding(id_, text, *rest)
            case "deleted", id_, at:
                yield "ZADD", "deleted", at, id_
            case "encodings", encoder, text, encoding:
                yield from caching(encoder, text, encoding, is_used=text in texts)

    every = (
        command for table, rows in contents for row in rows for command in commands(table, row)
    )
    return chunks(every, 2 * CHUNK)


Rows = Iterator[list[Any]]


def _head(connection: Connection) -> Rows:
    latest, encoder = connection.read(("ZSCORE", "latest", ""), ("HGET", "meta", "encoder"))
    yield [(latest and float(latest), encoder and encoder.decode())]


def _documents(store: Store, connection: Connection) -> Rows:
    for kind in map(bytes.decode, connection.read(("SMEMBERS", "kinds"))[0]):
        yield [(kind, *document) for document in store.documents(kind).items()]


def _counters(store: Store, position: Position) -> Rows:
    for family, start, rows in store.counters_at(position, store.families(), -math.inf, math.inf):
        yield [(family, start, *row) for row in rows]


def _buckets(store: Store, connection: Connection) -> Rows:
    for family in store.families():
        for found in connection.scan("ZSCAN", f"buckets:{family}", CHUNK):
            yield [(family, int(bucket), float(at)) for bucket, at in found.items()]


def _readers(connection: Connection, before: str) -> Rows:
    for seen, now, then in _by_reader(connection, "readers", before, "GET", "reader"):
        states = (keys.unpack_state(a if b is None else b) for a, b in zip(now, then, strict=True))
        rows = zip(seen.items(), states, strict=True)
        yield [(id_, at, *state[1:]) for (id_, at), state in rows if state.version]


def _batches(connection: Connection, since: str) -> Rows:
    for ids, lists, added in _by_reader(connection, "oldest", since, "LRANGE", "batches", 0, -1):
        yield [
            (id_, *keys.unpack_batch(batch))
            for id_, theirs, late in zip(ids, lists, added, strict=True)
            for batch in theirs[: max(len(theirs) - int(late or 0), 0)]
        ]


def _by_reader(
    connection: Connection, index: str, aside: str, command: str, kind: str, *arguments: Any
) -> Iterator[tuple[dict[str, float], list[Any], list[Any]]]:
    """Some readers' scores in the index, the command's replies, and what was set aside for each."""
    done: set[bytes] = set()  # a scan may give a reader twice, which would double their events
    for found in connection.scan("ZSCAN", index, READERS_PER_STEP):
        if scores := {id_.decode(): float(at) for id_, at in found.items() if id_ not in done}:
            done.update(found)
            reads = ((command, f"{kind}:{id_}", *arguments) for id_ in scores)
            set_aside, *replies = connection.read(("HMGET", aside, *scores), *reads)
            yield scores, replies, set_aside


def _articles(connection: Connection) -> Rows:
    for times in connection.scan("ZSCAN", "stored", CHUNK):
        texts, bodies = connection.read(("HMGET", "texts", *times), ("HMGET", "articles", *times))
        found = zip(times.items(), texts, bodies, strict=True)
        yield [(id_.decode(), t.decode(), float(at), body) for (id_, at), t, body in found if t]


def _deleted(connection: Connection) -> Rows:
    for found in connection.scan("ZSCAN", "deleted", CHUNK):
        yield [(id_.decode(), float(at)) for id_, at in found.items()]


def _encodings(connection: Connection) -> Rows:
    for encoder in map(bytes.decode, connection.read(("SMEMBERS", "encoders"))[0]):
        for found in connection.scan("HSCAN", f"encodings:{encoder}", CHUNK):
            yield [(encoder, text.decode(), encoding) for text, encoding in found.items()]
