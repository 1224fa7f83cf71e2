"""Articles, their encodings and documents in Redis. An encoding goes with its last article."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, starmap

from service.stores.base import EDITS, Document, Record, Store, StoredArticle, Upload, logged_names
from service.stores.redis.connection import Connection, Step

DOCUMENTS_PER_TRIP = 50


class RedisArticles(Store):
    _redis: Connection

    def records(self, ids: Sequence[str]) -> dict[str, Record]:
        columns = ("HMGET", "articles"), ("HMGET", f"documents:{EDITS}"), ("ZMSCORE", "deleted")
        found = self._redis.rows(ids, *columns)
        return {id_: Record(body or b"", edits or b"", at) for id_, body, edits, at in found}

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
        """A full Redis still takes a write that deletes, or begins by removing a document."""
        removes = bool(deleting) or any(not first.body for first in documents[:1])
        last = {upload.id: upload for upload in uploads}
        steps = [*self._removing([*last, *deleting]), *chain(*starmap(filing, documents))]
        for id_, body, text, encoding in last.values():
            steps += *adding(id_, text, now, body), *caching(encoder, text, encoding)
            steps += ("ZREM", "deleted", id_), ("ZREM", "awaited", id_)
        steps += (("ZADD", "deleted", now, id_) for id_ in deleting)
        for id_, record in over.items():
            steps.append(("IF", "HGET", "articles", id_, record.body))
            steps.append(("IF", "HGET", f"documents:{EDITS}", id_, record.edits))
            steps.append(("IF", "ZSCORE", "deleted", id_, record.deleted_at or ""))
        change = logged_names(documents, [*last, *deleting]), now
        return self._redis.write(steps, change, removes=removes and not uploads)

    def articles(self, ids: Sequence[str], encoder: str) -> list[StoredArticle]:
        """An article that changes meanwhile may lack its encoding, and never has another's."""
        rows = article_rows(self._redis, ids)
        encodings = self.encodings(encoder, [text for _, text, _, _ in rows])
        return [StoredArticle(id_, body, at, encodings.get(text)) for id_, text, at, body in rows]

    def article_count(self) -> int:
        return int(self._redis.read(("HLEN", "articles"))[0])

    def scan_articles(self, encoder: str) -> Iterator[list[StoredArticle]]:
        return (self.articles([*ids], encoder) for ids in self._redis.scan("ZSCAN", "stored"))

    def encodings(self, encoder: str, text_hashes: Sequence[str]) -> dict[str, bytes]:
        return self._held(f"encodings:{encoder}", text_hashes)

    def put_encodings(self, encoder: str, encodings: Mapping[str, bytes]) -> None:
        self._redis.write(step for item in encodings.items() for step in caching(encoder, *item))

    def adopt_encoder(self, encoder: str) -> None:
        previous = self._held("meta", ["encoder"]).get("encoder", b"").decode()
        if previous != encoder:
            steps: list[Step] = [("IF", "HGET", "meta", "encoder", previous)]
            others = {*self._redis.members("encoders")} - {previous, encoder}
            for other in others if previous else ():
                steps += ("UNLINK", f"encodings:{other}"), ("SREM", "encoders", other)
            self._redis.write([*steps, ("HSET", "meta", "encoder", encoder)], removes=True)

    def documents(self, kind: str, names: Sequence[str] | None = None) -> dict[str, bytes]:
        if names is not None:
            return self._held(f"documents:{kind}", names)
        found = self._redis.scan("HSCAN", f"documents:{kind}", DOCUMENTS_PER_TRIP)
        return {name: body for some in found for name, body in some.items()}

    def _prune_articles(self, before: float, now: float) -> int:
        gone = 0
        for ids, steps in self._redis.removals("stored", before):
            steps += self._removing(ids)
            gone += len(ids) * self._redis.write(steps, ({"articles": ids}, now), removes=True)
        for texts, steps in self._redis.removals("uses", 1):
            steps += (("HDEL", f"encodings:{e}", *texts) for e in self._redis.members("encoders"))
            self._redis.write(steps, removes=True)
        return gone

    def _removing(self, ids: Sequence[str]) -> Iterator[Step]:
        for id_, text in self._redis.rows([*{*ids}], ("HMGET", "texts")):
            yield "IF", "HGET", "texts", id_, text or ""
            if text:
                yield from (("HDEL", "texts", id_), ("HDEL", "articles", id_))
                yield from (("ZREM", "stored", id_), ("ZINCRBY", "uses", -1, text))

    def _held(self, key: str, names: Sequence[str]) -> dict[str, bytes]:
        return {name: value for name, value in self._redis.rows(names, ("HMGET", key)) if value}


def article_rows(connection: Connection, ids: Sequence[str]) -> list[tuple[str, str, float, bytes]]:
    found = connection.rows(ids, ("HMGET", "texts"), ("ZMSCORE", "stored"), ("HMGET", "articles"))
    return [(id_, text.decode(), float(at), body) for id_, text, at, body in found if text]


def adding(id_: str, text: str, stored_at: float, body: bytes) -> Iterator[Step]:
    yield from (("HSET", "texts", id_, text), ("HSET", "articles", id_, body))
    yield from (("ZADD", "stored", stored_at, id_), ("ZINCRBY", "uses", 1, text))


def caching(encoder: str, text: str, encoding: bytes | memoryview) -> Iterator[Step]:
    yield "SADD", "encoders", encoder
    yield "HSETNX", f"encodings:{encoder}", text, bytes(encoding)
    yield "ZINCRBY", "uses", 0, text  # so that it is pruned if no article has the text


def filing(kind: str, name: str, body: bytes, over: bytes | None = None) -> Iterator[Step]:
    key = f"documents:{kind}"
    if over is not None:
        yield "IF", "HGET", key, name, over
    yield "SADD", "kinds", kind
    yield ("HSET", key, name, body) if body else ("HDEL", key, name)
