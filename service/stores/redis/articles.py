"""Articles and their encodings in Redis. An encoding goes when no article has its text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from service.stores.base import CHUNK, AlreadyExists, Store, StoredArticle, Upload, chunks
from service.stores.redis.connection import Command, Connection


class RedisArticles(Store):
    _redis: Connection

    def put_articles(
        self, uploads: Sequence[Upload], encoder: str, now: float, *, only_new: bool = False
    ) -> None:
        ids, last = [upload.id for upload in uploads], {upload.id: upload for upload in uploads}
        putting: list[Command] = []
        for id_, body, text, encoding in last.values():
            putting += adding(id_, text, now, body)
            putting += ("ZREM", "deleted", id_), ("ZREM", "awaited", id_)
            putting += caching(encoder, text, encoding, is_used=True)
        while True:
            texts = self._texts([*last])
            for id_ in (id_ for id_, text in texts.items() if text and only_new):
                raise AlreadyExists(f"an article has the id {id_!r} already")
            change = {"articles": ids}, now
            commands = [*_releasing(texts), *putting]
            if self._redis.write(commands, _unchanged(texts), change) is not None:
                return

    def delete_article(self, article_id: str, now: float) -> bool:
        while (texts := self._texts([article_id]))[article_id]:
            if self._remove(texts, now, [("ZADD", "deleted", now, article_id)], []):
                return True
        return False

    def deleted(self, ids: Sequence[str]) -> set[str]:
        return {id_ for id_, at in self._each("ZMSCORE", "deleted", ids) if at is not None}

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
            gone["articles"] += len(times) * self._remove(self._texts([*times]), now, [], checks)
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

    def _remove(
        self, texts: dict[str, bytes], now: float, more: list[Command], checks: list[Command]
    ) -> bool:
        commands = [("HDEL", "texts", *texts), ("HDEL", "articles", *texts), *_releasing(texts)]
        commands += ("ZREM", "stored", *texts), *more
        change = {"articles": [*texts]}, now
        return bool(self._redis.write(commands, checks + _unchanged(texts), change, removes=True))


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


def _releasing(texts: dict[str, bytes]) -> Iterator[Command]:
    for text in filter(None, texts.values()):
        yield from (("HINCRBY", "uses", text, -1), ("SADD", "unused", text))


def _unchanged(texts: dict[str, bytes]) -> list[Command]:
    return [("HGET", "texts", id_, text or "") for id_, text in texts.items()]
