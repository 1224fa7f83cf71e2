"""Turn histories into reader vectors, by either encoder, and account for the cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import xxhash
from cachetools import LRUCache

from gateformer.wire.article import Article
from model_store import flops
from model_store.tokens import SELECTABLE, Fields, Floats, GateInput
from service.ranking.query import Query
from service.recommend.history import History
from service.recommend.reader_cache import ReaderCache
from service.runtimes.base import EncodedReader, Runtime
from service.runtimes.pooled import PooledReader
from service.telemetry.metrics import Cost, Metrics

INLINE_VECTORS = 2048
INLINE_TOKENS, LONG_PAGE = 900, 100
"""What the article encoder reads for one request: about 50 headlines. A page longer than this
needs the time itself, and gets a third as many."""


@dataclass
class ReaderState:
    query: Query
    history: History
    split: bool
    """Whether each keyword's share of the vector is wanted."""
    encoded: EncodedReader | None = None
    """Stays None for a history with nothing usable."""
    gate_input: GateInput | None = None
    cost: Cost = field(default_factory=Cost)
    degraded: list[str] = field(default_factory=list)


class ReaderEncoder:
    def __init__(
        self, runtime: Runtime, metrics: Metrics, cache_size: int, shared: Path | None = None
    ) -> None:
        self._runtime, self._metrics, self._config = runtime, metrics, runtime.bundle.config
        self._pooled = PooledReader(runtime.bundle)
        self._known = ReaderCache(cache_size, self._config, shared)
        self._version = runtime.bundle.identity.encode()
        self._inline: LRUCache[bytes, Floats] = LRUCache(INLINE_VECTORS)

    def encode(self, readers: Sequence[ReaderState]) -> None:
        """Fill in each reader's vector and cost. What needs the transformer runs as one batch."""
        waiting: list[tuple[ReaderState, GateInput, bytes]] = []
        for reader in readers:
            if not len(reader.history) or not reader.query.is_personal:
                continue
            if reader.query.encoder == "pooled":
                self._pool(reader)
                continue
            rows = reader.gate_input = reader.history.gate_input(reader.query.mute)
            if SELECTABLE not in (roles := rows.roles.tobytes()):
                continue
            # Keyed by what the gate reads, so an edited article or a muted word is a miss.
            parts = self._version, rows.tokens.tobytes(), roles, rows.categories.tobytes()
            key = xxhash.xxh3_128_digest(b"".join(parts))
            reader.encoded = None if reader.split else self._known.get(key)
            if reader.encoded:
                self._metrics.reader_hits.inc()
            else:
                waiting.append((reader, rows, key))
        if not waiting:
            return
        self._metrics.reader_misses.inc(len(waiting))
        split = any(reader.split for reader, _, _ in waiting)
        results = self._runtime.read([rows for _, rows, _ in waiting], split)
        for (reader, rows, key), encoded in zip(waiting, results, strict=True):
            reader.encoded, reader.cost = encoded, self._cost(rows, encoded)
            self._known.put(key, encoded)

    def vectors(self, reader: ReaderState) -> Floats:
        """Of the articles that the model reads."""
        return reader.history.vectors(partial(self._vectors, reader))

    def _cost(self, rows: GateInput, encoded: EncodedReader) -> Cost:
        assert encoded.keywords is not None
        lengths = np.count_nonzero(rows.roles, axis=1).tolist()
        tokens, kept = sum(lengths), len(encoded.keywords.beta)
        spent = {
            "gate": flops.gate(self._config, len(rows), tokens, self._runtime.folded),
            "transformer": flops.transformer(self._config, kept),
        }
        return Cost(
            dict(encoded.seconds), spent, flops.ungated(self._config, lengths), tokens, kept
        )

    def _pool(self, reader: ReaderState) -> None:
        reader.encoded = self._pooled.read(self.vectors(reader), reader.split)
        spent = flops.pooled(self._config, len(reader.history))
        reader.cost = Cost(dict(reader.encoded.seconds), {"pooled": spent}, spent)

    def _vectors(self, reader: ReaderState, articles: list[Article]) -> Floats:
        """Of articles given inline, which no store holds."""
        tokenizer = self._runtime.bundle.tokenizer
        whole = [tokenizer.first_fields(a, self._config.document_tokens) for a in articles]
        most = INLINE_TOKENS if reader.query.k <= LONG_PAGE else INLINE_TOKENS // 3
        if (texts := _shortened(whole, most)) != whole:
            reader.degraded.append("inline_text_cut")
        keys = [orjson.dumps(text) for text in texts]
        found = {key: self._inline[key] for key in keys if key in self._inline}
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        vectors = self._runtime.encode_articles([*new.values()])
        found.update(zip(new, map(np.copy, vectors), strict=True))
        self._inline.update(found)
        self._metrics.vector_hits.inc(len(articles) - len(new))
        self._metrics.vector_misses.inc(len(new))
        return np.stack([found[key] for key in keys])


def _shortened(texts: list[Fields], tokens: int) -> list[Fields]:
    """The longest lose their ends, until all fit."""
    lengths = np.array([sum(map(len, text)) for text in texts])
    most = int(lengths.max())
    while lengths.clip(max=most).sum() > tokens:
        most -= 1
    return [
        tuple(ids[: max(most - sum(map(len, text[:n])), 0)] for n, ids in enumerate(text))
        for text in texts
    ]
