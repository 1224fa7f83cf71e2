"""Fit the pooled encoder to clicks, against the frozen vectors."""

from typing import Any

import torch
from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Task
from training.stages.appeal import appeal
from training.stages.clicks import catalogue_loss, click_loss
from training.stages.coreading import CoReadingMetric

CATALOGUE = 0.3
"""The weight of rivals from the whole catalogue, beside those of the slate."""


def pooled_task(corpus: Corpus, metric: CoReadingMetric, train: Rows, valid: Rows) -> Task:
    """The head starts by comparing a history with a candidate under the co-reading metric."""
    encoder = corpus.model.pooled
    with torch.no_grad():
        encoder.head.weight.copy_(metric.axes @ metric.axes.T)
        encoder.head.bias.copy_(appeal(corpus, train) - encoder.head.weight @ metric.origin)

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
