"""Fit the pooled encoder to clicks, against the frozen vectors."""

from typing import Any

import torch
from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Task
from training.stages.clicks import click_loss
from training.stages.coreading import CoReadingMetric


def pooled_task(corpus: Corpus, metric: CoReadingMetric, train: Rows, valid: Rows) -> Task:
    """The head starts by comparing a history with a candidate under the co-reading metric."""
    encoder = corpus.model.pooled
    with torch.no_grad():
        encoder.head.weight.copy_(metric.axes @ metric.axes.T)
        encoder.head.bias.copy_(-encoder.head.weight @ metric.origin)

    def loss(batch: Rows) -> Tensor:
        return click_loss(corpus, corpus.pooled([corpus.history(row) for row in batch]), batch)

    parameters: dict[float, list[Any]] = {
        1.0: [encoder.head.weight, encoder.head.bias],
        3.0: [*encoder.hidden.parameters(), encoder.query.weight, encoder.head.log_length],
    }
    return Task(
        "fit pooled", train, loss, lambda: corpus.report(corpus.pooled, valid)["auc"], parameters
    )
