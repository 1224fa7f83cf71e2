"""The store that instances share. `scripts/store.lua` has the keys and the writes."""

import secrets
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import sub
from typing import Any

import orjson

from model_store.feed.events import attention
from service.stores import redis_copy
from service.stores.base import (
    FORMAT,
    PAGE,
    SHOWN_LIMIT,
    Activity,
    BeingFilled,
    Change,
    Click,
    Count,
    Event,
    Pair,
    Position,
    Retention,
    Store,
    StoredArticle,
    StoreError,
    TableRows,
    Upload,
    pages,
)
from service.stores.redis_formats import migrate
from service.stores.redis_link import (
    CLICK_NUMBER_DIGITS,
    FENCE,
    FILLED_ELSEWHERE,
    FILLING,
    META,
    PREFIX,
    Link,
    as_fields,
)

REMOVALS = {"delete_article", "delete_reader", "prune"}
"""The writes that a Redis which is out of memory must still take."""
BUCKETS_PER_TRIP = 12
SHOWN_HEAD = struct.Struct(">d10x")
"""What `as_shown` in `scripts/events.lua` puts before an article's id."""


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        self._link = link = Link(url)
        self._client = link.client
        self._read_articles = link.script("articles.lua", flags="no-writes")
        self._writes = link.script("events.lua", "store.lua")
        self._removals = link.script("events.lua", "store.lua", flags="allow-oom")
        with self._client(patient=True) as client:
            version = str(client.info("server")["redis_version"])
        if int(version.split(".")[0]) < 7:
            raise StoreError(f"Redis {version} is too old; version 7 or later is needed")
        with suppress(BeingFilled):  # `log` migrates it once it is whole
            migrate(link)

    def put_articles(self, uploads: Sequence[Upload], encoder: str, now: float) -> None:
        self._write("put_articles", now, encoder, *chain.from_iterable(uploads))

    def delete_article(self, article_id: str, now: float) -> bool:
        return bool(self._write("delete_article", now, article_id))

    def deleted(self, ids: Sequence[str]) -> set[str]:
        with self._client() as client:
            times = [at for page in pages(ids) for at in client.zmscore(PREFIX + "deleted", page)]
        return {id_ for id_, at in zip(ids, times, strict=True) if at is not None}

    def articles(self, ids: Sequence[str], encoder: str) -> list[StoredArticle]:
        with self._client():
            return [
                StoredArticle(id_.decode(), body, float(stored_at), encoding or None)
                for page in pages(ids)
                for id_, body, stored_at, encoding in self._read_articles(
                    args=[int(self.holds_data), encoder, *page]
                )
            ]

    def article_count(self) -> int:
        with self._client() as client:
            return int(client.hlen(PREFIX + "articles"))

    def scan_articles(self, encoder: str) -> Iterator[list[StoredArticle]]:
        return (self.articles(ids, encoder) for ids in self._scan("stored"))

    def encodings(self, encoder: str, text_hashes: Sequence[str]) -> dict[str, bytes]:
        with self._client() as client:
            key = f"{PREFIX}encodings:{encoder}"
            values = [value for page in pages(text_hashes) for value in client.hmget(key, page)]
        return {text: value for text, value in zip(text_hashes, values, strict=True) if value}

    def put_encodings(self, encoder: str, encodings: Mapping[str, bytes]) -> None:
        self._write("put_encodings", 0, encoder, *chain.from_iterable(encodings.items()))

    def adopt_encoder(self, encoder: str) -> None:
        self._write("adopt_encoder", 0, encoder)

    def put_pins(self, pins: bytes, now: float) -> None:
        self._write("put_pins", now, pins)

    def pins(self) -> bytes | None:
        with self._client() as client:
            pins: bytes | None = client.hget(META, "pins")
        return pins

    def add_events(self, events: Sequence[Event], now: float) -> int:
        rows = ((orjson.dumps(tuple(event)), attention(event.position)) for event in events)
        return int(self._write("add_events", now, *chain.from_iterable(rows)))

    def history(self, user_id: str, until: float | None = None) -> list[Click]:
        with self._client() as client:
            return _history(_ask_history(client, user_id, until))

    def reader(self, user_id: str, until: float | None = None) -> tuple[list[Click], list[Click]]:
        key, last = f"{PREFIX}shown:{user_id}", "inf" if until is None else until
        with self._client() as client, client.pipeline(transaction=False) as pipeline:
            _ask_history(pipeline, user_id, until)
            pipeline.zrevrangebyscore(key, last, "-inf", 0, SHOWN_LIMIT)
            clicks, shown = pipeline.execute()
        size, time_of = SHOWN_HEAD.size, SHOWN_HEAD.unpack_from
        return _history(clicks), [Click(m[size:].decode(), time_of(m)[0]) for m in reversed(shown)]

    def events_of(self, user_id: str) -> list[Event]:
        with self._client(patient=True) as client, client.pipeline(transaction=False) as pipeline:
            for entry in client.lrange(f"{PREFIX}events:{user_id}", 0, -1):
                pipeline.xrange(PREFIX + "events", entry, entry)
            return _events(fields for found in pipeline.execute() for _, fields in found)

    def scan_events(self) -> Iterator[list[Event]]:
        with self._client(patient=True) as client:
            yield from map(_events, redis_copy.event_entries(client))

    def scan_readers(self) -> Iterator[list[str]]:
        return self._scan("readers")

    def delete_reader(self, user_id: str) -> bool:
        """A page at a time, since all the events of a crawler would block Redis for seconds."""
        found = False
        while self._write("delete_reader", 0, user_id, PAGE):
            found = True
        return found

    def counts(self, start: float, end: float) -> list[Count]:
        return [count for _, _, counts, _ in self._buckets(start, end) for count in counts]

    def pairs(self, start: float, end: float) -> list[Pair]:
        return [pair for _, _, _, pairs in self._buckets(start, end) for pair in pairs]

    def activity(self, window: float) -> Activity:
        """One read of all buckets would block Redis. So each is read on its own, and what the
        log says was added to it after the first moment is taken off again."""
        with self._client(patient=True) as client:
            number, token, latest = client.hmget(META, ["number", "token", "latest"])
        position = Position(int(number or 0), (token or b"").decode())
        if latest is None:
            return Activity(position, None, [], [])
        counts, pairs, read_at, latest = [], [], {}, float(latest)
        for bucket, number, its_counts, its_pairs in self._buckets(latest - window, latest):
            counts += its_counts
            pairs += its_pairs
            read_at[bucket] = number
        late: dict[str, list[Any]] = {"counts": [], "pairs": []}
        after = position.number
        while after < max(read_at.values(), default=0) and (changes := self.log(after)[1]):
            for (after, _), _, payload in changes:
                for name, rows in late.items():
                    rows += [r for r in payload.get(name, ()) if after <= read_at.get(r[0], 0)]
        return Activity(
            position, latest, _less(counts, late["counts"], 2), _less(pairs, late["pairs"], 3)
        )

    def log(self, after: int) -> tuple[Position, list[Change]]:
        with self._client() as client:
            filling, (number, token, format_), entries = self._link.together(
                client,
                ("GET", FILLING),
                ("HMGET", META, "number", "token", "format"),
                ("XRANGE", PREFIX + "changes", f"{after + 1}-0", "+", "COUNT", PAGE // 10),
            )
        if filling and filling.decode() != FENCE:
            raise BeingFilled(FILLED_ELSEWHERE)
        if int(format_ or FORMAT) != FORMAT:  # an older release may have refilled it since
            migrate(self._link)
            return self.log(after)
        return Position(int(number or 0), (token or b"").decode()), [
            Change(
                Position(int(id_.split(b"-")[0]), fields[b"token"].decode()),
                fields[b"previous"].decode(),
                orjson.loads(fields[b"payload"]),
            )
            for id_, reply in entries
            for fields in [as_fields(reply)]
        ]

    def prune(self, retention: Retention, now: float) -> None:
        cutoffs = [now - kept for kept in (*retention, retention.deletions)]
        while self._write("prune", now, *cutoffs, PAGE):
            pass

    def dump(self) -> Iterator[TableRows]:
        before = self.head()
        with self._client(patient=True) as client:
            yield from redis_copy.dump(self._link, client)
        if self.head().number < before.number:
            raise StoreError("Redis was emptied or restored while it was being read")

    def fill(self, contents: Iterable[TableRows], *, replace: bool = False) -> bool:
        return redis_copy.fill(self._link, contents, replace)

    def risks(self) -> list[str]:
        return self._link.risks()

    def close(self) -> None:
        self._link.close()

    def _buckets(
        self, start: float, end: float
    ) -> Iterator[tuple[int, int, list[Count], list[Pair]]]:
        """Each bucket in the range, the log's number when it was read, its counts and its pairs."""
        with self._client(patient=True) as client:
            buckets = list(map(int, client.zrangebyscore(PREFIX + "buckets", start, end)))
            for first in range(0, len(buckets), BUCKETS_PER_TRIP):
                some = buckets[first : first + BUCKETS_PER_TRIP]
                pipeline = client.pipeline(transaction=False)
                for bucket in some:
                    reads = [
                        ("HGETALL", f"{PREFIX}{name}:{bucket}") for name in ("counts", "pairs")
                    ]
                    self._link.together(pipeline, ("HGET", META, "number"), *reads)
                for bucket, (number, counts, pairs) in zip(some, pipeline.execute(), strict=True):
                    yield (
                        bucket,
                        int(number or 0),
                        redis_copy.counts_of(bucket, as_fields(counts)),
                        redis_copy.pairs_of(bucket, as_fields(pairs)),
                    )

    def _scan(self, name: str) -> Iterator[list[str]]:
        cursor = None
        with self._client(patient=True) as client:
            while cursor != 0:
                cursor, members = client.zscan(PREFIX + name, cursor or 0, count=PAGE)
                if members:
                    yield [member.decode() for member, _ in members]

    def _write(self, operation: str, now: float, *arguments: Any) -> Any:
        script = self._removals if operation in REMOVALS else self._writes
        token = secrets.token_hex(8)
        with self._client():
            return script(args=[operation, now, token, *arguments, int(self.holds_data)])


def _events(entries: Iterable[dict[bytes, bytes]]) -> list[Event]:
    return [Event(*orjson.loads(fields[b"event"])) for fields in entries]


def _ask_history(client: Any, user_id: str, until: float | None) -> Any:
    last = "inf" if until is None else until
    return client.zrangebyscore(f"{PREFIX}clicks:{user_id}", "-inf", last, withscores=True)


def _history(members: list[tuple[bytes, float]]) -> list[Click]:
    return [Click(member[CLICK_NUMBER_DIGITS:].decode(), at) for member, at in members]


def _less(rows: list[Any], late: list[list[Any]], width: int) -> list[Any]:
    """A row's first `width` fields are its key, and the rest are numbers."""
    if not late:
        return rows
    by_key = {row[:width]: row for row in rows}
    for added in late:
        if row := by_key.get(key := tuple(added[:width])):
            by_key[key] = row._make((*key, *map(sub, row[width:], added[width:])))
    return [row for row in by_key.values() if any(row[width:])]
