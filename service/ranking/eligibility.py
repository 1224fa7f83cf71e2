"""Which articles a request may be shown. Every path asks here, before it takes its top k."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from model_store.feed.counts import HOUR, Array
from service.catalogue.catalogue import Catalogue
from service.ranking.query import Query, Selection
from service.runtimes.index import Mask, Rows


@dataclass(slots=True)
class Rules:
    catalogue: Catalogue
    query: Query
    read: Rows
    dismissed: Rows
    clock: float
    narrowing: Selection | None = None
    """A browser's. It is never merged with the query, so it can only take articles away."""

    def over_all(self) -> Mask:
        allowed = self.catalogue.live(self.clock).copy()
        for _, broken in self._objections(slice(len(allowed))):
            if broken.dtype == bool:
                allowed &= ~broken
            else:
                allowed[broken] = False
        return allowed

    def over(self, candidates: Rows) -> tuple[Mask, dict[int, str]]:
        """Also the first rule that each of the others breaks."""
        catalogue, dropped = self.catalogue, dict[int, str]()
        allowed, objections = np.zeros(catalogue.size, bool), [*self._objections(candidates)]
        allowed[candidates] = True
        if not catalogue.live(self.clock)[candidates].all():
            objections[:0] = catalogue.not_live(candidates, self.clock).items()
        for rule, broken in objections:
            before = allowed[candidates]
            allowed[candidates[broken] if broken.dtype == bool else broken] = False
            fallen = candidates[before & ~allowed[candidates]]
            dropped = dict.fromkeys(fallen.tolist(), rule) | dropped
        return allowed, dropped

    def _objections(self, rows: Rows | slice) -> Iterator[tuple[str, Array]]:
        """Each rule in force, and what breaks it: a mask over `rows`, or a list of any rows."""
        catalogue, query = self.catalogue, self.query
        if query.max_age_hours:
            yield "too_old", catalogue.published[rows] < self.clock - query.max_age_hours * HOUR
        if query.current is not None:
            yield "current", catalogue.known([query.current])
        for selection in filter(None, (query, self.narrowing)):
            yield from self._unselected(selection, rows)
        if query.all_tags:
            tagged = catalogue.labelled("tags", query.all_tags)
            held = np.bincount(np.concatenate(tagged), minlength=catalogue.size)
            yield "all_tags", held[rows] < len(tagged)
        if query.mute:
            yield "muted", catalogue.titled(query.mute)
        # Last, so that no other reason depends on what is stored of the reader.
        if query.applies(query.exclude_read):
            yield "read", self.read
        if len(self.dismissed):
            yield "dismissed", self.dismissed

    def _unselected(self, selection: Selection, rows: Rows | slice) -> Iterator[tuple[str, Array]]:
        catalogue = self.catalogue
        if selection.exclude:
            yield "excluded", catalogue.known(selection.exclude)
        if selection.categories:
            yield "category", ~self._in_any(selection.categories, rows)
        if selection.exclude_categories:
            yield "excluded_category", self._in_any(selection.exclude_categories, rows)
        if selection.tags:
            untagged = np.ones(catalogue.size, bool)
            untagged[np.concatenate(catalogue.labelled("tags", selection.tags))] = False
            yield "tags", untagged[rows]
        if selection.exclude_tags:
            yield "excluded_tag", np.concatenate(catalogue.labelled("tags", selection.exclude_tags))

    def _in_any(self, categories: list[str], rows: Rows | slice) -> Mask:
        return self.catalogue.named_sections(categories).take(self.catalogue.sections[rows])
