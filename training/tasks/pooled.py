"""Fit the pooled encoder to clicks, against the frozen vectors."""

from typing import Any

from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.loop import Task
from training.tasks.clicks import click_loss


def pooled_task(corpus: Corpus, train: Rows, valid: Rows) -> Task:
    encoder = corpus.model.pooled

    def loss(batch: Rows) -> Tensor:
        return click_loss(corpus, corpus.pooled([corpus.history(row) for row in batch]), batch)

    parameters: dict[float, list[Any]] = {
        1.0: [encoder.head.weight, encoder.head.bias],
        3.0: [*encoder.hidden.parameters(), encoder.query.weight, encoder.head.log_length],
    }
    return Task(
        "fit pooled", train, loss, lambda: corpus.report(corpus.pooled, valid)["auc"], parameters
    )
