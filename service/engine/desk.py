"""Every write of a rail or of the site's pins, and the undoing of any change."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from gateformer.errors import describe
from gateformer.wire.editors import Change
from gateformer.wire.rails import Rail, RailBody
from gateformer.wire.schemas import Pins
from service.editing import journal
from service.editing.attempt import Attempt, Conflict
from service.editing.journal import Fields
from service.engine.ingestion import Encodings
from service.engine.writer import ArticleWriter
from service.rails.definition import MOST_RAILS, Definition
from service.rails.serving import Unknown
from service.stores.base import JOBS, PINS, RAILS, Document, Store

Thing = TypeVar("Thing", Pins, Rail | None)
Body = TypeVar("Body", Pins, Definition)
FIRST_RAILS, FIRST_RAILS_MADE = {"home": 5, "after-article": 4}, "first rails"


class Desk:
    """For one attempt. `rails` are the names that the worker knows."""

    def __init__(
        self,
        store: Store,
        encodings: Encodings,
        rails: Collection[str],
        clock: Callable[[], float],
        attempt: Attempt,
    ) -> None:
        self._store, self._rails, self._clock, self._attempt = store, rails, clock, attempt
        self.articles = ArticleWriter(store, encodings, clock, attempt)

    def save_rail(
        self, name: str, change: Callable[[Rail | None], Definition | None]
    ) -> Rail | None:
        """None stands for no rail. A `change` is called again if a rival wrote meanwhile."""

        def changed(before: Rail | None) -> Rail | None:
            definition = change(before)
            if definition and not before and len(self._rails) >= MOST_RAILS:
                raise Conflict(f"a site has at most {MOST_RAILS} rails; delete one first")
            return definition.as_rail(name, before, self._clock()) if definition else None

        return self._save(RAILS, name, _rail, changed)

    def change_rail(self, name: str, change: Callable[[Rail], Definition | None]) -> Rail | None:
        def changed(rail: Rail | None) -> Definition | None:
            if rail is None:
                raise Unknown("rail", name, sorted({*self._rails} - {name}))
            return change(rail)

        return self.save_rail(name, changed)

    def save_pins(self, change: Callable[[Pins], Pins]) -> Pins:
        return self._save(PINS, "", Pins.load, change)

    def undo(self, change: Change) -> None:
        kind, _, name = change.what.partition("/")
        if kind == RAILS:
            self.save_rail(name, partial(_undone, Definition, change))
        elif kind == PINS:
            self.save_pins(lambda pins: _undone(Pins, change, pins) or pins)
        else:
            self.articles.undo(name, change)

    def add_first_rails(self) -> None:
        """Once for a store, so that one which an editor has changed or deleted stays so."""
        if not self._store.documents(JOBS, [FIRST_RAILS_MADE]):
            now = self._clock()
            for name, k in FIRST_RAILS.items():
                rail = Definition(public=True, query={"k": k}).as_rail(name, None, now)
                self._store.put_document(RAILS, name, _body(rail), now, over=b"")
            self._store.put_document(JOBS, FIRST_RAILS_MADE, b"{}", now)

    def _save(
        self, kind: str, name: str, load: Callable[[bytes], Thing], change: Callable[[Thing], Thing]
    ) -> Thing:
        """A write that changes nothing is still made, as it may repeat one that no replica has."""
        what = f"{kind}/{name}" if name else kind
        while True:
            held, now = self._store.documents(kind, [name]).get(name, b""), self._clock()
            self._attempt.check(what, before := load(held))
            after = change(before)
            changes = [{"what": what, "before": _own(before), "after": _own(after)}]
            if _own(after) == _own(before):
                after, changes = before, []
            documents = [Document(kind, name, _body(after), over=held)]
            documents += journal.noting(self._store, changes, self._attempt.editor, now)
            if self._store.put_documents(documents, now):
                return after


def _rail(body: bytes) -> Rail | None:
    return Rail.model_validate_json(body) if body else None


def _body(thing: BaseModel | None) -> bytes:
    return thing.model_dump_json().encode() if thing else b""


def _own(thing: BaseModel | None) -> Fields | None:
    """Without what the service adds to a rail."""
    return thing.model_dump(mode="json", include=set(RailBody.model_fields)) if thing else None


def _undone(body: type[Body], change: Change, now: BaseModel | None) -> Body | None:
    """Pins go by their article, so that one can be taken back and a later one stay."""
    journal.check_existence(change, now is not None)
    versions = [
        fields | {"pins": {pin["article_id"]: pin for pin in fields["pins"]}} if fields else {}
        for fields in (change.before, change.after, _own(now))
    ]
    fields: Fields = journal.put_back(*versions)
    if change.before is None:
        return None
    try:
        return body.model_validate(fields | {"pins": [*fields["pins"].values()]})
    except ValidationError as error:
        raise Conflict(f"this cannot be undone, after later changes: {describe(error)}") from None
