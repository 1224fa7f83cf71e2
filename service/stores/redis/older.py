"""Redis stores of formats 1 to 3: reading one as it is, and taking it from its release.

Their keys have the site's prefix and no tag. Two stay for good, to keep those releases out: `meta`
with this format's number, and `filling`, which is all that the first release heeds.
"""

import math
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from service.stores.base import CHUNK, FORMAT, StoreError, TableRows, check_format, chunks
from service.stores.older import OLDER_TABLES
from service.stores.redis.connection import Connection, being_filled

FENCE, UPGRADING = b"closed to format 1", b"being upgraded"
"""What `filling` holds when all is well, and from the start of an upgrade to its end."""
COUNT_LETTERS, CLICK_NUMBER_DIGITS = b"icIAC", 16
FIRST_PAGE, PAGES_PER_LIST, PAGE_HEADER = 10**12, 128, struct.Struct(">dBB")


def format_of(connection: Connection) -> int:
    with connection.client() as client:
        old, new = (client.hget(p + "meta", "format") for p in (connection.site, connection.prefix))
        is_whole = new and client.get(connection.site + "filling") != UPGRADING
    check_format(found := int(new if is_whole else old or FORMAT), connection.name)
    return found


def take_over(connection: Connection, refill: Callable[[], None]) -> None:
    """Close an older store to its release, and `refill` it. If that fails, it is opened again.
    A kill leaves it closed and whole."""
    filling = connection.site + "filling"
    with connection.client() as client:
        if format_of(connection) == FORMAT and client.get(filling) == FENCE:
            return None
        with connection.lease("upgrading", math.inf):
            _check_whole(client, connection.site)
            if (found := format_of(connection)) == FORMAT:
                return retire(connection, sweep=True)
            client.set(filling, UPGRADING)
            try:
                refill()
            except Exception:
                if format_of(connection) < FORMAT:
                    _remove(client, connection.prefix, but=(connection.prefix + "upgrading",))
                    client.set(filling, FENCE) if found > 1 else client.delete(filling)
                raise


def retire(connection: Connection, *, sweep: bool) -> None:
    """Keep the older releases out and, to `sweep`, remove what they left."""
    meta, filling = connection.site + "meta", connection.site + "filling"
    with connection.client() as client:
        client.hset(meta, "format", FORMAT)
        if sweep:
            _remove(client, connection.site + "[^{]", but=(meta, filling))
            client.hdel(meta, "", *set(client.hkeys(meta)) - {b"format"})
        client.set(filling, FENCE)


def dump(connection: Connection, found: int) -> Iterator[TableRows]:
    """With the columns of that format."""
    with connection.client() as client:
        _check_whole(client, connection.site)
        for table, rows in _tables(client, connection.site, found):
            if columns := OLDER_TABLES[found].get(table):
                yield table, [row[: len(columns.split())] for row in rows]


def _check_whole(client: Any, site: str) -> None:
    if client.get(site + "filling") not in (None, FENCE, UPGRADING):
        raise being_filled()
    if any(client.hmget(site + "meta", ["upgrading", "recounted"])):
        raise StoreError("an earlier upgrade of Redis was cut short; start that release to end it")


def _remove(client: Any, prefix: str, but: tuple[str, ...]) -> None:
    for names in chunks(client.scan_iter(prefix + "*", CHUNK)):
        pipeline = client.pipeline(transaction=False)
        for name in names:
            if name.decode() not in but:
                pipeline.unlink(name)
        pipeline.execute()


def _tables(client: Any, site: str, found: int) -> Iterator[TableRows]:
    latest, pins, encoder = client.hmget(site + "meta", ["latest", "pins", "encoder"])
    yield "head", [(latest and float(latest), pins, encoder and encoder.decode())]
    for some in chunks(client.zscan_iter(site + "stored", count=CHUNK)):
        texts, bodies = (client.hmget(site + key, [*dict(some)]) for key in ("texts", "articles"))
        held = zip(some, texts, bodies, strict=True)
        yield "articles", [(i.decode(), t.decode(), at, b) for (i, at), t, b in held if t and b]
    for some in chunks(client.zscan_iter(site + "deleted", count=CHUNK)):
        yield "deleted", [(id_.decode(), at) for id_, at in some]
    for name in map(bytes.decode, client.smembers(site + "encoders")):
        for some in chunks(client.hscan_iter(f"{site}encodings:{name}", count=CHUNK)):
            yield "encodings", [(name, text.decode(), encoding) for text, encoding in some]
    for rows in chunks((_paged_events if found == 3 else _streamed_events)(client, site)):
        yield "events", rows
    yield from _readers(client, site)
    yield "rails", [(name.decode(), body) for name, body in client.hscan_iter(site + "rails")]
    tests = [(test.decode(), rail.decode()) for test, rail in client.hscan_iter(site + "tests")]
    yield "tests", tests
    for test, _ in tests:
        for day in map(int, client.zrange(f"{site}days:{test}", 0, -1)):
            amounts = dict(client.hscan_iter(f"{site}figures:{test}:{day}", count=CHUNK))
            yield "figures", [(test, day, name.decode(), int(n)) for name, n in amounts.items()]
    for name, seen_at in client.zrange(site + "touched", 0, -1, withscores=True):
        yield "buckets", [(bucket := int(name), seen_at)]
        counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(COUNT_LETTERS))
        for field, value in client.hgetall(f"{site}counts:{bucket}").items():
            counts[field[1:].decode()][COUNT_LETTERS.index(field[0])] = int(value)
        yield "counts", [(bucket, id_, *numbers) for id_, numbers in counts.items()]
        pairs = client.hgetall(f"{site}pairs:{bucket}")
        yield "pairs", [(bucket, *orjson.loads(ids), int(n)) for ids, n in pairs.items()]


def _streamed_events(client: Any, site: str) -> Iterator[tuple[Any, ...]]:
    first, last = b"-", client.xrevrange(site + "events", count=1)
    while last and (entries := client.xrange(site + "events", first, last[0][0], CHUNK)):
        first = b"(" + entries[-1][0]
        yield from ((float(f[b"at"]), *orjson.loads(f[b"event"])) for _, f in entries)


def _paged_events(client: Any, site: str) -> Iterator[tuple[Any, ...]]:
    """A page is a header, and then deflated JSON of one reader's events. One that is gone is ''."""
    ends = client.hmget(site + "meta", ["first_page", "next_page"])
    first, end = (int(number or FIRST_PAGE) / PAGES_PER_LIST for number in ends)
    for number in range(math.floor(first), math.ceil(end)):
        for page in filter(None, client.lrange(f"{site}log:{number}", 0, -1)):
            user_id, types, *columns = orjson.loads(zlib.decompress(page[PAGE_HEADER.size :], -15))
            received_at = PAGE_HEADER.unpack_from(page)[0]
            for type_, *rest in zip(types, *columns, strict=True):
                yield received_at, type_, user_id, *rest


def _readers(client: Any, site: str) -> Iterator[TableRows]:
    done: set[bytes] = set()  # a scan may give a reader twice, which would double their clicks
    for some in chunks(client.zscan_iter(site + "readers", count=CHUNK)):
        readers = {name.decode(): at for name, at in some if name not in done}
        done.update(name for name, _ in some)
        pipeline = client.pipeline(transaction=False)
        for reader in readers:
            for kind in ("clicks", "dismissed"):
                pipeline.zrange(f"{site}{kind}:{reader}", 0, -1, withscores=True)
            pipeline.hgetall(f"{site}visits:{reader}")
        replies = pipeline.execute()
        clicks, dismissed, visits = (zip(readers, replies[n::3], strict=True) for n in range(3))
        yield "readers", list(readers.items())
        start = CLICK_NUMBER_DIGITS
        yield "clicks", [(r, m[start:].decode(), at) for r, theirs in clicks for m, at in theirs]
        yield "dismissals", [(r, m.decode(), at) for r, theirs in dismissed for m, at in theirs]
        yield "visits", [(r, a.decode(), d.decode()) for r, arms in visits for a, d in arms.items()]
