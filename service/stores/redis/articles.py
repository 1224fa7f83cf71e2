"""Articles and their encodings in Redis. An encoding goes when no article has its text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from service.stores.base import (
    CHUNK,
    EDITS,
    Document,
    Record,
    Store,
    StoredArticle,
    Upload,
    chunks,
    logged_names,
)
from service.stores.redis.connection import Command, Connection

EDITS_KEY = f"documents:{EDITS}"


class RedisArticles(Store):
    _redis: Connection

    def records(self, ids: Sequence[str]) -> dict[str, Record]:
        records = {}
        for some in chunks(ids):
            asked = ("HMGET", "articles", *some), ("HMGET", EDITS_KEY, *some)
            found = self._redis.read(*asked, ("ZMSCORE", "deleted", *some))
            for id_, body, edits, deleted_at in zip(some, *found, strict=True):
                records[id_] = Record(body or b"", edits or b"", deleted_at)
        return records

    def write_articles(
        self,
        uploads: Sequence[Upload],
        encoder: str,
        now: float,
        *,
        deleting: Sequence[str] = (),
        documents: Sequence[Document] = (),
        over: Mapping[str, Record] = {},
    ) -> bool:
        last = {upload.id: upload for upload in uploads}
        texts = self._texts([*last, *deleting])
        commands, checks = _filed(documents)
        commands += _releasing(texts)
        checks += _unchanged(texts)
        for id_, body, text, encoding in last.values():
            commands += adding(id_, text, now, body)
            commands += ("ZREM", "deleted", id_), ("ZREM", "awaited", id_)
            commands += caching(encoder, text, encoding, is_used=True)
        for id_ in deleting:
            commands += *_removing(id_), ("ZADD", "deleted", now, id_)
        for id_, record in over.items():
            checks += ("HGET", "articles", id_, record.body), ("HGET", EDITS_KEY, id_, record.edits)
            checks += [("ZSCORE", "deleted", id_, record.deleted_at or "")]
        change = logged_names(documents, [*last, *deleting]), now
        return self._redis.write(commands, checks, change, removes=not uploads) is not None

    def put_documents(self, documents: Sequence[Document], now: float) -> bool:
        """A full Redis still takes one that begins with a removal."""
        change, removes = (logged_names(documents), now), not documents[0].body
        return self._redis.write(*_filed(documents), change, removes=removes) is not None

    def articles(self, ids: Sequence[str], encoder: str) -> list[StoredArticle]:
        """An article that changes meanwhile may lack its encoding, and never has another's."""
        found = []
        for some in chunks(ids):
            asked = ("HMGET", "texts", *some), ("HMGET", "articles", *some)
            texts, bodies, times = self._redis.read(*asked, ("ZMSCORE", "stored", *some))
            encodings = self.encodings(encoder, [text.decode() for text in texts if text])
            found += [
                StoredArticle(id_, body, float(at), encodings.get(text.decode()))
                for id_, text, body, at in zip(some, texts, bodies, times, strict=True)
                if text
            ]
        return found

    def article_count(self) -> int:
        return int(self._redis.read(("HLEN", "articles"))[0])

    def scan_articles(self, encoder: str) -> Iterator[list[StoredArticle]]:
        for ids in self._redis.scan("ZSCAN", "stored", CHUNK):
            yield self.articles([id_.decode() for id_ in ids], encoder)

    def encodings(self, encoder: str, text_hashes: Sequence[str]) -> dict[str, bytes]:
        found = self._each("HMGET", f"encodings:{encoder}", text_hashes)
        return {text: encoding for text, encoding in found if encoding}

    def put_encodings(self, encoder: str, encodings: Mapping[str, bytes]) -> None:
        self._redis.write([c for item in encodings.items() for c in caching(encoder, *item)])

    def adopt_encoder(self, encoder: str) -> None:
        previous, encoders = self._redis.read(("HGET", "meta", "encoder"), ("SMEMBERS", "encoders"))
        if previous != encoder.encode():
            commands: list[Command] = [("HSET", "meta", "encoder", encoder)]
            for other in set(encoders) - {previous, encoder.encode()} if previous else ():
                commands += ("UNLINK", f"encodings:{other.decode()}"), ("SREM", "encoders", other)
            self._redis.write(commands, [("HGET", "meta", "encoder", previous or "")], removes=True)

    def _prune_articles(self, before: float, now: float) -> Counter[str]:
        gone: Counter[str] = Counter()
        while times := self._older("stored", before, CHUNK):
            checks: list[Command] = [("ZSCORE", "stored", id_, at) for id_, at in times.items()]
            held = self._texts([*times])
            removal, change = [*_removing(*held), *_releasing(held)], ({"articles": [*held]}, now)
            if self._redis.write(removal, checks + _unchanged(held), change, removes=True):
                gone["articles"] += len(times)
        while texts := self._redis.read(("SRANDMEMBER", "unused", CHUNK))[0]:
            uses, encoders = self._redis.read(("HMGET", "uses", *texts), ("SMEMBERS", "encoders"))
            counts = dict(zip(texts, uses, strict=True))
            commands: list[Command] = [("SREM", "unused", *texts)]
            if unused := [text for text, count in counts.items() if not int(count or 0)]:
                hashes = "uses", *(f"encodings:{encoder.decode()}" for encoder in encoders)
                commands += (("HDEL", key, *unused) for key in hashes)
            checks = [("HGET", "uses", text, count or "") for text, count in counts.items()]
            self._redis.write(commands, checks, removes=True)
        return gone

    def _older(self, key: str, before: float, most: int) -> dict[str, bytes]:
        """Members of a sorted set, with their scores as Redis writes them."""
        older = "ZRANGE", key, "-inf", f"({before}", "BYSCORE", "LIMIT", 0, most, "WITHSCORES"
        (found,) = self._redis.read(older)
        return dict(zip(map(bytes.decode, found[::2]), found[1::2], strict=True))

    def _each(self, command: str, key: str, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for some in chunks(names):
            yield from zip(some, self._redis.read((command, key, *some))[0], strict=True)

    def _texts(self, ids: Sequence[str]) -> dict[str, bytes]:
        return dict(self._each("HMGET", "texts", ids))


def filing(kind: str, name: str, body: bytes) -> list[Command]:
    return [("SADD", "kinds", kind), ("HSET", f"documents:{kind}", name, body)]


def _filed(documents: Sequence[Document]) -> tuple[list[Command], list[Command]]:
    """The commands, and their checks."""
    commands, checks = list[Command](), list[Command]()
    for kind, name, body, over in documents:
        commands += filing(kind, name, body) if body else [("HDEL", f"documents:{kind}", name)]
        checks += [] if over is None else [("HGET", f"documents:{kind}", name, over)]
    return commands, checks


def adding(id_: str, text: str, stored_at: float, body: bytes) -> list[Command]:
    return [
        ("HSET", "texts", id_, text),
        ("HSET", "articles", id_, body),
        ("ZADD", "stored", stored_at, id_),
        ("HINCRBY", "uses", text, 1),
    ]


def caching(
    encoder: str, text: str, encoding: bytes | memoryview, *, is_used: bool = False
) -> list[Command]:
    """Unless it is known, pruning finds out whether an article has the text."""
    return [
        ("SADD", "encoders", encoder),
        ("HSETNX", f"encodings:{encoder}", text, bytes(encoding)),
        *[("SADD", "unused", text)] * (not is_used),
    ]


def _removing(*ids: str) -> list[Command]:
    return [("HDEL", "texts", *ids), ("HDEL", "articles", *ids), ("ZREM", "stored", *ids)]


def _releasing(texts: dict[str, bytes]) -> Iterator[Command]:
    for text in filter(None, texts.values()):
        yield from (("HINCRBY", "uses", text, -1), ("SADD", "unused", text))


def _unchanged(texts: dict[str, bytes]) -> list[Command]:
    return [("HGET", "texts", id_, text or "") for id_, text in texts.items()]
