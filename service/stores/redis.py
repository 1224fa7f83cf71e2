"""The store that instances share. `scripts/store.lua` has the keys and the writes."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from itertools import chain
from typing import Any

import orjson
import redis

from service.stores.base import (
    BUCKET,
    HISTORY_LIMIT,
    PAGE,
    Activity,
    Change,
    Click,
    Count,
    Event,
    Position,
    Retention,
    Store,
    StoredArticle,
    StoreError,
    Upload,
    check_format,
    pages,
)

PREFIX = "gateformer:"
META = PREFIX + "meta"
CLICK_NUMBER_DIGITS = 16
READ_TIMEOUT, WRITE_TIMEOUT = 1, 10

# These run as scripts so that each reads several keys at one instant.
READ_ARTICLES = """#!lua flags=no-writes
local found = {}
for _, id in ipairs(ARGV) do
  local text = redis.call('HGET', KEYS[1], id)
  if text then
    found[#found + 1] = {id, redis.call('HGET', KEYS[2], id), redis.call('ZSCORE', KEYS[3], id),
      redis.call('HGET', KEYS[4], text) or ''}
  end
end
return found"""
READ_ACTIVITY = """#!lua flags=no-writes
local head = redis.call('HMGET', KEYS[1], 'number', 'token', 'latest')
local last, buckets = tonumber(ARGV[2] or head[3]) or 0, {}
for _, bucket in ipairs(redis.call('ZRANGE', KEYS[2], last - ARGV[1], last, 'BYSCORE')) do
  buckets[#buckets + 1] = {bucket, redis.call('HGETALL', KEYS[3] .. bucket)}
end
return {head[1] or 0, head[2] or '', head[3] or '', buckets}"""


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        try:
            # No retries: a write that timed out may have happened, and only its sender can judge.
            self._quick, self._patient = (
                redis.Redis.from_url(url, socket_timeout=timeout, socket_connect_timeout=1)
                for timeout in (READ_TIMEOUT, WRITE_TIMEOUT)
            )
        except ValueError as error:
            raise StoreError(f"--redis: {error}") from None
        source = resources.files(__package__).joinpath("scripts/store.lua").read_text("utf-8")
        self._writes, self._read_articles, self._read_activity = map(
            self._patient.register_script, (source, READ_ARTICLES, READ_ACTIVITY)
        )
        with self._client() as client:
            check_format(int(client.hget(META, "format") or 0), "Redis")
            version = str(client.info("server")["redis_version"])
        if int(version.split(".")[0]) < 7:
            raise StoreError(f"Redis {version} is too old; version 7 or later is needed")

    def put_articles(
        self, uploads: Sequence[Upload], encoder: str, now: float, *, seed: bool = False
    ) -> None:
        self._write("put_articles", now, encoder, int(seed), *chain.from_iterable(uploads))

    def delete_article(self, article_id: str, now: float) -> bool:
        return bool(self._write("delete_article", now, article_id))

    def articles(self, ids: Sequence[str], encoder: str) -> list[StoredArticle]:
        keys = [PREFIX + name for name in ("texts", "articles", "stored", f"encodings:{encoder}")]
        with self._client():
            return [
                StoredArticle(id_.decode(), body, float(stored_at), encoding or None)
                for page in pages(ids)
                for id_, body, stored_at, encoding in self._read_articles(keys, page)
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
        with self._client() as client, self._patient.pipeline(transaction=False) as pipeline:
            for entry in client.lrange(f"{PREFIX}events:{user_id}", 0, -1):
                pipeline.xrange(PREFIX + "events", entry, entry)
            return _events(list(chain.from_iterable(pipeline.execute())))

    def scan_events(self) -> Iterator[list[Event]]:
        start = b"-"
        with self._client() as client:
            while entries := client.xrange(PREFIX + "events", start, count=PAGE):
                start = b"(" + entries[-1][0]
                yield _events(entries)

    def scan_readers(self) -> Iterator[list[str]]:
        return self._scan("readers")

    def delete_reader(self, user_id: str) -> bool:
        return bool(self._write("delete_reader", 0, user_id))

    def counts(self, start: float, end: float) -> list[Count]:
        return self._activity(end - start, end).counts

    def activity(self, window: float) -> Activity:
        return self._activity(window)

    def log(self, after: int) -> tuple[Position, list[Change]]:
        with self._client() as client, client.pipeline() as pipeline:
            pipeline.hmget(META, ["number", "token"])
            pipeline.xrange(PREFIX + "changes", f"{after + 1}-0", count=PAGE // 10)
            (number, token), entries = pipeline.execute()
        return Position(int(number or 0), (token or b"").decode()), [
            Change(
                Position(int(id_.split(b"-")[0]), fields[b"token"].decode()),
                fields[b"previous"].decode(),
                orjson.loads(fields[b"payload"]),
            )
            for id_, fields in entries
        ]

    def prune(self, retention: Retention, now: float) -> None:
        while self._write("prune", now, *(now - kept for kept in retention), PAGE):
            pass

    def close(self) -> None:
        self._quick.close()
        self._patient.close()

    def _activity(self, *window_and_end: float) -> Activity:
        keys = [META, PREFIX + "buckets", PREFIX + "counts:"]
        with self._client():
            number, token, latest, buckets = self._read_activity(keys, window_and_end)
        counts = []
        for bucket, flat in buckets:
            fields = dict(zip(flat[::2], map(int, flat[1::2]), strict=True))
            counts += [
                Count(
                    int(bucket), id_.decode(), fields.get(b"i" + id_, 0), fields.get(b"c" + id_, 0)
                )
                for id_ in {field[1:] for field in fields}
            ]
        position = Position(int(number), token.decode())
        return Activity(position, float(latest) if latest else None, counts)

    def _scan(self, name: str) -> Iterator[list[str]]:
        cursor = None
        with self._client() as client:
            while cursor != 0:
                cursor, members = client.zscan(PREFIX + name, cursor or 0, count=PAGE)
                if members:
                    yield [member.decode() for member, _ in members]

    def _write(self, operation: str, now: float, *arguments: Any) -> Any:
        with self._client():
            return self._writes(args=[operation, now, secrets.token_hex(8), *arguments])

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            yield self._quick
        except redis.RedisError as error:
            raise StoreError(f"Redis: {error}") from error


def _events(entries: list[Any]) -> list[Event]:
    return [Event(*orjson.loads(fields[b"event"])) for _, fields in entries]
