"""A worker's copy of the articles, as columns. An article is known by its row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

import numpy as np
import orjson

from gateformer.files.addresses import Addresses
from model_store.bundle import ENCODINGS
from model_store.config import label_key
from model_store.feed.signals import Articles
from model_store.feed.topics import cluster_centres, directions, topics_of
from model_store.tokens import Floats, GateInput, encoding_type, encodings
from model_store.words import phrase
from service.catalogue.concordance import Concordance, muted_words, searched_words
from service.catalogue.cursor import key_of
from service.catalogue.keywords import KeywordIndex
from service.catalogue.languages import SAMPLE, Guess, guess, spoken
from service.catalogue.pages import page_keys, rows_near
from service.runtimes.base import Runtime
from service.runtimes.index import Mask, Rows
from service.stores.base import REVISED, StoredArticle

NO_SECTION = 0
CARD = {"id": "", "title": "", "category": "", "url": None, "published_at": None, "metadata": None}
CARD_BYTES = 2**20
"""Of the articles whose cards are kept parsed."""
HEADLINE_WORDS = 200
"""Characters. Finding words is slow, so the rest of a longer title is compared as it stands."""


class Catalogue:
    def __init__(self, runtime: Runtime, expected: int = 0) -> None:
        self.config = config = runtime.bundle.config
        # The vectors of an end-to-end model are not centred, and all point much the same way.
        self._origin = runtime.bundle.weight("mft.centre") * config.end_to_end
        self._centres = cluster_centres(runtime.bundle.array(ENCODINGS)["vector"], self._origin)
        self._articles: Articles | None = None
        self._live: tuple[float, float, Mask] | None = None
        self.row_of: dict[str, int] = {}
        self.section_of = {"": NO_SECTION}
        self._labelled: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        self._labelled_rows: dict[tuple[str, str], Rows] = {}  # as arrays, once a request has asked
        self._bodies: list[bytes] = []
        self._cards: dict[int, dict[str, Any]] = {}
        self._card_bytes = 0
        self._titles, self._texts = Concordance(), Concordance()
        self._languages: tuple[str, ...] | None = None
        self._guesses: dict[bytes, Guess] = {}  # by body, of the last sample
        self._free: list[int] = []

        self.vectors = np.zeros((0, config.width), np.float32)
        self.tokens = np.zeros((0, config.tokens), np.int32)
        self.roles = np.zeros((0, config.tokens), np.uint8)
        self.skip_rows = np.zeros(0, np.int32)
        self.sections = np.zeros(0, np.int32)
        self.topics = np.zeros(0, np.intp)
        self.keys = np.zeros(0, np.uint64)
        self.headlines = np.zeros(0, np.uint64)
        self.paths = np.zeros((0, 2), np.uint64)  # of the id and the URL, as addresses
        self.queries = np.zeros((0, 2), np.uint64)
        self.present = np.zeros(0, bool)
        self.published = np.zeros(0)  # NaN where there is no date
        self.expires = np.zeros(0)
        self.revised = np.zeros(0)
        self.stored_at = np.zeros(0)
        self.recency = np.zeros(0)  # when it was published or, if undated, stored
        self._grow(expected)
        self.dense = runtime.new_index()
        self.sparse = KeywordIndex(self.tokens, self.roles)

    @property
    def size(self) -> int:
        """Rows in use, counting those that deletions left free."""
        return len(self._bodies)

    @property
    def articles(self) -> Articles:
        """What the ranker reads. It is another object after every change."""
        if self._articles is None:
            rows = slice(self.size)
            columns = self.published[rows], self.topics[rows], self.present[rows]
            self._articles = Articles(*columns, self.directions)
        return self._articles

    def live(self, clock: float) -> Mask:
        """The rows that a reader may get. It is kept until an article appears or expires."""
        if self._live is None or not self._live[0] <= clock < self._live[1]:
            rows = slice(self.size)
            moments = np.concatenate([self.published[rows], self.expires[rows]])
            since = moments[moments <= clock].max(initial=-np.inf)
            until = moments[moments > clock].min(initial=np.inf)
            self._live = since, until, ~np.any([*self.not_live(rows, clock).values()], axis=0)
        return self._live[2]

    def next_change(self, clock: float) -> float:
        """When an article next appears or expires."""
        self.live(clock)
        assert self._live
        return self._live[1]

    def not_live(self, rows: Rows | slice, clock: float) -> dict[str, Mask]:
        """By reason. No comparison with a NaN date holds."""
        return {
            "deleted": ~self.present[rows],
            "embargoed": self.published[rows] > clock,
            "expired": self.expires[rows] <= clock,
        }

    def article(self, row: int) -> dict[str, Any]:
        return orjson.loads(self._bodies[row])

    def card(self, row: int) -> dict[str, Any]:
        """What an answer shows of an article."""
        if (card := self._cards.get(row)) is None:
            if self._card_bytes > CARD_BYTES:
                self._cards, self._card_bytes = {}, 0
            article = self.article(row)
            card = self._cards[row] = {
                name: article.get(name, unset) for name, unset in CARD.items()
            }
            self._card_bytes += len(self._bodies[row])
        # A caller may change what it is given.
        return card | {"metadata": orjson.loads(orjson.dumps(m)) if (m := card["metadata"]) else {}}

    def title(self, row: int) -> str:
        return self.article(row)["title"]

    def body(self, row: int) -> bytes:
        return self._bodies[row]

    def find(self, article_id: str, until: float = np.inf) -> dict[str, Any] | None:
        (row,) = self.rows([article_id], until)
        return None if row is None else self.article(row)

    def match(self, name: str, until: float) -> str | None:
        """The id of the article that has this id, or else is at this address."""
        if self.rows([name], until) != [None]:
            return name
        rows = rows_near(self.paths[: self.size], self.queries[: self.size], name)
        near = map(self.article, rows[~(self.published[rows] > until)].tolist())
        return Addresses((article["id"], article.get("url")) for article in near).find(name)

    def stored(self, rows: list[int]) -> list[StoredArticle]:
        """These rows as `put` was given them."""
        records = encodings(self.config, self.vectors[rows], self.gate_input(np.array(rows, int)))
        return [
            StoredArticle(self.article(row)["id"], self._bodies[row], at, record.tobytes())
            for row, at, record in zip(rows, self.stored_at[rows].tolist(), records, strict=True)
        ]

    def rows(self, ids: Iterable[str], until: float) -> list[int | None]:
        """None for an article that is unknown, or is published after `until`."""
        rows = list(map(self.row_of.get, ids))
        if until == np.inf:
            return rows
        published = self.published.item
        return [None if row is None or published(row) > until else row for row in rows]

    def known(self, ids: Iterable[str]) -> Rows:
        """The rows of those of these articles that are here, embargoed or not."""
        return np.array([row for row in map(self.row_of.get, ids) if row is not None], np.intp)

    def named_sections(self, categories: Iterable[str]) -> Mask:
        """By section: whether it is one of these."""
        named = np.zeros(len(self.section_of), bool)
        keys = self.section_of.keys() & map(label_key, categories)
        named[[self.section_of[key] for key in keys]] = True
        return named

    def labelled(self, field: Literal["tags", "authors"], names: Iterable[str]) -> list[Rows]:
        """For each distinct name, the rows that have it in this field."""
        keys, none = {(field, label_key(name)) for name in names}, np.zeros(0, np.intp)
        for key in keys:
            if key in self._labelled and key not in self._labelled_rows:
                self._labelled_rows[key] = np.fromiter(self._labelled[key], np.intp)
        return [self._labelled_rows.get(key, none) for key in keys]

    def gate_input(self, rows: Rows) -> GateInput:
        return GateInput(self.tokens.take(rows, 0), self.roles.take(rows, 0), self.skip_rows[rows])

    def directions(self, rows: Rows | list[int]) -> Floats:
        return directions(self.vectors, np.asarray(rows, np.intp), self._origin)

    def directions_of(self, vectors: Floats) -> Floats:
        return directions(vectors, np.arange(len(vectors)), self._origin)

    def languages(self) -> tuple[str, ...]:
        """By the articles with the highest keys, which are the same sample in every worker."""
        if self._languages is None:
            rows = np.flatnonzero(self.present[: self.size])
            if len(rows) > SAMPLE:
                rows = rows[self.keys[rows].argpartition(-SAMPLE)[-SAMPLE:]]
            bodies = {self._bodies[row]: row for row in rows[self.keys[rows].argsort()].tolist()}
            self._guesses = {
                body: self._guesses.get(body) or guess(self._text(row))
                for body, row in bodies.items()
            }
            self._languages = spoken(self._guesses.values(), len(self.row_of))
        return self._languages

    def titled(self, phrases: Iterable[str]) -> Rows:
        """The rows whose title holds any of these."""
        self._titles.update(self.title, self.languages())
        return np.concatenate([self._titles.holding(muted_words(each))[0] for each in phrases])

    def matching(self, query: str) -> Mask:
        """Whether each word begins a word of the title or the abstract, or is a form of one."""
        self._texts.update(self._text, self.languages())
        wanted = {tuple(words) for words in searched_words(query)}
        matching = np.full(self.size, bool(wanted))
        for words in wanted:
            if matching.any():
                found = np.zeros(self.size, bool)
                found[self._texts.beginning(words)] = found[self._texts.holding(words)[0]] = True
                matching &= found
        return matching

    def _text(self, row: int) -> str:
        article = self.article(row)
        return f"{article['title']}\n{article.get('abstract', '')}"

    def put(self, articles: Sequence[StoredArticle]) -> None:
        """Add or replace articles with distinct ids, each with its encoding."""
        self.remove(article.id for article in articles)
        if not articles:
            return
        fields = [orjson.loads(article.body) for article in articles]
        rows = np.array([self._place(*both) for both in zip(articles, fields, strict=True)])
        if self.size > len(self.present):
            self._grow(self.size)
        records = b"".join(article.encoding or b"" for article in articles)
        encoded = np.frombuffer(records, encoding_type(self.config))
        self.vectors[rows] = encoded["vector"]
        self.tokens[rows], self.roles[rows] = encoded["tokens"], encoded["roles"]
        categories, known = [article.get("category", "") for article in fields], self.section_of
        codes = {
            name: (self.config.category_row(name), known.setdefault(label_key(name), len(known)))
            for name in set(categories)
        }
        self.skip_rows[rows], self.sections[rows] = zip(*map(codes.get, categories), strict=True)
        self.topics[rows] = topics_of(
            self.sections[rows], encoded["vector"], self._origin, self._centres
        )
        self.keys[rows] = np.array([key_of(article.id) for article in articles], np.uint64)
        self.headlines[rows] = np.array([headline_key(a["title"]) for a in fields], np.uint64)
        pages = [page_keys(s.id, a.get("url", "")) for s, a in zip(articles, fields, strict=True)]
        self.paths[rows], self.queries[rows] = np.moveaxis(np.array(pages, np.uint64), 2, 0)
        self.present[rows] = True
        self.revised[rows] = [article.get(REVISED, -np.inf) for article in fields]
        self.published[rows] = published = _times(fields, "published_at")
        self.expires[rows] = _times(fields, "expires_at")
        self.stored_at[rows] = stored = [article.stored_at for article in articles]
        self.recency[rows] = np.where(np.isnan(published), stored, published)
        self.dense.update(self.vectors, rows)
        self.sparse.update(self.tokens, self.roles, rows)

    def remove(self, ids: Iterable[str]) -> None:
        self._articles = self._live = self._languages = None
        rows = [self.row_of.pop(id_) for id_ in ids if id_ in self.row_of]
        for row in rows:
            for label in _labels(self.article(row)):
                self._labelled_rows.pop(label, None)
                self._labelled[label].remove(row)
                if not self._labelled[label]:
                    del self._labelled[label]
            self._bodies[row] = b""
            self._cards.pop(row, None)
            self._titles.remove(row)
            self._texts.remove(row)
        self._free += rows
        self.present[rows], self.roles[rows], self.paths[rows] = False, 0, 0
        self.sparse.update(self.tokens, self.roles, np.array(rows, np.intp))

    def _place(self, article: StoredArticle, fields: dict[str, Any]) -> int:
        if self._free:
            row = self._free.pop()
        else:
            row = len(self._bodies)
            self._bodies.append(b"")
        self.row_of[article.id] = row
        self._bodies[row] = article.body
        self._titles.add(row)
        self._texts.add(row)
        for label in _labels(fields):
            self._labelled_rows.pop(label, None)
            self._labelled[label].add(row)
        return row

    def _grow(self, rows: int) -> None:
        """Make room for twice as many. Rows that were never written take no memory."""
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray) and not name.startswith("_"):
                grown = np.zeros((2 * rows, *column.shape[1:]), column.dtype)
                grown[: len(column)] = column
                setattr(self, name, grown)


def headline_key(title: str) -> int:
    """Equal for titles with the same words in the same order."""
    words = phrase(start := title[:HEADLINE_WORDS]).strip() or start
    return key_of(words + title[HEADLINE_WORDS:].casefold())


def _labels(article: dict[str, Any]) -> set[tuple[str, str]]:
    fields = "tags", "authors"
    return {(field, label_key(name)) for field in fields for name in article.get(field, ())}


def _times(articles: list[dict[str, Any]], name: str) -> list[float]:
    return [datetime.fromisoformat(a[name]).timestamp() if name in a else np.nan for a in articles]
