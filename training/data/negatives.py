"""Slates for logs that hold only clicks, and histories for publishers who have no log at all."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateformer.wire.article import Article
from model_store.config import label_key
from model_store.live import HOUR
from training.data.click_log import ClickLog
from training.data.dataset import Dataset, Negatives, Ragged

DRAWN = 20
LIFETIME = 48 * HOUR
ENOUGH_IMPRESSIONS = 200
CHUNK = 100_000


def with_negatives(log: ClickLog, kind: Negatives | None) -> Dataset:
    """By default the log's own impressions, where there are enough of them to learn from."""
    rankable = int(log.impressions.rankable().sum())
    if kind is None:
        kind = "shown" if rankable >= min(ENOUGH_IMPRESSIONS, len(log.clicks) / 20) else "live"
    if kind == "shown":
        return log.impressions
    clicks, rng = log.clicks, np.random.default_rng(0)
    slates = np.empty((len(clicks), 1 + DRAWN), np.int32)
    slates[:, 0] = clicks.slates.values
    if kind == "live":
        _draw_live(clicks, slates, rng)
    else:  # other readers' clicks, as a training batch would supply them
        slates[:, 1:] = rng.choice(slates[:, 0], (len(slates), DRAWN))

    # What the reader clicked at any time is no negative, and nothing is one twice.
    slates[:, 1:].sort()
    kept = slates >= 0
    kept[:, 2:] &= slates[:, 2:] != slates[:, 1:-1]
    pairs = np.sort(log.readers << 32 | slates[:, 0])
    for start in range(0, len(slates), CHUNK):
        rows = slice(start, start + CHUNK)
        drawn = log.readers[rows, None] << 32 | slates[rows, 1:]
        kept[rows, 1:] &= pairs.take(pairs.searchsorted(drawn), mode="clip") != drawn
    labels = np.broadcast_to(np.arange(1 + DRAWN) == 0, slates.shape)
    offsets = np.append(0, kept.sum(1).cumsum())
    return replace(
        clicks,
        slates=Ragged.packed(slates[kept], offsets),
        labels=Ragged.packed(labels[kept], offsets),
        negatives=kind,
    )


def _draw_live(clicks: Dataset, slates: NDArray[Any], rng: np.random.Generator) -> None:
    """Draw evenly from the articles that were live at each click; -1 where a draw was not.

    An article is live from its publication or, if undated, its first click, until two days after
    the later of that and its last click, or until it expires.
    """
    published, expires = clicks.dates("published_at"), clicks.dates("expires_at")
    first, last = np.full((2, len(published)), np.nan)
    np.fmin.at(first, slates[:, 0], clicks.times)
    np.fmax.at(last, slates[:, 0], clicks.times)
    starts = np.where(np.isnan(published), first, published)
    ends = np.fmin(np.fmax(starts, last) + LIFETIME, expires)

    slates[:, 1:] = -1
    order = clicks.times.argsort(kind="stable")
    for hour in np.split(order, 1 + np.flatnonzero(np.diff(clicks.times[order] // HOUR))):
        times = clicks.times[hour, None]
        if len(pool := np.flatnonzero((starts <= times[-1]) & (ends > times[0]))):
            drawn = rng.choice(pool, (len(hour), DRAWN))
            slates[hour, 1:] = np.where((starts[drawn] <= times) & (ends[drawn] > times), drawn, -1)


def simulated(articles: list[Article]) -> Dataset:
    """Histories with nothing shown: each reader keeps to a few sections, and strays at times."""
    rng, count = np.random.default_rng(0), int(np.clip(4 * len(articles), 200, 4000))
    _, sections = np.unique([label_key(a.category) for a in articles], return_inverse=True)
    histories = []
    for length in rng.integers(1, 51, count):
        liked = np.flatnonzero(np.isin(sections, rng.choice(sections, rng.integers(1, 4))))
        strays = rng.integers(len(articles), size=length)
        histories.append(np.where(rng.random(length) < 0.8, rng.choice(liked, length), strays))
    slates, labels = Ragged.of([[]] * count), Ragged.of([[]] * count, bool)
    found = {"readers": 0, "clicks": 0}
    return Dataset(articles, np.zeros(count), Ragged.of(histories), slates, labels, "none", found)
