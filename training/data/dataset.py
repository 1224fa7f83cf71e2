"""Articles and impressions as columns. An article is known by its row."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from gateformer.wire.article import Article
from model_store.config import label_key
from training.data.event_log import EventLog

Rows = NDArray[np.integer[Any]]
Negatives = Literal["shown", "live", "mixed", "batch", "none"]
"""A slate's unclicked articles were shown, or drawn from others' clicks of that time, or either, or
from those of any time. With `none`, the histories are simulated and the slates are empty."""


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

    def only(self, rows: Rows) -> Self:
        return type(self)(self.values, self.starts[rows], self.ends[rows])

    def where(self, kept: NDArray[np.bool_]) -> Self:
        """Each list with only those of `values` that are kept."""
        before = np.append(0, kept.cumsum())
        return type(self)(self.values[kept], before[self.starts], before[self.ends])

    def repacked(self) -> Self:
        """With the lists end to end, and no other values."""
        offsets = np.append(0, self.lengths.cumsum())
        places = np.repeat(self.starts - offsets[:-1], self.lengths) + np.arange(offsets[-1])
        return self.packed(self.values[places], offsets)

    def followed_by(self, other: Self) -> Self:
        shared = self.values is other.values
        shift = 0 if shared else len(self.values)
        return type(self)(
            self.values if shared else np.append(self.values, other.values),
            np.append(self.starts, other.starts + shift),
            np.append(self.ends, other.ends + shift),
        )


def sections_of(articles: list[Article]) -> Rows:
    """A number for each article's category, which is 0 if it has none."""
    names = ["", *(label_key(article.category) for article in articles)]
    return np.unique(names, return_inverse=True)[1][1:]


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
    readers: Rows | None = None
    """Of each impression, a number that stands for its reader. None if each has one of its own."""
    drawn: NDArray[np.bool_] | None = None
    """Which impressions' unclicked articles were never shown. None leaves it to `negatives`."""
    served: NDArray[np.bool_] | None = None
    """Which impressions were pages of this service, and so had a `request_id`. None if none was."""
    positions: Ragged | None = None
    """Where each article of a slate stood, or -1. None if the log does not say."""
    events: EventLog | None = None
    """Of a log whose rows are single events. None leaves them to be told from the slates."""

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
        first = 1 + (self.events.readers if self.events else self.reader_ids()).max(initial=0)
        histories, slates = other.histories.mapped(moved), other.slates.mapped(moved)
        both = both.beside(
            replace(other, histories=histories, slates=slates, readers=first + other.reader_ids())
        )
        if not (self.events or other.events):
            return both
        later = other.events_between()
        later = replace(later, readers=first + later.readers, articles=moved[later.articles])
        return replace(both, events=self.events_between().followed_by(later))

    def beside(self, other: Self) -> Self:
        """Both sets of impressions, which already share their articles and readers' numbers."""
        return replace(
            self,
            times=np.append(self.times, other.times),
            histories=self.histories.followed_by(other.histories),
            slates=self.slates.followed_by(other.slates),
            labels=self.labels.followed_by(other.labels),
            readers=np.append(self.reader_ids(), other.reader_ids()),
            drawn=np.append(self.were_drawn(), other.were_drawn()),
            served=np.append(self.were_served(), other.were_served()),
            positions=self.positions and self.positions.followed_by(other.slate_positions()),
        )

    def only(self, rows: Rows) -> Self:
        """These impressions alone."""
        return replace(
            self,
            times=self.times[rows],
            histories=self.histories.only(rows),
            slates=self.slates.only(rows).repacked(),
            labels=self.labels.only(rows).repacked(),
            readers=None if self.readers is None else self.readers[rows],
            drawn=None if self.drawn is None else self.drawn[rows],
            served=None if self.served is None else self.served[rows],
            positions=self.positions and self.positions.only(rows).repacked(),
        )

    def reader_ids(self) -> Rows:
        """Small numbers, which `events` use too."""
        return np.arange(len(self)) if self.readers is None else self.readers

    def events_between(self, start: float = -np.inf, end: float = np.inf) -> EventLog:
        if self.events:
            return self.events[(self.events.times >= start) & (self.events.times < end)]
        impressions = np.flatnonzero((self.times >= start) & (self.times < end))
        labels = self.labels.only(impressions).repacked()
        owners = np.repeat(impressions, labels.lengths)
        # A click with nothing beside it, or beside drawn articles, is only a page view.
        were_shown = ~self.were_drawn() & (self.labels.sums() < self.labels.lengths)
        shown = np.flatnonzero(were_shown[owners])
        entries = np.append(shown, np.flatnonzero(labels.values))
        owners = owners[entries]
        return EventLog(
            self.times[owners],
            self.reader_ids()[owners],
            self.slates.only(impressions).repacked().values[entries],
            np.arange(len(entries)) >= len(shown),
            self.were_served()[owners],
            self.slate_positions().only(impressions).repacked().values[entries],
        )

    def were_drawn(self) -> NDArray[np.bool_]:
        return np.full(len(self), self.negatives != "shown") if self.drawn is None else self.drawn

    def were_served(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), bool) if self.served is None else self.served

    def slate_positions(self) -> Ragged:
        unknown = np.broadcast_to(np.int32(-1), self.slates.values.shape)
        return self.positions or replace(self.slates, values=unknown)

    def summary(self) -> dict[str, Any]:
        span = np.array([self.times.min(), self.times.max()]).astype("datetime64[s]")
        first, last = (None if self.negatives == "none" else f"{time}Z" for time in span)
        rankable = self.rankable()
        used = self.labels.sums()[rankable & (self.histories.lengths > 0)]
        return {
            "articles": len(self.articles),
            "impressions": int(rankable.sum()),
            "negatives": self.negatives,
            "from": first,
            "to": last,
            **self.found,
            "clicks_used": int(used.sum()),
        }

    def checksum(self) -> str:
        digest = xxhash.xxh3_128(self.times.tobytes() + self.negatives.encode())
        for article in self.articles:
            digest.update(article.to_json())
        for column in (self.histories, self.slates, self.labels):
            for part in (column.values, column.starts, column.ends):
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()
