"""Every write of an article. It is what its source last sent, under the fields that editors hold.

The store keeps that sum as the article, and beside it a document of the `Edits`, which outlives the
article. So nothing that only reads articles needs to know of editors.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain

import orjson
import xxhash

from gateformer.files.addresses import story_names
from gateformer.wire.article import BLANK, Article, ArticlePatch, Edits, HeldField, moment
from gateformer.wire.editors import Change
from gateformer.wire.schemas import ArticlesStored
from service.catalogue.catalogue import headline_key
from service.catalogue.listing import whole
from service.editing import journal
from service.editing.attempt import Attempt
from service.editing.journal import Fields
from service.engine.ingestion import Encodings
from service.stores.base import EDITS, REVISED, Document, Record, Store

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
        return None if self.source is None or self.held_deleted else whole(self.source | self.held)

    @property
    def edits(self) -> Edits:
        source = self.source or {}
        fields = {
            name: HeldField(value=v, source=source.get(name)) for name, v in self.held.items()
        }
        return Edits(fields=fields, deleted=self.held_deleted)

    @property
    def state(self) -> Fields:
        """All that an editor sees: each field's value, and whether it is held."""
        fields = self.article or self.held | {"deletion": self.held_deleted}
        return {name: (value, name in self.held) for name, value in fields.items()}


Step = Callable[[Entry], Entry | None]
"""Gives None to write nothing. It is called again if a rival wrote meanwhile."""


class ArticleWriter:
    def __init__(
        self, store: Store, encodings: Encodings, clock: Callable[[], float], attempt: Attempt
    ) -> None:
        self._store, self._encodings, self._clock, self._attempt = store, encodings, clock, attempt

    def put(self, articles: Sequence[Article], keep_deleted: bool = False) -> ArticlesStored:
        marks = {article.id: _marks(article) for article in articles if keep_deleted}
        records = self._store.records([*chain.from_iterable(marks.values())]) if marks else {}

        def sent(article: Article, entry: Entry) -> Entry | None:
            is_twin = not entry.source and any(
                records[mark].deleted_at is not None for mark in marks.get(article.id, ())
            )
            if keep_deleted and (entry.was_deleted or is_twin) and not entry.held_deleted:
                return None
            return replace(entry, source=article.model_dump(mode="json"))

        steps = {article.id: partial(sent, article) for article in articles}
        written, encoded = self._write(steps, noted=self._attempt.editor is not None)
        stored = sum(entry.article is not None for entry in written.values())
        return ArticlesStored(stored=stored, encoded=encoded, deleted=len(articles) - stored)

    def patch(self, article_id: str, patch: ArticlePatch) -> Fields | None:
        """The article as it then stands. None if there is none."""
        named = patch.model_dump(mode="json", include=patch.model_fields_set - {"id"})

        def edited(entry: Entry) -> Entry | None:
            return replace(entry, held=entry.held | named) if entry.article else None

        written, _ = self._write({article_id: edited})
        return written[article_id].article if written else None

    def delete(self, article_id: str, hold: bool = False) -> bool:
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

    def undo(self, article_id: str, change: Change) -> None:
        """A field that is no longer held gets its source's latest value, and not the old one."""
        before = _entry_of(change.before, change.held_before or Edits())
        after = _entry_of(change.after, change.held_after or Edits())

        def undone(entry: Entry) -> Entry:
            journal.check_existence(change, entry.article is not None)
            state = journal.put_back(before.state, after.state, entry.state)
            held = {name: value for name, (value, is_held) in state.items() if is_held}
            sent = {name: state[name][0] for name in state.keys() - held.keys() - entry.held.keys()}
            source = before.source and (entry.source or before.source) | sent
            return Entry(source, held, before.held_deleted)

        self._write({article_id: undone})

    def _write(self, steps: Mapping[str, Step], noted: bool = True) -> tuple[dict[str, Entry], int]:
        """All or none. Returns what was written, and how many texts had to be encoded."""
        encoded: dict[str, bytes] = {}
        while True:
            records, now = self._store.records([*steps]), self._clock()
            written, bodies, deleting, documents, changes = {}, [], list[str](), [], []
            for id_, record in records.items():
                what, before = f"articles/{id_}", _entry(record)
                self._attempt.check(what, before.article)
                if not (after := steps[id_](before)):
                    continue
                written[id_] = after
                if article := after.article:
                    bodies.append(_body(article, orjson.loads(record.body or b"{}"), now))
                elif record.body:
                    deleting += id_, *_marks(Article.model_validate(before.source))
                if (document := _document(after, now)) or record.edits:
                    documents.append(Document(EDITS, id_, document))
                if noted and after.state != before.state:
                    changes.append(_change(what, before, after))
            uploads, encoder = self._encodings.uploads(bodies, encoded), self._encodings.encoder
            documents += journal.noting(self._store, changes, self._attempt.editor, now)
            if not written or self._store.write_articles(
                uploads, encoder, now, deleting=deleting, documents=documents, over=records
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
    article = whole(orjson.loads(record.body)) if record.body else None
    edits = Edits.model_validate_json(record.edits or b"{}")
    return _entry_of(article, edits, record.deleted_at is not None)


def _entry_of(article: Fields | None, edits: Edits, was_deleted: bool = False) -> Entry:
    source = article and article | {name: held.source for name, held in edits.fields.items()}
    held = {name: held.value for name, held in edits.fields.items()}
    return Entry(source, held, edits.deleted, was_deleted)


def _change(what: str, before: Entry, after: Entry) -> Fields:
    held = {"held_before": before.edits, "held_after": after.edits}
    return {"what": what, "before": before.article, "after": after.article, **held}


def _document(entry: Entry, now: float) -> bytes:
    """Empty if nothing is held."""
    if not (entry.held or entry.held_deleted):
        return b""
    return entry.edits.model_copy(update={"at": moment(now)}).model_dump_json().encode()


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
