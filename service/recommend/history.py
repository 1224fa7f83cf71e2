"""A request's history, resolved against the catalogue."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gateformer.wire import TEXT_FIELDS
from gateformer.wire.article import MAX_LABEL, Article
from model_store.config import label_key
from model_store.feed.topics import CLUSTERS
from model_store.tokens import CONTEXT, SELECTABLE, ArticleTokenizer, Floats, GateInput, Span
from model_store.words import whole_words
from service.catalogue.catalogue import Catalogue
from service.recommend.muting import muted_characters
from service.runtimes.index import Rows


class History:
    def __init__(
        self,
        catalogue: Catalogue,
        tokenizer: ArticleTokenizer,
        items: Sequence[str | Article],
        until: float,
        read_at: Sequence[float] = (),
    ) -> None:
        """`read_at` are the times of the first items. One published after `until` is unknown."""
        self._catalogue, self._tokenizer = catalogue, tokenizer
        inline = {i: item for i, item in enumerate(items) if not isinstance(item, str)}
        ids: Sequence[Any] = [getattr(item, "id", item) for item in items] if inline else items
        rows, most = catalogue.rows(ids, until), tokenizer.config.history
        read = [row for row in rows if row is not None]
        self.read = np.array(read, np.intp)
        """Every row that the reader has read, however long ago."""
        self.finished = self.read
        """Less those that were revised since. An item with no time was read as it now stands."""
        self.clicks = len(read_at) - rows[: len(read_at)].count(None)
        """How many of the latter, from the first, come from the store."""
        if self.clicks and (revised := catalogue.revised[self.read[: self.clicks]]).max() > 0:
            times = [at for at, row in zip(read_at, rows, strict=False) if row is not None]
            outdated = np.flatnonzero(times < revised)
            self.finished, self.clicks = np.delete(self.read, outdated), self.clicks - len(outdated)
        self.unknown = [ids[i] for i, row in enumerate(rows) if row is None and i not in inline]
        self.given_inline = list(inline.values())
        self.items: Sequence[int | Article] = read[-most:]
        """Those that the model reads: a row, or an article that was given inline."""
        self._inline, self._rows = dict[int, Article](), self.read[-most:]
        if inline:
            known = (inline.get(i, row) for i, row in enumerate(rows))
            self.items = [item for item in known if item is not None][-most:]
            self._inline = {i: a for i, a in enumerate(self.items) if not isinstance(a, int)}
            self._rows = np.array([row for row in self.items if isinstance(row, int)], np.intp)
        if self.unknown:
            ids = [id_ for i, id_ in enumerate(ids) if rows[i] is not None or i in inline]
        self.ids: Sequence[str | None] = ids[-most:]
        """Of the same."""

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def articles(self) -> list[Article]:
        stored = self._catalogue.article
        return [
            Article.model_construct(**stored(item)) if isinstance(item, int) else item
            for item in self.items
        ]

    @cached_property
    def sections(self) -> list[int | None]:
        """None for a category that no article of the catalogue has had."""
        stored, known = self._catalogue.sections.item, self._catalogue.section_of.get
        return [
            stored(a) if isinstance(a, int) else known(label_key(a.category)) for a in self.items
        ]

    @cached_property
    def spans(self) -> list[list[Span]]:
        """Of each one's tokens. Those that an older release read past our limit get empty ones."""
        empty = [Span(TEXT_FIELDS[0], 0, 0)] * self._tokenizer.config.tokens
        return [spans + empty[len(spans) :] for spans in map(self._tokenizer.spans, self.articles)]

    def title(self, index: int) -> str:
        item = self.items[index]
        return self._catalogue.title(item) if isinstance(item, int) else item.title

    def topics(self) -> Rows:
        """One that was given inline needs a category that is known."""
        topics = self._catalogue.topics[self._rows]
        if not self._inline:
            return topics
        sections = (self.sections[index] for index in self._inline)
        return np.append(topics, np.array([CLUSTERS + s for s in sections if s], np.intp))

    def gate_input(self, mute: Sequence[str]) -> GateInput:
        rows = self._catalogue.gate_input(self._rows)
        if inline := list(self._inline.values()):
            given = self._tokenizer.gate_input(inline)
            rows = GateInput(
                self._merged(rows.tokens, given.tokens),
                self._merged(rows.roles, given.roles),
                self._merged(rows.categories, given.categories),
            )
        if mute:
            self._mute(mute, rows.roles)
        return rows

    def vectors(self, encode: Callable[[list[Article]], Floats]) -> Floats:
        stored = self._catalogue.vectors[self._rows]
        return self._merged(stored, encode([*self._inline.values()])) if self._inline else stored

    def _merged(self, stored: np.ndarray, inline: np.ndarray) -> np.ndarray:
        places = sorted(range(len(self)), key=self._inline.__contains__)
        return np.concatenate([stored, inline])[np.argsort(places)]

    def _mute(self, mute: Sequence[str], roles: np.ndarray) -> None:
        """A muted word is still read as context; it only cannot become a keyword."""
        texts, keywords = [], []
        for article, spans, row in zip(self.articles, self.spans, roles, strict=True):
            selectable = np.flatnonzero(row == SELECTABLE).tolist()
            for field in TEXT_FIELDS:
                if not (places := [place for place in selectable if spans[place].field == field]):
                    continue
                tokens = [spans[place][1:] for place in places]
                # A phrase may begin in the last token's word, and end well after it.
                text = self._tokenizer.readable(article, field)[: tokens[-1][1] + 2 * MAX_LABEL]
                words = [w or t for w, t in zip(whole_words(text, tokens), tokens, strict=True)]
                texts.append((text, words[-1][1]))
                keywords.append((row, places, words))
        found = muted_characters(texts, mute, self._catalogue.languages())
        for muted, (row, places, words) in zip(found, keywords, strict=True):
            if muted.any():
                row[places] = [CONTEXT if muted[slice(*w)].any() else SELECTABLE for w in words]
