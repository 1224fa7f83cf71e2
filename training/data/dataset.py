"""Articles and impressions as columns. An article is known by its row."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from gateformer.wire.article import Article
from model_store.config import label_key

Rows = NDArray[np.integer[Any]]
Negatives = Literal["shown", "live", "batch", "none"]
"""A slate's unclicked articles were shown, or drawn from those that were live, or from other
clicks. With `none`, the histories are simulated and the slates are empty."""


@dataclass(frozen=True)
class Ragged:
    """Lists of unequal length as ranges of one array. Histories overlap there, at no cost."""

    values: NDArray[Any]
    starts: Rows
    ends: Rows

    @classmethod
    def packed(cls, values: NDArray[Any], offsets: Rows) -> Self:
        return cls(values, offsets[:-1], offsets[1:])

    @classmethod
    def of(cls, lists: list[Any], dtype: type = np.int32) -> Self:
        offsets = np.cumsum([0, *map(len, lists)])
        return cls.packed(np.fromiter(chain.from_iterable(lists), dtype, offsets[-1]), offsets)

    def __getitem__(self, index: int | np.integer[Any]) -> NDArray[Any]:
        return self.values[self.starts[index] : self.ends[index]]

    @property
    def lengths(self) -> Rows:
        return self.ends - self.starts

    def sums(self, last: int | None = None) -> NDArray[np.int32]:
        """How many values of each list are true, or of its `last` few."""
        running = np.zeros(len(self.values) + 1, np.int32)
        np.cumsum(self.values, out=running[1:], dtype=np.int32)
        starts = np.maximum(self.starts, self.ends - last) if last else self.starts
        return running[self.ends] - running[starts]

    def mapped(self, table: NDArray[Any]) -> Self:
        return replace(self, values=table[self.values])

    def followed_by(self, other: Self) -> Self:
        shift = len(self.values)
        return type(self)(
            np.append(self.values, other.values),
            np.append(self.starts, other.starts + shift),
            np.append(self.ends, other.ends + shift),
        )


@dataclass(frozen=True)
class Dataset:
    articles: list[Article]
    times: NDArray[np.float64]
    """Of each impression, in seconds since 1970."""
    histories: Ragged
    """Oldest first."""
    slates: Ragged
    labels: Ragged
    """True where the slate's article was clicked."""
    negatives: Negatives = "shown"
    found: dict[str, Any] = field(default_factory=dict)
    """What the reader of the files counted: readers, clicks, and rows skipped."""

    def __len__(self) -> int:
        return len(self.times)

    def rankable(self) -> NDArray[np.bool_]:
        """Which impressions have both a clicked and an unclicked article."""
        clicks = self.labels.sums()
        return (clicks > 0) & (clicks < self.labels.lengths)

    def categories(self) -> tuple[str, ...]:
        return tuple(sorted({label_key(article.category) for article in self.articles} - {""}))

    def dates(self, name: str) -> NDArray[np.float64]:
        """One of each article's times, or NaN."""
        moments = (getattr(article, name) for article in self.articles)
        return np.array([moment.timestamp() if moment else np.nan for moment in moments])

    def articles_of(self, impressions: Rows, history: int) -> Rows:
        """The rows of all articles that scoring these impressions reads."""
        used = np.zeros(len(self.articles), bool)
        for impression in impressions:
            used[self.histories[impression][-history:]] = used[self.slates[impression]] = True
        return np.flatnonzero(used)

    def with_articles(self, more: list[Article]) -> Self:
        """With those of these articles whose id is new."""
        known = {article.id for article in self.articles}
        return replace(self, articles=self.articles + [a for a in more if a.id not in known])

    def followed_by(self, other: Self) -> Self:
        """Both sets of impressions over one list of articles, matched by id."""
        both = self.with_articles(other.articles)
        row_of = {article.id: row for row, article in enumerate(both.articles)}
        moved = np.array([row_of[article.id] for article in other.articles], np.int32)
        return replace(
            both,
            times=np.append(self.times, other.times),
            histories=self.histories.followed_by(other.histories.mapped(moved)),
            slates=self.slates.followed_by(other.slates.mapped(moved)),
            labels=self.labels.followed_by(other.labels),
        )

    def summary(self) -> dict[str, Any]:
        span = np.array([self.times.min(), self.times.max()]).astype("datetime64[s]")
        first, last = (None if self.negatives == "none" else f"{time}Z" for time in span)
        return {
            "articles": len(self.articles),
            "impressions": int(self.rankable().sum()),
            "negatives": self.negatives,
            "from": first,
            "to": last,
        } | self.found

    def checksum(self) -> str:
        digest = xxhash.xxh3_128(self.times.tobytes() + self.negatives.encode())
        for article in self.articles:
            digest.update(article.to_json())
        for column in (self.histories, self.slates, self.labels):
            for part in (column.values, column.starts, column.ends):
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()
