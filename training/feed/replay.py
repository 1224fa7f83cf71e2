"""Walk through a log, and stop at some impressions with the site as the service would see it."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from model_store.events.state import SHOWN_LIMIT
from model_store.events.traffic import VISIT
from model_store.feed import topics, variety
from model_store.feed.counts import BUCKET, KINDS, WINDOW, Array, Counts, Followers
from model_store.feed.ranker import Ranker
from model_store.feed.signals import Articles, Reader, Signals, SiteState
from training.corpus import Corpus
from training.data.dataset import Dataset, Rows, sections_of
from training.feed.log import Log

BATCH = 64


@dataclass(frozen=True)
class Moment:
    """One impression of the log, just before it happened."""

    impression: int
    clock: float
    state: SiteState
    reader: Reader
    allowed: Array
    """Which rows are live, and new to the reader."""
    clicked: Rows
    """Of those."""
    relevance: list[Array]
    """Of every row, by each of the replay's models."""

    def signals(self, rows: Rows) -> Signals:
        return Signals(self.state, self.reader, rows, self.clock)

    def candidates(self, ranker: Ranker, relevance: Array, count: int) -> Rows:
        """The nearest, with their shared scores as a bias, and what others read next."""
        shared, counted = ranker.by_date(self.state, self.clock), np.flatnonzero(self.state.slots)
        shared[counted] += ranker.by_counts(self.state, counted, self.clock)
        nearest = self.highest(shared + relevance / ranker.unit, count)
        rows = np.union1d(nearest, np.array([*self.reader.read_next], np.intp))
        return rows[self.allowed[rows]]

    def page(self, ranker: Ranker, relevance: Array, size: int) -> Rows:
        rows = self.candidates(ranker, relevance, 10 * size)
        scores = ranker.weights @ ranker.values(self.signals(rows), relevance[rows])
        order = (-scores).argsort(kind="stable")
        rows, scores = rows[order], scores[order]
        of_rows = self.state.articles.topics[rows]
        gains = variety.gains(variety.DEFAULT, self.reader.topics, of_rows, of_rows[:0])
        return rows[(-scores - ranker.weight("variety") * gains).argsort(kind="stable")[:size]]

    def highest(self, values: Array, count: int) -> Rows:
        """Among the allowed rows, in order. No tie goes to the click."""
        rows = np.flatnonzero(self.allowed)
        if count < len(rows):
            rows = rows[values[rows] >= np.sort(values[rows])[-count]]
        return rows[np.lexsort((np.isin(rows, self.clicked), -values[rows]))[:count]]


class Replay:
    def __init__(self, corpus: Corpus, known: Array | None = None) -> None:
        """`known` holds the vectors that the bundle has; by default, the corpus's."""
        self.corpus, self.data = corpus, corpus.data
        self._vectors = vectors = corpus.vectors.cpu().numpy()
        origin = corpus.model.mft.centre.cpu().numpy() * corpus.model.config.end_to_end
        sections = sections_of(self.data.articles)
        centres = topics.cluster_centres(vectors if known is None else known, origin)
        given = self.data.dates("published_at")
        self.dated = not np.isnan(given).all()
        self._expires = self.data.dates("expires_at")
        self.articles = Articles(
            np.where(np.isnan(given), _first_seen(self.data), given),
            topics.topics_of(sections, vectors, origin, centres),
            np.ones(len(vectors), bool),
            lambda rows: topics.directions(vectors, rows, origin),
        )

    def moments(self, impressions: Rows, others: Sequence[Corpus] = ()) -> Iterator[Moment]:
        """In order of time. Each is valid until the next. `others` have the same articles."""
        times, size = self.data.times, len(self._vectors)
        if not len(impressions := impressions[times[impressions].argsort(kind="stable")]):
            return
        past = self.data.events_between(times[impressions[0]] - WINDOW, times[impressions[-1]])
        log, readers = Log(past), self.data.reader_ids()
        seen = np.zeros(size + 1, np.intp)  # as in the service, slot 0 serves all with no events
        state = SiteState(self.articles, Counts(size + 1), seen[:size])
        followers: Followers[int] = Followers()
        counted = paired = 0
        for impression, *relevance in self._with_relevance(impressions, [self.corpus, *others]):
            clock, start = float(times[impression]), counted
            if (counted := bisect_left(log.counted[:, 0], clock)) > start:
                at, *columns = log.counted[start:counted].T
                articles, places, added = np.array(columns, np.intp)
                amounts = (places == np.array(KINDS)[:, None]) * added
                seen[articles] = articles + 1
                state.counts.add(at // BUCKET * BUCKET, articles + 1, amounts)
            start, paired = paired, bisect_left(log.read_next[:, 0], clock)
            for at, *pair in log.read_next[start:paired].tolist():
                followers.add(at // BUCKET * BUCKET, *map(int, pair))

            history = self.data.histories[impression]
            reader = self._reader(log, followers, int(readers[impression]), history, clock)
            allowed = ~(self.articles.published >= clock) & ~(self._expires <= clock)
            allowed[history] = False
            clicked = self.data.slates[impression][self.data.labels[impression]]
            yield Moment(
                impression, clock, state, reader, allowed, clicked[allowed[clicked]], relevance
            )

    def _reader(
        self, log: Log, followers: Followers[int], reader: int, history: Rows, clock: float
    ) -> Reader:
        newest, last = (
            history[-self.corpus.model.config.history :],
            log.clicks.before(reader, clock),
        )
        shown, read = log.shown.before(reader, clock).articles[-SHOWN_LIMIT:], set(history.tolist())
        visiting = len(last.times) and clock - last.times[-1] <= VISIT
        return Reader(
            self.articles.topics[newest],
            self.articles.directions(newest) if len(newest) else None,
            Counter(row for row in shown.tolist() if row not in read),
            followers.of(int(last.articles[-1]), clock) if visiting else {},
            int(last.articles[-1]) if visiting else None,
        )

    def _with_relevance(self, impressions: Rows, corpora: list[Corpus]) -> Iterator[tuple]:  # type: ignore[type-arg]
        readers = [c.readers(c.gateformer, impressions).cpu().numpy() for c in corpora]
        pairs = [(r, c.vectors.cpu().numpy()) for r, c in zip(readers, corpora, strict=True)]
        for start in range(0, len(impressions), BATCH):
            batch = slice(start, start + BATCH)
            scores = [u[batch] / math.sqrt(u.shape[1]) @ articles.T for u, articles in pairs]
            yield from zip(impressions[batch].tolist(), *scores, strict=True)


def page_views(data: Dataset) -> Array:
    """Which impressions hold a click that this service did not bring about."""
    return (data.labels.sums() > 0) & ~data.were_served()


def spread(impressions: Rows, most: int) -> Rows:
    """At most so many, taken evenly."""
    return impressions[
        np.linspace(0, len(impressions) - 1, min(most, len(impressions))).astype(int)
    ]


def _first_seen(data: Dataset) -> Array:
    """When the log first has each article shown or clicked; NaN if it never does."""
    first, labels = np.full(len(data.articles), np.nan), data.labels.repacked()
    real = labels.values | np.repeat(~data.were_drawn(), labels.lengths)
    np.fmin.at(
        first, data.slates.repacked().values[real], np.repeat(data.times, labels.lengths)[real]
    )
    return first
