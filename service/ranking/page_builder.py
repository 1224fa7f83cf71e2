"""From a reader's scores to one page: eligibility, retrieval, pins and paging."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gateformer.wire.schemas import Pin
from service.catalogue.cursor import read_cursor, write_cursor
from service.ranking.eligibility import objections
from service.ranking.page import Page
from service.ranking.query import Query
from service.ranking.scoring import Scorer
from service.ranking.sources import Recall
from service.runtimes.index import Mask, Rows

SPARE = 10
"""Articles retrieved beyond the page, so that a few refusals need no second search."""


@dataclass(frozen=True)
class Ranking:
    rows: Rows
    pinned: set[int]
    dropped: dict[int, str]
    """Explicit candidates that a rule left out, with its name."""
    next_cursor: str | None
    personal: bool


@dataclass(frozen=True)
class PageBuilder:
    scorer: Scorer
    query: Query
    read: Rows
    pins: Sequence[Pin]
    similarity: float

    def page(self, source: Rows | Recall, alike: Sequence[int] = ()) -> Ranking:
        """Rank explicit candidates, or all that `source` can find. `alike` counts as seen."""
        catalogue, query = self.scorer.catalogue, self.query
        allowed, dropped = self._eligible(None if callable(source) else source)
        served = read_cursor(query.cursor)
        seen = np.array(alike, np.intp)
        if len(served):
            earlier = np.isin(catalogue.keys[: catalogue.size], served)
            seen = np.append(seen, np.flatnonzero(earlier & catalogue.present[: catalogue.size]))
        allowed[seen] = False
        left = int(np.count_nonzero(allowed))

        similarity = self.similarity if query.applies(query.collapse_duplicates) else None
        page = Page(catalogue, query.k, query.max_per_category, similarity, seen)
        places = self._pinned(allowed, len(served))
        allowed[list(places)] = False
        due = [row for row, place in places.items() if place < query.k][: query.k]
        for row in due:
            page.take(row)
        if callable(source):
            self._retrieve(page, source, allowed)
        else:
            page.fill(self.scorer.ranked(source[allowed[source]]))
            dropped |= page.refused

        # A list that ends above a pin's position ends with that pin.
        rows = page.rows[len(due) :]
        for row in list(places)[: len(due) + page.room]:
            rows.insert(places[row], row)
        ranked = np.array(rows, np.intp)
        more = left > len(rows) + list(page.refused.values()).count("duplicate")
        more = more and (len(rows) == query.k or bool(page.full_sections))
        cursor = write_cursor(np.append(served, catalogue.keys[ranked])) if more else None
        return Ranking(ranked, set(places), dropped, cursor, self.scorer.vector is not None)

    def _eligible(self, candidates: Rows | None) -> tuple[Mask, dict[int, str]]:
        catalogue = self.scorer.catalogue
        rows = slice(catalogue.size) if candidates is None else candidates
        allowed = np.zeros(catalogue.size, bool)
        allowed[rows] = True
        dropped: dict[int, str] = {}
        for rule, broken in objections(catalogue, self.query, self.read, self.scorer.clock, rows):
            allowed[rows] &= ~broken
            if candidates is not None:
                dropped = dict.fromkeys(candidates[broken].tolist(), rule) | dropped
        return allowed, dropped

    def _pinned(self, allowed: Mask, served: int) -> dict[int, int]:
        """The pins in force, in order: each one's row, and its index on this page or beyond."""
        places: dict[int, int] = {}
        place = -1
        for pin in self.pins if self.query.applies(self.query.pins) else ():
            row = self.scorer.catalogue.row_of.get(pin.article_id)
            over = pin.until is not None and pin.until.timestamp() <= self.scorer.clock
            if row is not None and allowed[row] and not over:
                places[row] = place = max(pin.position - 1 - served, place + 1)
        return places

    def _retrieve(self, page: Page, recall: Recall, allowed: Mask) -> None:
        """Ask for more until the page is full or nothing is left, so no rule makes it short."""
        sections = self.scorer.catalogue.sections[: len(allowed)]
        pinned, rounds = len(page.rows), 0
        while page.room:
            if page.full_sections:
                allowed &= ~np.isin(sections, list(page.full_sections))
            if not allowed.any():
                break
            rows = recall(allowed, (page.room + SPARE) * 4**rounds)
            allowed[rows] = False
            page.fill(rows)
            rounds += 1
        if rounds > 1:
            page.rows[pinned:] = self.scorer.ranked(np.array(page.rows[pinned:], np.intp)).tolist()
