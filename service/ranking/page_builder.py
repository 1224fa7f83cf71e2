"""From a reader's scores to one page: eligibility, retrieval, pins and paging."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from gateformer.wire.schemas import Pin
from service.catalogue.cursor import read_cursor, write_cursor
from service.ranking.eligibility import Rules
from service.ranking.page import Page
from service.ranking.query import Query, Selection
from service.ranking.scoring import Scorer, Scores
from service.ranking.sources import Recall
from service.ranking.stories import Stories
from service.runtimes.index import Mask, Rows

SPARE = 10
"""Articles retrieved beyond the page, so that a few refusals need no second search."""


@dataclass(frozen=True)
class Ranking:
    scores: Scores
    first: int
    """The position of the first."""
    candidates: Scores
    """Those that the sources first named, the best first."""
    pinned: set[int]
    dropped: dict[int, str]
    """Explicit candidates that a rule left out, with its name."""
    next_cursor: str | None
    cut_short: bool
    """By more duplicates than one page can afford to pass over."""


@dataclass(frozen=True)
class PageBuilder:
    scorer: Scorer
    query: Query
    read: Stories
    dismissed: Stories
    pins: Sequence[Pin]
    """Of two that name one article or one position, the earlier wins."""
    similarity: float
    narrowing: Selection | None = None

    @property
    def rules(self) -> Rules:
        catalogue, clock = self.scorer.catalogue, self.scorer.clock
        read, dismissed = self.read.rows, self.dismissed.rows
        return Rules(catalogue, self.query, read, dismissed, clock, self.narrowing)

    def page(self, source: Rows | Recall) -> Ranking:
        """Rank explicit candidates, or all that `source` can find."""
        catalogue, query, rules = self.scorer.catalogue, self.query, self.rules
        allowed, dropped = (rules.over_all(), {}) if callable(source) else rules.over(source)
        served, seen, stories = read_cursor(query.cursor), np.zeros(0, np.intp), self.read
        if len(served):
            earlier = np.isin(catalogue.keys[: catalogue.size], served, kind="sort")
            seen = np.flatnonzero(earlier & catalogue.present[: catalogue.size])
            stories = stories.joined_by(seen)
        pins = self._pins_in_force(allowed)
        allowed[seen] = False
        left = int(np.count_nonzero(allowed))

        similarity = self.similarity if query.applies(query.collapse_duplicates) else None
        page = Page(catalogue, query.k, query.max_per_category, similarity, stories, self.dismissed)
        places = _places(pins, allowed, len(served))
        allowed[list(places)] = False
        due = [row for row, place in places.items() if place < query.k][: query.k]
        for row in due:
            page.take(row)
        above = np.append(seen, np.array(due, np.intp))
        candidates, chosen = self._filled(page, source, allowed, above)
        dropped |= {} if callable(source) else page.refused
        # A list that ends above a pin's position ends with that pin.
        scores = self._with_pins(chosen, dict([*places.items()][: len(due) + page.room]))
        rows = scores.rows
        refusals = Counter(page.refused.values())
        more = left > len(rows) + refusals["duplicate"] + refusals["dismissed"]
        cut = page.full_sections or refusals["similar"] or page.gave_up
        more = more and (len(rows) == query.k or bool(cut))
        more = more and len(rows) > 0
        cursor = write_cursor(np.append(served, catalogue.keys[rows])) if more else None
        return Ranking(
            scores, len(served) + 1, candidates, set(places), dropped, cursor, page.gave_up
        )

    def _pins_in_force(self, allowed: Mask) -> dict[int, int]:
        """Rows by position. One that has been served still holds its position against another."""
        catalogue, eligible = self.scorer.catalogue, []
        for pin in self.pins if self.query.applies(self.query.pins) else ():
            row = catalogue.row_of.get(pin.article_id)
            over = pin.until is not None and pin.until.timestamp() <= self.scorer.clock
            if row is not None and allowed[row] and not over and not self.dismissed.tell(row):
                eligible.append((pin.position, row))
        pins: dict[int, int] = {}
        for position, row in eligible:
            if row not in pins.values():
                pins.setdefault(position, row)
        return pins

    def _filled(
        self, page: Page, source: Rows | Recall, allowed: Mask, above: Rows
    ) -> tuple[Scores, Scores]:
        """From the sources to the page. Returns the first candidates, and all that it took."""
        scorer, rounds, taken = self.scorer, list[Scores](), len(page.rows)
        for rows, wanted in self._candidates(page, source, allowed):
            rounds.append(scorer.ordered(scorer.scores(rows), above))
            page.fill(best := rounds[-1].rows[:wanted])
            allowed[best] = False
        rounds = rounds or [scorer.scores(above[:0])]
        candidates, chosen = reduce(Scores.followed_by, rounds), page.rows[taken:]
        if len(rounds) == 1 and candidates.rows[: len(chosen)].tolist() == chosen:
            return rounds[0], candidates.taken(slice(len(chosen)))
        place_of = {row: place for place, row in enumerate(candidates.rows.tolist())}
        kept = candidates.taken(np.array([place_of[row] for row in chosen], np.intp))
        return rounds[0], scorer.ordered(kept, above)

    def _candidates(
        self, page: Page, source: Rows | Recall, allowed: Mask
    ) -> Iterator[tuple[Rows, int]]:
        """And how many of their best to try. More come until the page is full or nothing is left,
        so no rule makes it short."""
        if not callable(source):
            yield source[allowed[source]], len(source)
            return
        sections, growth = self.scorer.catalogue.sections[: len(allowed)], 1
        while page.room and not page.gave_up:
            if page.full_sections:
                allowed &= ~np.isin(sections, list(page.full_sections))
            if not allowed.any():
                return
            wanted, growth = (page.room + SPARE) * growth, 4 * growth
            yield source(allowed, wanted), wanted

    def _with_pins(self, scores: Scores, places: dict[int, int]) -> Scores:
        if not places:
            return scores
        order = list(range(len(scores.rows)))
        for place in places.values():
            order.insert(place, len(order))
        return scores.followed_by(self.scorer.scores(np.array([*places]))).taken(np.array(order))


def _places(pins: dict[int, int], allowed: Mask, served: int) -> dict[int, int]:
    """The pins still to come, in order: each one's row, and its index on this page or beyond."""
    places: dict[int, int] = {}
    place = -1
    for position, row in sorted(pins.items()):
        if allowed[row]:
            places[row] = place = max(position - 1 - served, place + 1)
    return places
