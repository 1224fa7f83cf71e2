"""Teach the gate which tokens say most about their article and its reader. It needs no clicks."""

import numpy as np
import torch
from torch import Tensor, nn

from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Task
from training.stages.selection import importance
from training.stages.worth import Worth

GROUP = 8
"""A batch has one reader for this many of its articles."""
SHORTENED = 0.3
"""The share of histories that are cut to their newest few articles, as new readers' are."""
STRANGERS = 0.5
"""How much the articles that a reader has not read count, beside those that they have."""


def gate_task(corpus: Corpus, worth: Worth, train: Rows, valid: Rows) -> Task:
    """A twentieth of the articles is held out of the batches, to choose the checkpoint."""
    gate, articles = corpus.model.gateformer.gate, corpus.shuffled_articles()
    held = articles[: max(1, len(articles) // 20)][:1000]
    judges = [*map(corpus.history, valid[:: -(-len(valid) // 64)])]
    start_as_mean(gate.lstm)

    def loss(batch: Rows) -> Tensor:
        readers = train[torch.randint(len(train), (-(-len(batch) // GROUP),)).numpy()]
        return gate_loss(corpus, worth, [*map(shortened, readers)], batch)

    def shortened(impression: int) -> Rows:
        newest = int(torch.randint(1, 9, ())) if torch.rand(()) < SHORTENED else 0
        return corpus.history(impression)[-newest:]

    def validate() -> float:
        return -float(gate_loss(corpus, worth, judges, held))

    parameters = {1.0: gate.parameters()}
    return Task("fit gate", articles[len(held) :], loss, validate, parameters, metric="score")


@torch.no_grad()
def start_as_mean(lstm: nn.LSTM) -> None:
    """Make the LSTM sum its inputs, and forget little.

    From PyTorch's own start it halves its memory at each article, and never learns to see a reader.
    """
    into, over, bias, other_bias = lstm.parameters()
    width = lstm.hidden_size
    for parameter in (into, over, bias, other_bias):
        parameter.zero_()
    bias[:width], bias[width : 2 * width] = -2, 5  # the input gate, and the forget gate
    into[2 * width : 3 * width] = torch.eye(width) - 1 / width


def gate_loss(
    corpus: Corpus, worth: Worth, histories: list[Rows], others: Rows | None = None
) -> Tensor:
    """Pull every token's importance to its worth, since top-K gives the unchosen no gradient.

    Each reader judges every article of the batch, so that one article is seen through many eyes.
    Only the order within an article matters, so a shift of all its tokens is no error.
    """
    articles = np.unique(np.concatenate(histories if others is None else [*histories, others]))
    wanted = worth.of(histories, articles)
    ours = importance(corpus, histories, articles)
    errors = worth.centred(ours - wanted, articles).square().sum(-1)
    read = torch.as_tensor(np.array([np.isin(articles, rows) for rows in histories]))
    weights = (read / read.sum() + STRANGERS / read.numel()).to(corpus.device)
    return (weights * errors).sum() / (
        weights * worth.selectable[articles].sum(-1)
    ).sum().clamp_min(1)
