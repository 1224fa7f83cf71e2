"""Learn from histories which differences between articles matter to readers.

A log holds many times more pairs of articles read by one reader than clicks on slates. They give,
in closed form, the directions along which readers differ more than one reader's articles do.
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from training.corpus import Corpus, thinned
from training.data.dataset import Dataset, Rows

MOST_HISTORIES = 50_000
RIDGE = 3.0
"""Added to each direction's variance, in units of the mean variance."""
POWER = 0.3
"""A direction is stretched by its correlation within readers, to this power."""
PRIOR_READERS = 5.0
"""A correlation is raised by this over the number of readers, so that few change little."""
REDUNDANCY_RIDGE = 3.0


class CoReadingMetric(NamedTuple):
    """An article's vector v stands at `(v − origin) @ axes` under the co-reading metric."""

    axes: Tensor
    """[d, d]"""
    origin: Tensor
    """[d]: the mean of what was on offer, which a reader's choice is measured from."""

    @classmethod
    def neutral(cls, vectors: Tensor) -> Self:
        width = vectors.shape[1]
        return cls(torch.eye(width, device=vectors.device), vectors.new_zeros(width))

    def without_redundancy(self, vectors: Tensor, weights: Tensor) -> Tensor:
        """Reweigh histories [B, N, d], so that ten articles on one story count as fewer than ten.

        The new weights [B, N] make every article about as similar to their sum as `weights` asks,
        which is generalised max pooling. Padding has zero weight.
        """
        with torch.autocast(vectors.device.type, enabled=False):
            places = functional.normalize((vectors - self.origin) @ self.axes, dim=-1)
            places = places * (weights > 0)[..., None]
            ridge = REDUNDANCY_RIDGE * torch.eye(weights.shape[1], device=vectors.device)
            solved = torch.linalg.solve(places @ places.mT + ridge, weights.float())
            return solved / solved.sum(1, keepdim=True)


def learn_metric(corpus: Corpus, impressions: Rows) -> CoReadingMetric:
    """Regularised linear discriminant analysis, with each history as a class."""
    vectors, data = corpus.vectors, corpus.data
    sample = thinned(impressions, MOST_HISTORIES)
    origin = vectors.new_tensor(_offered(data, sample)) @ vectors
    histories = _distinct_histories(corpus, sample)
    if not histories:
        return CoReadingMetric(CoReadingMetric.neutral(vectors).axes, origin)

    between, total = covariances(vectors, *corpus.padded(histories))
    total.diagonal().add_(RIDGE * total.diagonal().mean() + 1e-9)
    variances, directions = torch.linalg.eigh(total)
    whitening = directions * variances.rsqrt()
    correlations, turned = torch.linalg.eigh(whitening.T @ between @ whitening)
    stretch = (correlations.clamp_min(0) + PRIOR_READERS / len(histories)) ** POWER
    axes = (whitening @ turned * stretch).float()
    # Scaled so that a history's mean keeps its length, which the learning rates assume.
    gain = (between @ (axes @ axes.T).double()).norm() / between.norm().clamp_min(1e-12)
    return CoReadingMetric(axes / gain.clamp_min(1e-6).sqrt().float(), origin)


def _offered(data: Dataset, impressions: Rows) -> NDArray[np.float64]:
    """Each article's share of what was on offer.

    Drawn rivals are what readers chose, not what they were offered, so those articles count alike.
    """
    were_drawn = data.were_drawn()[impressions]
    shown, drawn = (
        np.bincount(data.slates.only(rows).repacked().values, minlength=len(data.articles))
        for rows in (impressions[~were_drawn], impressions[were_drawn])
    )
    counts = shown + (drawn > 0) * drawn.sum() / max(np.count_nonzero(drawn), 1)
    return counts / counts.sum()


def _distinct_histories(corpus: Corpus, impressions: Rows) -> list[Rows]:
    """Of histories that begin alike, as one reader's do, the latest. Each has two articles."""
    latest = {corpus.data.histories[row][:4].tobytes(): row for row in impressions}
    histories = (np.unique(corpus.history(row)) for row in latest.values())
    return [history for history in histories if len(history) > 1]


def covariances(vectors: Tensor, rows: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Of two different articles of one history, and of one article with itself.

    A history of n articles counts √n times.
    """
    counts = mask.sum(1, keepdim=True)
    each = counts.rsqrt() / counts.sqrt().sum()
    sums = functional.embedding_bag(rows, vectors, per_sample_weights=mask.float(), mode="sum")

    def per_article(weights: Tensor) -> Tensor:
        return rows[mask].bincount(weights.expand_as(mask)[mask], len(vectors))[:, None]

    mean = (per_article(each) * vectors).sum(0)
    with_itself = (per_article(each / (counts - 1)) * vectors).T @ vectors
    between = (sums * each / (counts - 1)).T @ sums - with_itself
    total = (per_article(each) * vectors).T @ vectors
    return (between - mean.outer(mean)).double(), (total - mean.outer(mean)).double()
