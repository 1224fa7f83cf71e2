"""Fill a page from articles in rank order, under the rules that depend on its other items."""

from collections import Counter
from itertools import compress

import numpy as np

from service.catalogue.catalogue import NO_SECTION, Catalogue
from service.ranking.stories import Stories, are_worded_alike
from service.runtimes.index import Rows

SMALLEST_BLOCK, LARGEST_BLOCK = 16, 256
MOST_PASSED = 3000
"""Articles that one page may refuse for repeating others."""


class Page:
    def __init__(
        self,
        catalogue: Catalogue,
        size: int,
        per_section: int | None,
        similarity: float | None,
        seen: Stories,
        dismissed: Stories,
    ) -> None:
        """With a `similarity`, no item is close to another, or tells a story already `seen`."""
        self.rows: list[int] = []
        self.refused: dict[int, str] = {}
        """With the rule. What is `similar` to an item, or over the cap, may be on a later page."""
        self.full_sections: set[int] = set()
        self.gave_up = False
        """Whether it met so many duplicates that it stopped looking for more items."""
        self._catalogue, self._size = catalogue, size
        self._per_section, self._similarity = per_section, similarity
        self._sections: Counter[int] = Counter()
        self._seen, self._dismissed = seen, dismissed
        self._passed = 0
        self._by_headline: dict[int, int] = {}

    @property
    def room(self) -> int:
        return self._size - len(self.rows)

    def take(self, row: int) -> None:
        """Add an item whatever the rules say. It counts against those that follow."""
        self.rows.append(row)
        self._by_headline[self._catalogue.headlines.item(row)] = row
        if self._per_section and (section := int(self._catalogue.sections[row])) != NO_SECTION:
            self._sections[section] += 1
            if self._sections[section] >= self._per_section:
                self.full_sections.add(section)

    def fill(self, ranked: Rows) -> None:
        if not self._per_section and not self._similarity and not len(self._dismissed.rows):
            self.rows += ranked[: self.room].tolist()
            return
        while self.room and len(ranked):
            if self._passed >= MOST_PASSED:
                self.gave_up = True
                return
            block = min(max(self.room, len(self.refused), SMALLEST_BLOCK), LARGEST_BLOCK)
            self._fill_block(ranked[:block])
            ranked = ranked[block:]

    def _fill_block(self, rows: Rows) -> None:
        sections = self._catalogue.sections[rows].tolist()
        if self.full_sections:
            capped = np.array([section in self.full_sections for section in sections])
            self.refused |= dict.fromkeys(rows[capped].tolist(), "max_per_category")
            rows, sections = rows[~capped], [*compress(sections, ~capped)]
        # The cosine of each to the page's items and then to the block's, and which are on the page.
        others = np.append(np.array(self.rows, np.intp), rows)
        on_page = np.arange(len(others)) < (first := len(self.rows))
        directions = self._catalogue.directions(others if self._similarity else others[:0])
        cosines = directions[first:] @ directions.T
        np.fill_diagonal(cosines[:, first:], 0)
        closest = cosines.max(1, initial=0).tolist()
        for index, row in enumerate(rows.tolist()):
            if not self.room:
                return
            if sections[index] in self.full_sections:
                self.refused[row] = "max_per_category"
                continue
            near = None
            if self._similarity and closest[index] >= self._similarity:
                place = (theirs := cosines[index] * on_page).argmax()
                near = int(others[place]) if theirs[place] >= self._similarity else None
            if why := self._objection(row, near):
                self.refused[row] = why
                self._passed += 1
            else:
                self.take(row)
                on_page[first + index] = True

    def _objection(self, row: int, near: int | None) -> str | None:
        """`near` is the item that is closest in meaning, if one is close."""
        catalogue = self._catalogue
        if self._dismissed.tell(row):
            return "dismissed"
        if not self._similarity:
            return None
        if self._seen.tell(row):
            return "duplicate"
        if (twin := self._by_headline.get(catalogue.headlines.item(row))) is not None:
            return "duplicate" if Stories(catalogue, np.array([twin])).tell(row) else "similar"
        return "similar" if near is not None and are_worded_alike(catalogue, row, near) else None
