"""Read all of the Redis store, or fill it, in pages that each keep Redis busy only briefly."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import orjson

from service.stores.base import PAGE, Count, Pair, TableRows, pages
from service.stores.redis_link import (
    CLICK_NUMBER_DIGITS,
    COUNT_LETTERS,
    FILLING,
    META,
    PREFIX,
    Link,
)


def counts_of(bucket: int, fields: Mapping[bytes, bytes]) -> list[Count]:
    """From the hash `counts:BUCKET`."""
    numbers: dict[bytes, list[int]] = defaultdict(lambda: [0] * len(COUNT_LETTERS))
    for field, value in fields.items():
        numbers[field[1:]][COUNT_LETTERS.index(chr(field[0]))] = int(value)
    return [Count(bucket, id_.decode(), *row) for id_, row in numbers.items()]


def pairs_of(bucket: int, fields: Mapping[bytes, bytes]) -> list[Pair]:
    """From the hash `pairs:BUCKET`."""
    return [Pair._make((bucket, *orjson.loads(ids), int(n))) for ids, n in fields.items()]


def event_entries(client: Any) -> Iterator[list[dict[bytes, bytes]]]:
    """Those that were there at the start, so that the end comes however fast more arrive."""
    start, last = b"-", client.xrevrange(PREFIX + "events", count=1)
    while last and (entries := client.xrange(PREFIX + "events", start, last[0][0], count=PAGE)):
        start = b"(" + entries[-1][0]
        yield [fields for _, fields in entries]


def dump(link: Link, client: Any) -> Iterator[TableRows]:
    latest, pins, encoder = client.hmget(META, ["latest", "pins", "encoder"])
    yield "head", [(latest and float(latest), pins, encoder and encoder.decode())]
    for page in _paged(client.zscan_iter(PREFIX + "stored", count=PAGE)):
        ids = [id_ for id_, _ in page]
        texts, bodies = link.together(
            client, ("HMGET", PREFIX + "texts", *ids), ("HMGET", PREFIX + "articles", *ids)
        )
        found = zip(page, texts, bodies, strict=True)
        yield "articles", [(i.decode(), t.decode(), at, body) for (i, at), t, body in found if t]
    for page in _paged(client.zscan_iter(PREFIX + "deleted", count=PAGE)):
        yield "deleted", [(id_.decode(), at) for id_, at in page]
    for name in map(bytes.decode, client.smembers(PREFIX + "encoders")):
        for page in _paged(client.hscan_iter(f"{PREFIX}encodings:{name}", count=PAGE)):
            yield "encodings", [(name, text.decode(), encoding) for text, encoding in page]
    for entries in event_entries(client):
        yield "events", [(float(entry[b"at"]), *orjson.loads(entry[b"event"])) for entry in entries]
    yield from _histories(client)
    for name, seen_at in client.zrange(PREFIX + "touched", 0, -1, withscores=True):
        yield "buckets", [(bucket := int(name), seen_at)]
        yield "counts", counts_of(bucket, client.hgetall(f"{PREFIX}counts:{bucket}"))
        yield "pairs", pairs_of(bucket, client.hgetall(f"{PREFIX}pairs:{bucket}"))


def fill(link: Link, contents: Iterable[TableRows], replace: bool) -> bool:
    adding = link.script("events.lua", "fill.lua")
    clearing = link.script("events.lua", "fill.lua", flags="allow-oom")
    token = secrets.token_hex(8)

    def step(name: str, *arguments: Any) -> Any:
        script = clearing if name in ("begin_replacing", "remove") else adding
        return script(args=[name, token, *arguments])

    with link.client(patient=True) as client:
        if not step("begin_replacing" if replace else "begin"):
            return False
        for keys in _paged(client.scan_iter(PREFIX + "*", PAGE)) if replace else ():
            step("remove", *(key for key in keys if key != FILLING.encode()))
        for table, rows in contents:
            if table == "events":
                rows = [(at, orjson.dumps(event)) for at, *event in rows]
            for page in pages(rows):
                step(table, *("" if value is None else value for row in page for value in row))
        step("finish")
    return True


def _histories(client: Any) -> Iterator[TableRows]:
    seen: set[bytes] = set()  # a scan may give a reader twice, which would double their clicks
    for page in _paged(client.zscan_iter(PREFIX + "readers", count=PAGE)):
        readers = {name.decode(): at for name, at in page if name not in seen}
        seen.update(name for name, _ in page)
        pipeline = client.pipeline(transaction=False)
        for reader in readers:
            pipeline.zrange(f"{PREFIX}clicks:{reader}", 0, -1, withscores=True)
        clicks = [
            (reader, member[CLICK_NUMBER_DIGITS:].decode(), at)
            for reader, history in zip(readers, pipeline.execute(), strict=True)
            for member, at in history
        ]
        yield from (("readers", list(readers.items())), ("clicks", clicks))


def _paged(items: Iterator[Any]) -> Iterator[list[Any]]:
    while page := list(islice(items, PAGE)):
        yield page
