"""A request's history, resolved against the catalogue."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from gateformer.wire import TEXT_FIELDS
from gateformer.wire.article import Article
from model_store.config import label_key
from model_store.feed.topics import CLUSTERS
from model_store.tokens import CONTEXT, SELECTABLE, ArticleTokenizer, Floats, GateInput
from model_store.words import phrase, phrase_spans, whole_word
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Rows


class History:
    def __init__(
        self,
        catalogue: Catalogue,
        tokenizer: ArticleTokenizer,
        items: Sequence[str | Article],
        until: float,
    ) -> None:
        """An article that is published after `until` is unknown."""
        self._catalogue, self._tokenizer = catalogue, tokenizer
        self.unknown: list[str] = []
        known: list[int | Article] = []
        read = []
        rows = catalogue.rows([item if isinstance(item, str) else item.id for item in items], until)
        for item, row in zip(items, rows, strict=True):
            if row is not None:
                read.append(row)
            if not isinstance(item, str):
                known.append(item)
            elif row is None:
                self.unknown.append(item)
            else:
                known.append(row)
        self.read = np.array(read, np.intp)
        """Every row that the reader has read, however long ago."""
        self.inline_titles = {phrase(item.title) for item in known if not isinstance(item, int)}
        self._items = known[-tokenizer.config.history :]
        self._inline = {i: item for i, item in enumerate(self._items) if not isinstance(item, int)}
        self._stored = [i for i in range(len(self._items)) if i not in self._inline]
        self._rows = np.array([self._items[index] for index in self._stored], np.intp)

    def __len__(self) -> int:
        return len(self._items)

    def article(self, index: int) -> Article:
        item = self._items[index]
        return Article(**self._catalogue.article(item)) if isinstance(item, int) else item

    @cached_property
    def directions(self) -> Floats:
        """Of every row that was read, oldest first."""
        return self._catalogue.directions(self.read)

    def topics(self) -> Rows:
        """Of the articles that the model reads. One given inline needs a category that is known."""
        topics = self._catalogue.topics[self._rows]
        sections = (
            self._catalogue.section_of.get(label_key(a.category)) for a in self._inline.values()
        )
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
        for index in range(len(self)) if mute else ():
            self._mute(self.article(index), rows.roles[index], mute)
        return rows

    def vectors(self, encode: Callable[[list[Article]], Floats]) -> Floats:
        stored = self._catalogue.vectors[self._rows]
        return self._merged(stored, encode([*self._inline.values()])) if self._inline else stored

    def _merged(self, stored: np.ndarray, inline: np.ndarray) -> np.ndarray:
        return np.concatenate([stored, inline])[np.argsort([*self._stored, *self._inline])]

    def _mute(self, article: Article, roles: np.ndarray, phrases: Sequence[str]) -> None:
        """A muted word is still read as context; it only cannot become a keyword."""
        muted = []
        for field in TEXT_FIELDS:
            text = getattr(article, field)
            words = phrase(text)
            if found := [wanted for wanted in phrases if wanted in words]:
                muted += [(field, *whole_word(text, *span)) for span in phrase_spans(text, found)]
        for place, token in enumerate(self._tokenizer.spans(article) if muted else ()):
            if roles[place] == SELECTABLE and any(
                field == token.field and start < token.end and token.start < end
                for field, start, end in muted
            ):
                roles[place] = CONTEXT
