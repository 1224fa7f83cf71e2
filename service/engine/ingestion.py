"""Encode each text once: the store remembers what any instance has encoded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter

import numpy as np
import orjson

from gateformer.wire.article import Article, text_hash
from gateformer.wire.schemas import ArticleBatch, ArticlesStored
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

    def upload(
        self, articles: Sequence[Article], clock: Callable[[], float], only_new: bool
    ) -> int:
        """Store the articles with their encodings. Returns how many texts had to be encoded."""
        uploads, encoded = self._uploads(articles)
        self._store.put_articles(uploads, self.encoder, clock(), only_new=only_new)
        return encoded

    def upload_polled(
        self, batch: ArticleBatch, clock: Callable[[], float], only_new: bool
    ) -> ArticlesStored:
        """For a source that sends its articles again and again, and knows nothing of the store."""
        articles, guarded = batch.articles, [article.id for article in batch.articles]
        deleted = self._store.deleted(guarded)
        uploads, encoded = self._uploads([a for a in articles if a.id not in deleted])
        deleted |= self._store.deleted(guarded)  # an editor may have come during the encoding
        if kept := [upload for upload in uploads if upload.id not in deleted]:
            self._store.put_articles(kept, self.encoder, clock(), only_new=only_new)
        return ArticlesStored(stored=len(kept), encoded=encoded, deleted=len(deleted))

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
        lacking = {s.id: Article.model_validate_json(s.body) for s in stored if s.encoding is None}
        if not lacking:
            return stored
        rows, texts = self._bundled_rows(), {a.text_hash for a in lacking.values()}
        found = {t: rows[self._bundled[t]].tobytes() for t in texts if t in self._bundled}
        found |= self._encode(a for a in lacking.values() if a.text_hash not in found)
        self._store.put_encodings(self.encoder, found)
        return [
            s if s.encoding else s._replace(encoding=found[lacking[s.id].text_hash]) for s in stored
        ]

    def _uploads(self, articles: Sequence[Article]) -> tuple[list[Upload], int]:
        texts = [article.text_hash for article in articles]
        known = self._store.encodings(self.encoder, texts)
        new = self._encode(a for a, text in zip(articles, texts, strict=True) if text not in known)
        known |= new
        self._metrics.vector_hits.inc(len(articles) - len(new))
        return [
            Upload(article.id, article.to_json(), text, known[text])
            for article, text in zip(articles, texts, strict=True)
        ], len(new)

    def _tables(self, articles: Sequence[tuple[str, StoredArticle]]) -> Iterator[TableRows]:
        yield "articles", [(a.id, text, a.stored_at, a.body) for text, a in articles]
        yield "encodings", [(self.encoder, text, a.encoding) for text, a in articles]

    def _encode(self, articles: Iterable[Article]) -> dict[str, bytes]:
        by_text, tokenizer = {a.text_hash: a for a in articles}, self._bundle.tokenizer
        fields = list(map(tokenizer.fields, by_text.values()))
        gate_input = tokenizer.gate_input(list(by_text.values()))
        records = encodings(self._bundle.config, self._runtime.encode_articles(fields), gate_input)
        self._metrics.vector_misses.inc(len(by_text))
        return {text: record.tobytes() for text, record in zip(by_text, records, strict=True)}

    def _bundled_rows(self) -> np.ndarray:
        return self._bundle.array(ENCODINGS)[:, None].view(np.uint8)

    @cached_property
    def _bundled(self) -> dict[str, int]:
        bodies = self._bundle.article_bodies()
        return {text_hash(orjson.loads(body)): row for row, body in enumerate(bodies)}
