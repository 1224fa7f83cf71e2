"""Every write of an article. It is what its source last sent, under the fields that editors hold.

The store keeps that sum as the article, and beside it a document of the `Edits`, which outlives the
article. So nothing that only reads articles needs to know of editors.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import orjson
import xxhash

from gateformer.files.addresses import story_names
from gateformer.wire.article import BLANK, Article, ArticlePatch, Edits, HeldField, moment
from gateformer.wire.schemas import ArticlesStored
from service.catalogue.catalogue import headline_key
from service.engine.ingestion import Encodings
from service.stores.base import EDITS, REVISED, AlreadyExists, Document, Record, Store

Fields = dict[str, Any]
ROUNDED = 60
"""Seconds. A source may give `updated_at` only to the minute."""


@dataclass(frozen=True)
class Entry:
    """All that is known under one id."""

    source: Fields | None
    """What was last sent. None if that has been deleted, or nothing was."""
    held: Fields = field(default_factory=dict)
    held_deleted: bool = False
    was_deleted: bool = False

    @property
    def article(self) -> Fields | None:
        return None if self.source is None or self.held_deleted else self.source | self.held


Change = Callable[[Entry], Entry | None]
"""Gives None to write nothing. It is called again if a rival wrote meanwhile."""


class ArticleWriter:
    def __init__(self, store: Store, encodings: Encodings, clock: Callable[[], float]) -> None:
        self._store, self._encodings, self._clock = store, encodings, clock

    def put(
        self, articles: Sequence[Article], only_new: bool, keep_deleted: bool
    ) -> ArticlesStored:
        marks = {article.id: _marks(article) for article in articles if keep_deleted}
        records = self._store.records([*chain.from_iterable(marks.values())]) if marks else {}

        def sent(article: Article, entry: Entry) -> Entry | None:
            if only_new and entry.article:
                raise AlreadyExists(f"an article has the id {article.id!r} already")
            is_twin = not entry.source and any(
                records[mark].deleted_at is not None for mark in marks.get(article.id, ())
            )
            if keep_deleted and (entry.was_deleted or is_twin) and not entry.held_deleted:
                return None
            return replace(entry, source=article.model_dump(mode="json"))

        written, encoded = self._write({a.id: partial(sent, a) for a in articles})
        stored = sum(entry.article is not None for entry in written.values())
        return ArticlesStored(stored=stored, encoded=encoded, deleted=len(articles) - stored)

    def patch(self, article_id: str, patch: ArticlePatch) -> Fields | None:
        """The article as it then stands. None if there is none."""
        named = patch.model_dump(mode="json", include=patch.model_fields_set - {"id"})

        def edited(entry: Entry) -> Entry | None:
            return replace(entry, held=entry.held | named) if entry.article else None

        written, _ = self._write({article_id: edited})
        return written[article_id].article if written else None

    def delete(self, article_id: str, hold: bool) -> bool:
        """To `hold` a deletion needs no article, since a source may be about to send it again."""

        def deleted(entry: Entry) -> Entry | None:
            if hold:
                return Entry(None, held_deleted=True)
            return replace(entry, source=None) if entry.article else None

        return bool(self._write({article_id: deleted})[0])

    def give_back(self, article_id: str, names: Collection[str]) -> None:
        """With no `names`, all that is held, and a deletion too."""

        def given(entry: Entry) -> Entry | None:
            held = {name: v for name, v in entry.held.items() if names and name not in names}
            after = replace(entry, held=held, held_deleted=entry.held_deleted and bool(names))
            return None if after == entry else after

        self._write({article_id: given})

    def _write(self, changes: Mapping[str, Change]) -> tuple[dict[str, Entry], int]:
        """All or none. Returns what was written, and how many texts had to be encoded."""
        encoded: dict[str, bytes] = {}
        while True:
            records, now = self._store.records([*changes]), self._clock()
            entries = {id_: changes[id_](_entry(record)) for id_, record in records.items()}
            written = {id_: entry for id_, entry in entries.items() if entry}
            bodies, deleting, documents = [], list[str](), []
            for id_, entry in written.items():
                if article := entry.article:
                    bodies.append(_body(article, orjson.loads(records[id_].body or b"{}"), now))
                elif records[id_].body:
                    source = _entry(records[id_]).source
                    deleting += id_, *_marks(Article.model_validate(source))
                if (document := _document(entry, now)) or records[id_].edits:
                    documents.append(Document(EDITS, id_, document))
            uploads = self._encodings.uploads(bodies, encoded)
            if not written or self._store.write_articles(
                uploads,
                self._encodings.encoder,
                now,
                deleting=deleting,
                documents=documents,
                over=records,
            ):
                return written, len(encoded)


def edits_of(store: Store, article_id: str) -> Edits:
    return Edits.model_validate_json(store.documents(EDITS, [article_id]).get(article_id, b"{}"))


def expire_edits(store: Store, before: float, now: float) -> None:
    """Those whose article nobody has sent or changed since then."""
    for id_, body in store.documents(EDITS).items():
        if (at := Edits.model_validate_json(body).at) and at.timestamp() < before:
            over = store.records([id_])
            if over[id_].edits == body:
                store.write_articles([], "", now, documents=[Document(EDITS, id_, b"")], over=over)


def _marks(article: Article) -> list[str]:
    """They count as deleted with it, so that a feed cannot bring it back under another id."""
    return [f"story:{xxhash.xxh3_128_hexdigest(name.encode())}" for name in story_names(article)]


def _entry(record: Record) -> Entry:
    edits, source = Edits.model_validate_json(record.edits or b"{}"), None
    if record.body:
        source = BLANK | orjson.loads(record.body) | {n: f.source for n, f in edits.fields.items()}
        source.pop(REVISED, None)
    held = {name: held.value for name, held in edits.fields.items()}
    return Entry(source, held, edits.deleted, record.deleted_at is not None)


def _document(entry: Entry, now: float) -> bytes:
    """Empty if nothing is held."""
    if not (entry.held or entry.held_deleted):
        return b""
    source = entry.source or {}
    fields = {name: HeldField(value=v, source=source.get(name)) for name, v in entry.held.items()}
    edits = Edits(fields=fields, deleted=entry.held_deleted, at=moment(now))
    return edits.model_dump_json().encode()


def _body(article: Fields, before: Fields, now: float) -> Fields:
    """It is *revised* by a write that brings both another headline and a later `updated_at`."""
    body = {name: v for name, v in article.items() if name not in BLANK or v != BLANK[name]}
    if REVISED in before:
        body[REVISED] = before[REVISED]
    updated = _seconds(body, "updated_at")
    is_later = before and updated > _seconds(before, "updated_at")
    if is_later and headline_key(body["title"]) != headline_key(before["title"]):
        body[REVISED] = min(updated + ROUNDED, now)
    return body


def _seconds(fields: Fields, name: str) -> float:
    return datetime.fromisoformat(fields[name]).timestamp() if name in fields else 0
