"""A data set as the events that a store would have counted."""

from dataclasses import dataclass

import numpy as np

from model_store.feed import counts, events
from model_store.feed.counts import Array
from training.data.dataset import Dataset, Rows


@dataclass(frozen=True)
class Events:
    """In order of time."""

    times: Array
    readers: Array
    articles: Array
    kinds: Array
    positions: Array

    def __getitem__(self, chosen: Array | slice) -> "Events":
        return Events(*(column[chosen] for column in vars(self).values()))

    def amounts(self) -> Array:
        """What each adds to each kind of count."""
        places, inverse = np.unique(self.positions, return_inverse=True)
        attention = [events.attention(None if place < 0 else place) for place in places.tolist()]
        amounts = np.zeros((len(counts.KINDS), len(self.times)))
        amounts[counts.IMPRESSIONS] = self.kinds == events.SITE_IMPRESSION
        amounts[counts.CLICKS] = self.kinds == events.SITE_CLICK
        amounts[counts.OWN_ATTENTION] = (self.kinds == events.OWN_IMPRESSION) * np.take(
            attention, inverse
        )
        amounts[counts.OWN_IMPRESSIONS] = self.kinds == events.OWN_IMPRESSION
        amounts[counts.OWN_CLICKS] = self.kinds == events.OWN_CLICK
        return amounts


class ByReader:
    """Some events, to be looked up by reader."""

    def __init__(self, some: Events) -> None:
        self.order = some.readers.argsort(kind="stable")
        self.events = some[self.order]

    def before(self, reader: int, time: float) -> Events:
        start, end = self.events.readers.searchsorted([reader, reader + 1])
        return self.events[start : start + self.events.times[start:end].searchsorted(time)]


class Log:
    def __init__(self, data: Dataset, impressions: Rows) -> None:
        """Of these impressions, which are in order of time."""
        every = _events(data, impressions)
        counted = _counted(every)
        clicked = np.isin(every.kinds, (events.SITE_CLICK, events.OWN_CLICK))
        self.counted = every[counted]
        self.clicks = ByReader(every[clicked])
        self.shown = ByReader(every[every.kinds == events.OWN_IMPRESSION])

        earlier, later = self.clicks.events[:-1], self.clicks.events[1:]
        followed = np.flatnonzero(
            (earlier.readers == later.readers)
            & (earlier.articles != later.articles)
            & (later.times - earlier.times <= events.VISIT)
            & (later.kinds == events.SITE_CLICK)
            & counted[clicked][self.clicks.order][1:]
        )
        followed = followed[later.times[followed].argsort(kind="stable")]
        self.read_next, self.read_before = later[followed], earlier.articles[followed]


def _events(data: Dataset, impressions: Rows) -> Events:
    labels = data.labels.only(impressions).repacked()
    owners = np.repeat(impressions, labels.lengths)
    # A click with nothing beside it, or beside drawn articles, is a page view and no impression.
    shown = np.flatnonzero(
        (~data.were_drawn() & (data.labels.sums() < data.labels.lengths))[owners]
    )
    entries = np.append(shown, np.flatnonzero(labels.values))
    clicked, owners = np.arange(len(entries)) >= len(shown), owners[entries]
    every = Events(
        data.times[owners],
        data.reader_numbers()[owners],
        data.slates.only(impressions).repacked().values[entries],
        (2 * data.were_served()[owners] + clicked).astype(np.int8),
        data.slate_positions().only(impressions).repacked().values[entries],
    )
    return every[every.times.argsort(kind="stable")]


def _counted(every: Events) -> Array:
    """`events.is_counted` for all at once."""
    keys = every.readers.astype(np.int64) << 32 | every.articles
    order = keys.argsort(kind="stable")
    kinds, firsts = every.kinds[order], keys[order].searchsorted(keys[order])

    def earlier(kind: int) -> Array:
        running = np.cumsum(kinds == kind) - (kinds == kind)
        return running - running[firsts]

    counted = np.zeros(len(keys), bool)
    for kind, most in enumerate(events.MOST_PER_READER):
        counted[order] |= (kinds == kind) & (earlier(kind) < most)
    counted[order] &= (kinds != events.SITE_CLICK) | (earlier(events.OWN_CLICK) == 0)
    return counted
