"""Fit the pooled encoder to clicks, against the frozen vectors."""

import numpy as np
import torch
from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.recipe import MANY_CLICKS
from training.runner.loop import Task, Trainer
from training.stages.appeal import appeal
from training.stages.clicks import catalogue_loss, click_loss
from training.stages.coreading import CoReadingMetric, learn_metric

CATALOGUE = 0.3
"""The weight of rivals from the whole catalogue, beside those of a slate that was shown.

Beside drawn ones, they would bring back what those leave out: which articles are old or unread."""


def fit_pooled(trainer: Trainer) -> CoReadingMetric:
    """Returns the metric that the encoder started from."""
    corpus, encoder = trainer.corpus, trainer.corpus.model.pooled
    metric, were_shown = learn_metric(corpus, trainer.fitted), ~corpus.data.were_drawn()
    start_head(corpus, metric, trainer.fitted)

    def loss(batch: Rows) -> Tensor:
        readers = corpus.pooled([corpus.history(row) for row in batch])
        total = click_loss(corpus, readers, batch)
        if shown := np.flatnonzero(were_shown[batch]).tolist():
            wide = catalogue_loss(corpus, readers[shown], batch[shown])
            total += CATALOGUE * len(shown) / len(batch) * wide
        return total

    quick = [*encoder.hidden.parameters(), *encoder.query.parameters(), encoder.head.log_length]
    parameters = {1.0: [encoder.head.weight, encoder.head.bias], 3.0: quick}
    task = Task("fit pooled", trainer.fitted, loss, lambda: trainer.auc(corpus.pooled), parameters)
    trainer.learn("pooled", task)
    return metric


@torch.no_grad()
def start_head(corpus: Corpus, metric: CoReadingMetric, impressions: Rows) -> None:
    """It starts by comparing a history with a candidate under the co-reading metric.

    A history's articles share their days as well as their reader, so that metric also stretches
    the stories of the week. With many clicks to learn from, a plain start lasts better.
    """
    head, plain = corpus.model.pooled.head, CoReadingMetric.neutral(corpus.vectors).axes
    trust = 1 / (1 + (len(impressions) / MANY_CLICKS) ** 2)
    head.weight.copy_(plain.lerp(metric.axes @ metric.axes.T, trust))
    head.bias.copy_(appeal(corpus, impressions) - head.weight @ metric.origin)
