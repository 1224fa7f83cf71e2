"""Fit the pooled encoder to clicks, against the frozen vectors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.recipe import MANY_CLICKS
from training.runner.loop import Task
from training.stages.appeal import appeal
from training.stages.clicks import catalogue_loss, click_loss
from training.stages.coreading import CoReadingMetric

CATALOGUE = 0.3
"""The weight of rivals from the whole catalogue, beside those of a slate that was shown.

Beside drawn ones, they would bring back what those leave out: which articles are old or unread."""


def pooled_task(corpus: Corpus, metric: CoReadingMetric, train: Rows, valid: Rows) -> Task:
    """The head starts by comparing a history with a candidate under the co-reading metric.

    A history's articles share their days as well as their reader, so that metric also stretches
    the stories of the week. With many clicks to learn from, a plain start lasts better.
    """
    encoder, were_shown = corpus.model.pooled, ~corpus.data.were_drawn()
    with torch.no_grad():
        trust = 1 / (1 + (len(train) / MANY_CLICKS) ** 2)
        plain = CoReadingMetric.neutral(corpus.vectors).axes
        encoder.head.weight.copy_(plain.lerp(metric.axes @ metric.axes.T, trust))
        encoder.head.bias.copy_(appeal(corpus, train) - encoder.head.weight @ metric.origin)

    def loss(batch: Rows) -> Tensor:
        readers = corpus.pooled([corpus.history(row) for row in batch])
        total = click_loss(corpus, readers, batch)
        if shown := np.flatnonzero(were_shown[batch]).tolist():
            wide = catalogue_loss(corpus, readers[shown], batch[shown])
            total += CATALOGUE * len(shown) / len(batch) * wide
        return total

    parameters: dict[float, list[Any]] = {
        1.0: [encoder.head.weight, encoder.head.bias],
        3.0: [*encoder.hidden.parameters(), encoder.query.weight, encoder.head.log_length],
    }
    return Task(
        "fit pooled", train, loss, lambda: corpus.report(corpus.pooled, valid)["auc"], parameters
    )
