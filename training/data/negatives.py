"""Slates for logs that hold only clicks, and histories for publishers who have no log at all."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateformer.wire.article import Article
from model_store.feed.counts import DAY
from training.data.click_log import ClickLog
from training.data.dataset import Dataset, Negatives, Ragged, Rows, sections_of

DRAWN = 20
NEAR = 100
"""A click's rivals come from this many clicks on either side of it, and from within a day."""
CHUNK = 100_000


def with_negatives(log: ClickLog, kind: Negatives | None) -> Dataset:
    """By default a click stands against what was shown with it or else what others then read."""
    shown = log.impressions
    if kind == "shown" or (kind is None and not log.alone.any()):
        return shown
    passed_over = np.flatnonzero(shown.labels.sums() < shown.labels.lengths)
    if kind is not None or not len(passed_over):
        return _drawn(log.clicks, np.arange(len(log.clicks)), kind or "live")
    drawn = _drawn(log.clicks, np.flatnonzero(log.alone), "live")
    return replace(shown.only(passed_over).beside(drawn), negatives="mixed")


def _drawn(clicks: Dataset, rows: Rows, kind: Negatives) -> Dataset:
    """These clicks, each first in a slate of articles drawn for it."""
    chosen, rng = clicks.only(rows), np.random.default_rng(0)
    slates = np.empty((len(rows), 1 + DRAWN), np.int32)
    slates[:, 0] = chosen.slates.values
    if kind == "live":
        _draw_near(clicks, chosen.times, slates, rng)
    else:  # other readers' clicks, as a training batch would supply them
        slates[:, 1:] = rng.choice(slates[:, 0], (len(slates), DRAWN))

    # What the reader clicked at any time is no negative, and nothing is one twice.
    slates[:, 1:].sort()
    kept = slates >= 0
    kept[:, 2:] &= slates[:, 2:] != slates[:, 1:-1]
    readers = clicks.reader_ids().astype(np.int64) << 32
    pairs = np.sort(readers | clicks.slates.values)
    for start in range(0, len(slates), CHUNK):
        part = slice(start, start + CHUNK)
        drawn = readers[rows[part], None] | slates[part, 1:]
        kept[part, 1:] &= pairs.take(pairs.searchsorted(drawn), mode="clip") != drawn

    offsets = np.append(0, kept.sum(1).cumsum())

    def column(click: Any, others: Any) -> Ragged:
        values = np.full(offsets[-1], others)
        values[offsets[:-1]] = click
        return Ragged.packed(values, offsets)

    return replace(
        chosen,
        slates=Ragged.packed(slates[kept], offsets),
        labels=column(True, False),
        positions=chosen.positions and column(chosen.positions.values, np.int32(-1)),
        negatives=kind,
    )


def _draw_near(
    clicks: Dataset, moments: NDArray[Any], slates: NDArray[Any], rng: np.random.Generator
) -> None:
    """Draw from the clicks around each moment; -1 where that article was not live then.

    Such a rival is about as new and as popular as the click, so the reader's taste is what is left
    to learn. An undated article is live from its first click.
    """
    order = clicks.times.argsort(kind="stable")
    times, read = clicks.times[order], clicks.slates.values[order]
    starts, ends = clicks.dates("published_at"), clicks.dates("expires_at")
    distinct, first = np.unique(read, return_index=True)
    starts[distinct] = np.where(np.isnan(starts[distinct]), times[first], starts[distinct])
    for start in range(0, len(slates), CHUNK):
        now = moments[start : start + CHUNK, None]
        earliest = np.maximum(times.searchsorted(now) - NEAR, times.searchsorted(now - DAY))
        latest = np.minimum(times.searchsorted(now, "right") + NEAR, times.searchsorted(now + DAY))
        drawn = read[rng.integers(earliest, latest, (len(now), DRAWN))]
        live = (starts[drawn] <= now) & ~(ends[drawn] <= now)
        slates[start : start + CHUNK, 1:] = np.where(live, drawn, -1)


def simulated(articles: list[Article]) -> Dataset:
    """Histories with nothing shown: each reader keeps to a few sections, and strays at times."""
    rng, count = np.random.default_rng(0), int(np.clip(4 * len(articles), 200, 4000))
    sections = sections_of(articles)
    histories = []
    for length in rng.integers(1, 51, count):
        liked = np.flatnonzero(np.isin(sections, rng.choice(sections, rng.integers(1, 4))))
        strays = rng.integers(len(articles), size=length)
        histories.append(np.where(rng.random(length) < 0.8, rng.choice(liked, length), strays))
    slates, labels = Ragged.of([[]] * count), Ragged.of([[]] * count, bool)
    found = {"readers": 0, "clicks": 0}
    return Dataset(articles, np.zeros(count), Ragged.of(histories), slates, labels, "none", found)
