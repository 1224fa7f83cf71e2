"""Encode each text once: the store remembers what any instance has encoded."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from gateformer.wire.article import Article, text_hash
from model_store.bundle import ENCODINGS
from model_store.tokens import encodings
from service.catalogue.catalogue import Catalogue
from service.runtimes.base import Runtime
from service.stores.base import Store, StoredArticle, TableRows, Upload, chunks
from service.telemetry.metrics import Metrics


class Encodings:
    def __init__(self, runtime: Runtime, store: Store, metrics: Metrics) -> None:
        self.encoder = runtime.bundle.manifest.article_encoder
        self._runtime, self._bundle = runtime, runtime.bundle
        self._store, self._metrics = store, metrics

    def uploads(self, bodies: Sequence[dict[str, Any]], encoded: dict[str, bytes]) -> list[Upload]:
        """Each with its encoding. Those that the store lacks are kept in `encoded`, by text."""
        texts = list(map(text_hash, bodies))
        known = self._store.encodings(self.encoder, texts) | encoded
        new = self._encode({t: b for t, b in zip(texts, bodies, strict=True) if t not in known})
        encoded |= new
        known |= new
        self._metrics.vector_hits.inc(len(bodies) - len(new))
        return [
            Upload(body["id"], orjson.dumps(body), text, known[text])
            for body, text in zip(bodies, texts, strict=True)
        ]

    def seed(self, now: float) -> None:
        """Give a store that was never written to the bundle's articles."""
        bodies, rows = self._bundle.article_bodies(), self._bundled_rows()
        articles = [
            (text_hash(fields), StoredArticle(fields["id"], body, now, row.data))
            for body, fields, row in zip(bodies, map(orjson.loads, bodies), rows, strict=True)
        ]
        # By hash, so that SQLite's index on them is written, and later read, in order.
        articles.sort(key=itemgetter(0))
        if articles:
            self._store.fill(rows for batch in chunks(articles) for rows in self._tables(batch))

    def refill(self, catalogue: Catalogue, documents: list[tuple[str, str, bytes]]) -> bool:
        """Give a store that has lost its data what memory holds. False if another worker did."""

        def contents() -> Iterator[TableRows]:
            yield "head", [(None, self.encoder)]
            yield "documents", documents
            for batch in map(catalogue.stored, chunks([*catalogue.row_of.values()])):
                yield from self._tables([(text_hash(orjson.loads(a.body)), a) for a in batch])

        return self._store.fill(contents())

    def completed(self, stored: list[StoredArticle]) -> list[StoredArticle]:
        """Fill in what was stored under another article encoder."""
        lacking = {s.id: orjson.loads(s.body) for s in stored if s.encoding is None}
        if not lacking:
            return stored
        rows, texts = self._bundled_rows(), {id_: text_hash(body) for id_, body in lacking.items()}
        found = {t: rows[self._bundled[t]].tobytes() for t in texts.values() if t in self._bundled}
        found |= self._encode({t: lacking[id_] for id_, t in texts.items() if t not in found})
        self._store.put_encodings(self.encoder, found)
        return [s if s.encoding else s._replace(encoding=found[texts[s.id]]) for s in stored]

    def _tables(self, articles: Sequence[tuple[str, StoredArticle]]) -> Iterator[TableRows]:
        yield "articles", [(a.id, text, a.stored_at, a.body) for text, a in articles]
        yield "encodings", [(self.encoder, text, a.encoding) for text, a in articles]

    def _encode(self, by_text: dict[str, dict[str, Any]]) -> dict[str, bytes]:
        if not by_text:
            return {}
        articles = [Article.model_construct(**body) for body in by_text.values()]
        tokenizer = self._bundle.tokenizer
        fields, gate_input = list(map(tokenizer.fields, articles)), tokenizer.gate_input(articles)
        records = encodings(self._bundle.config, self._runtime.encode_articles(fields), gate_input)
        self._metrics.vector_misses.inc(len(by_text))
        return {text: record.tobytes() for text, record in zip(by_text, records, strict=True)}

    def _bundled_rows(self) -> np.ndarray:
        return self._bundle.array(ENCODINGS)[:, None].view(np.uint8)

    @cached_property
    def _bundled(self) -> dict[str, int]:
        bodies = self._bundle.article_bodies()
        return {text_hash(orjson.loads(body)): row for row, body in enumerate(bodies)}
