"""Articles and impressions as columns. An article is known by its row."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from model_store.article import Article

Rows = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Ragged:
    """Lists of unequal length in one array."""

    values: NDArray[Any]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, lists: list[Any], dtype: type = np.int32) -> Self:
        offsets = np.cumsum([0, *map(len, lists)])
        return cls(np.fromiter(chain.from_iterable(lists), dtype, offsets[-1]), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int | np.integer[Any]) -> NDArray[Any]:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def sums(self, last: int | None = None) -> NDArray[np.int32]:
        """How many values of each list are true, or of its `last` few."""
        running = np.zeros(len(self.values) + 1, np.int32)
        np.cumsum(self.values, out=running[1:])
        starts, ends = self.offsets[:-1], self.offsets[1:]
        return running[ends] - running[np.maximum(starts, ends - last) if last else starts]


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

    def __len__(self) -> int:
        return len(self.times)

    def rankable(self) -> NDArray[np.bool_]:
        """Which impressions have both a clicked and an unclicked article."""
        clicks = self.labels.sums()
        return (clicks > 0) & (clicks < self.labels.lengths)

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

    def followed_by(self, other: "Dataset") -> "Dataset":
        """Both sets of impressions over one list of articles, matched by id."""
        articles = self.with_articles(other.articles).articles
        row_of = {article.id: row for row, article in enumerate(articles)}
        moved = np.array([row_of[article.id] for article in other.articles], np.int32)

        def joined(first: Ragged, second: Ragged, values: NDArray[Any]) -> Ragged:
            offsets = np.concatenate([first.offsets, first.offsets[-1] + second.offsets[1:]])
            return Ragged(np.concatenate([first.values, values]), offsets)

        return Dataset(
            articles,
            np.concatenate([self.times, other.times]),
            joined(self.histories, other.histories, moved[other.histories.values]),
            joined(self.slates, other.slates, moved[other.slates.values]),
            joined(self.labels, other.labels, other.labels.values),
        )

    def summary(self) -> dict[str, Any]:
        first, last = np.array([self.times.min(), self.times.max()]).astype("datetime64[s]")
        return {
            "articles": len(self.articles),
            "impressions": len(self),
            "clicks": int(self.labels.values.sum()),
            "from": f"{first}Z",
            "to": f"{last}Z",
        }
