"""Fill a page from articles in rank order, under the rules that depend on its other items."""

from collections import Counter
from functools import partial
from itertools import compress

import numpy as np

from service.catalogue.catalogue import NO_SECTION, Catalogue
from service.ranking.stories import Stories, is_one_story
from service.runtimes.index import Rows

SMALLEST_BLOCK, LARGEST_BLOCK = 16, 256
MOST_COMPARED = 30_000_000
"""Pairs of stories, for one page. The largest page of the deepest reader needs 22 million."""
LEAST_PER_ARTICLE = 2000
"""Pairs that take as long as the rest of the work on one article."""
READING_BOTH = 5
"""A duplicate takes as long as so many other articles, since its words are compared too."""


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
        """With a `similarity`, no item repeats the story of another, or one already `seen`."""
        self.rows: list[int] = []
        self.refused: dict[int, str] = {}
        self.full_sections: set[int] = set()
        self.gave_up = False
        """Whether it met so many duplicates that it stopped looking for more items."""
        self._catalogue, self._size = catalogue, size
        self._per_section, self._similarity = per_section, similarity
        self._sections: Counter[int] = Counter()
        self._seen, self._dismissed = seen, dismissed
        stories = len(dismissed) + (len(seen) + size // 2 if similarity else 0)
        self._affordable = max(MOST_COMPARED // max(stories, LEAST_PER_ARTICLE), size)

    @property
    def room(self) -> int:
        return self._size - len(self.rows)

    def take(self, row: int) -> None:
        """Add an item whatever the rules say. It counts against those that follow."""
        self.rows.append(row)
        if self._per_section and (section := int(self._catalogue.sections[row])) != NO_SECTION:
            self._sections[section] += 1
            if self._sections[section] >= self._per_section:
                self.full_sections.add(section)

    def fill(self, ranked: Rows) -> None:
        if not self._per_section and not self._similarity and not len(self._dismissed):
            self.rows += ranked[: self.room].tolist()
            return
        while self.room and len(ranked):
            if self._affordable <= 0:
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
        directions = self._catalogue.directions(rows)
        dismissed, told = self._dismissed.nearest(directions).tolist(), list[Rows]()
        if self._similarity:
            taken = np.array(self.rows, np.intp)
            above = Stories(taken, self._catalogue.directions(taken), self._similarity)
            beside, highest = np.full(len(rows), -1), np.full(len(rows), self._similarity)
            told = [self._seen.nearest(directions), above.nearest(directions), beside]
            cosines = directions @ directions.T
        for index, row in enumerate(rows.tolist()):
            if not self.room:
                return
            if sections[index] in self.full_sections:
                self.refused[row] = "max_per_category"
                continue
            repeats = partial(is_one_story, self._catalogue, row)
            if repeats(dismissed[index]):
                self.refused[row] = "dismissed"
            elif any(repeats(near[index]) for near in told) or self._has_seen_title(row):
                self.refused[row] = "duplicate"
            else:
                self.take(row)
                if told:
                    closer = cosines[index] >= highest
                    beside[closer], highest[closer] = row, cosines[index, closer]
            self._affordable -= READING_BOTH if row in self.refused else 1

    def _has_seen_title(self, row: int) -> bool:
        if not self._similarity or not self._seen.titles:
            return False
        return self._seen.has_title(self._catalogue.title(row))
