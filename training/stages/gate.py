"""Teach the gate which tokens say most about their article. It needs no clicks."""

import numpy as np
from torch import Tensor

from model_store.networks.gate import Selection
from model_store.networks.gateformer import Histories
from model_store.tokens import SELECTABLE
from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Task

GROUP = 8
"""Articles that the gate reads together as one made-up history."""


def gate_task(corpus: Corpus, worth: Tensor) -> Task:
    """A twentieth of the articles is held out to choose the checkpoint."""
    articles = corpus.shuffled_articles()
    held = articles[: max(1, len(articles) // 20)][:1000]

    def loss(batch: Rows) -> Tensor:
        histories = grouped(batch)
        inputs = corpus.history_batch(histories)
        selection = corpus.model.gateformer.select(inputs)
        return gate_loss(selection, worth[corpus.padded(histories)[0]], inputs)

    parameters = {1.0: corpus.model.gateformer.gate.parameters()}
    fitted = articles[len(held) :]
    sizes = corpus.documents.lengths[fitted]
    return Task("fit gate", fitted, loss, lambda: -float(loss(held)), parameters, sizes, "score")


def grouped(articles: Rows) -> list[Rows]:
    return np.split(articles, range(GROUP, len(articles), GROUP))


def gate_loss(selection: Selection, worth: Tensor, inputs: Histories) -> Tensor:
    """Pull every token's importance to its worth, since top-K gives the unchosen no gradient."""
    errors = (selection.importance - worth[..., : inputs.roles.shape[-1]]).square()
    return errors[inputs.roles == SELECTABLE].mean()
