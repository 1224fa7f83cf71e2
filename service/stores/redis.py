"""The store that instances share. `scripts/store.lua` has the keys and the writes."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import orjson

from service.stores import redis_copy
from service.stores.base import (
    BUCKET,
    HISTORY_LIMIT,
    PAGE,
    Activity,
    BeingFilled,
    Change,
    Click,
    Count,
    Event,
    Position,
    Retention,
    Store,
    StoredArticle,
    StoreError,
    TableRows,
    Upload,
    check_format,
    pages,
)
from service.stores.redis_link import (
    CLICK_NUMBER_DIGITS,
    FILLED_ELSEWHERE,
    FILLING,
    META,
    PREFIX,
    Link,
    as_fields,
)

REMOVALS = {"delete_article", "delete_reader", "prune"}
"""The writes that a Redis which is out of memory must still take."""


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        self._link = link = Link(url)
        self._client, self._read_articles = link.client, link.script("articles.lua", "no-writes")
        self._writes = link.script("store.lua")
        self._removals = link.script("store.lua", "allow-oom")
        with self._client(patient=True) as client:
            check_format(int(client.hget(META, "format") or 0), "Redis")
            version = str(client.info("server")["redis_version"])
        if int(version.split(".")[0]) < 7:
            raise StoreError(f"Redis {version} is too old; version 7 or later is needed")

    def put_articles(self, uploads: Sequence[Upload], encoder: str, now: float) -> None:
        self._write("put_articles", now, encoder, *chain.from_iterable(uploads))

    def delete_article(self, article_id: str, now: float) -> bool:
        return bool(self._write("delete_article", now, article_id))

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
        rows = (orjson.dumps(tuple(event)) for event in events)
        return int(self._write("add_events", now, BUCKET, HISTORY_LIMIT, *rows))

    def history(self, user_id: str, until: float | None = None) -> list[Click]:
        with self._client() as client:
            clicks = client.zrangebyscore(
                f"{PREFIX}clicks:{user_id}",
                "-inf",
                "inf" if until is None else until,
                withscores=True,
            )
        return [Click(member[CLICK_NUMBER_DIGITS:].decode(), at) for member, at in clicks]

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
        return bool(self._write("delete_reader", 0, user_id))

    def counts(self, start: float, end: float) -> list[Count]:
        return [count for _, _, counts in self._buckets(start, end) for count in counts]

    def activity(self, window: float) -> Activity:
        """One read of all buckets would block Redis. So each is read on its own, and what the
        log says was added to it after the first moment is taken off again."""
        with self._client(patient=True) as client:
            number, token, latest = client.hmget(META, ["number", "token", "latest"])
        position = Position(int(number or 0), (token or b"").decode())
        if latest is None:
            return Activity(position, None, [])
        counts, read_at = [], {}
        for bucket, number, found in self._buckets(float(latest) - window, float(latest)):
            counts += found
            read_at[bucket] = number
        after, late = position.number, list[Count]()
        while after < max(read_at.values(), default=0) and (changes := self.log(after)[1]):
            for (after, _), _, payload in changes:
                added = map(Count._make, payload.get("counts", ()))
                late += [count for count in added if after <= read_at.get(count.bucket, 0)]
        return Activity(position, float(latest), _less(counts, late) if late else counts)

    def log(self, after: int) -> tuple[Position, list[Change]]:
        with self._client() as client:
            filling, (number, token, format_), entries = self._link.together(
                client,
                ("EXISTS", FILLING),
                ("HMGET", META, "number", "token", "format"),
                ("XRANGE", PREFIX + "changes", f"{after + 1}-0", "+", "COUNT", PAGE // 10),
            )
        if filling:
            raise BeingFilled(FILLED_ELSEWHERE)
        check_format(int(format_ or 0), "Redis")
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
        while self._write("prune", now, *(now - kept for kept in retention), PAGE):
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

    def _buckets(self, start: float, end: float) -> Iterator[tuple[int, int, list[Count]]]:
        """Each bucket in the range, the log's number when it was read, and its counts."""
        with self._client(patient=True) as client:
            for bucket in map(int, client.zrangebyscore(PREFIX + "buckets", start, end)):
                number, reply = self._link.together(
                    client, ("HGET", META, "number"), ("HGETALL", f"{PREFIX}counts:{bucket}")
                )
                yield bucket, int(number or 0), redis_copy.counts_of(bucket, as_fields(reply))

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


def _less(counts: list[Count], late: list[Count]) -> list[Count]:
    totals = {count[:2]: count[2:] for count in counts}
    for count in late:
        if total := totals.get(count[:2]):
            totals[count[:2]] = total[0] - count.impressions, total[1] - count.clicks
    return [Count(*key, *total) for key, total in totals.items() if any(total)]
