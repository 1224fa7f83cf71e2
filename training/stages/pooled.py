"""Fit the pooled encoder to clicks, against the frozen vectors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Task
from training.stages.clicks import catalogue_loss, click_loss
from training.stages.coreading import MOST_HISTORIES, CoReadingMetric

SAME_STORY = 0.25
"""The weight of plain similarity, which finds the next article on a story that was read."""
APPEAL = 1.8
"""The weight of what all readers click, against the reader's own history."""
CATALOGUE = 0.3
"""The weight of rivals from the whole catalogue, beside those of the slate."""
PRIOR_CLICKS = 100
"""With this many clicks, what all readers click counts for half."""


def pooled_task(corpus: Corpus, metric: CoReadingMetric, train: Rows, valid: Rows) -> Task:
    """The head starts by comparing a history with a candidate under the co-reading metric.

    That orders a slate, but is blind to what makes an article worth showing at all. So the start
    also has plain similarity, and a lean toward what is clicked.
    """
    encoder, coread, plain = corpus.model.pooled, metric.axes @ metric.axes.T, _whitening(corpus)
    with torch.no_grad():
        encoder.head.weight.copy_(coread + SAME_STORY * plain)
        encoder.head.bias.copy_(APPEAL * plain @ _appeal(corpus, train) - coread @ metric.origin)

    def loss(batch: Rows) -> Tensor:
        readers = corpus.pooled([corpus.history(row) for row in batch])
        wide = catalogue_loss(corpus, readers, batch)
        return click_loss(corpus, readers, batch) + CATALOGUE * wide

    parameters: dict[float, list[Any]] = {
        1.0: [encoder.head.weight, encoder.head.bias],
        3.0: [*encoder.hidden.parameters(), encoder.query.weight, encoder.head.log_length],
    }
    return Task(
        "fit pooled", train, loss, lambda: corpus.report(corpus.pooled, valid)["auc"], parameters
    )


def _whitening(corpus: Corpus) -> Tensor:
    """[d, d]: damps the directions in which articles vary most, and keeps an average one."""
    covariance = corpus.vectors.T.cov(correction=0)
    relative = covariance / covariance.diagonal().mean().clamp_min(1e-12)
    return 2 * torch.linalg.inv(relative + torch.eye(len(relative), device=corpus.device))


def _appeal(corpus: Corpus, impressions: Rows) -> Tensor:
    """[d]: the mean click, less the mean of all that was on offer, however seldom."""
    data, vectors = corpus.data, corpus.vectors
    clicks, offered = np.zeros(len(vectors)), np.zeros(len(vectors), bool)
    for row in impressions[:: -(-len(impressions) // MOST_HISTORIES)]:
        slate, clicked = data.slates[row], data.labels[row]
        clicks[slate[clicked]] += 1 / clicked.sum()
        offered[slate] = True
    excess = clicks - clicks.sum() * offered / offered.sum()
    return vectors.new_tensor(excess / (clicks.sum() + PRIOR_CLICKS)) @ vectors
