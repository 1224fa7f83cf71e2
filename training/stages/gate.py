"""Teach the gate which tokens say most about their article and its reader. It needs no clicks."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from model_store.tokens import SELECTABLE
from training.corpus import Corpus, thinned
from training.data.dataset import Rows
from training.runner.loop import Task, Trainer
from training.stages.coreading import CoReadingMetric
from training.stages.selection import importance
from training.stages.skip_path import fill_with_means

TO_ARTICLE, TO_READER = 0.09, 0.065
"""The spread of each part among an article's tokens. A cosine, as the gate gives, has room."""
SAMPLED_READERS, SAMPLED_ARTICLES = 64, 512
GROUP = 8
"""A batch has one reader for this many of its articles."""
SHORTENED = 0.3
"""The share of histories that are cut short, as new readers' are. They cost little and say much."""
STRANGERS = 0.5
"""How much the articles that a reader has not read count, beside those that they have."""


class Worth:
    """Of a token as a keyword, to one reader. Its two parts come from its row in the skip path.

    One is how far the row points toward its article, beyond the category. The other is its cosine
    with the reader's whole history, under the co-reading metric.
    """

    @torch.no_grad()
    def __init__(self, corpus: Corpus, metric: CoReadingMetric, impressions: Rows) -> None:
        self._corpus, rows, vectors, skip = corpus, corpus.gate_input, corpus.vectors, corpus.skip
        tokens, categories = corpus.tensor(rows.tokens), corpus.tensor(rows.categories)
        self._selectable = corpus.tensor(rows.roles) == SELECTABLE
        distinct, self._numbers = tokens.unique(return_inverse=True)
        self._words = functional.normalize(skip.words[distinct] @ metric.axes)
        self._places = functional.normalize((vectors - vectors.mean(0)) @ metric.axes)
        remainders = functional.normalize(vectors - skip.categories[categories])
        self._to_article = torch.stack([(skip.words[t] * remainders).sum(1) for t in tokens.T], 1)

        articles = corpus.shuffled_articles()[:SAMPLED_ARTICLES]
        readers = thinned(impressions, SAMPLED_READERS)
        to_reader = self._to_reader([*map(corpus.history, readers)], articles)
        self._to_article *= TO_ARTICLE / self._spread(self._to_article[articles], articles)
        self._words *= TO_READER / self._spread(to_reader, articles)

    def of(self, histories: list[Rows], articles: Rows) -> Tensor:
        """[B, n, L]: of each token of these articles, to each of these readers."""
        return self._to_article[articles] + self._to_reader(histories, articles)

    def loss(self, histories: list[Rows], others: Rows | None = None) -> Tensor:
        """Pull every token's importance to its worth, since top-K gives the unchosen no gradient.

        Each reader judges every article of the batch, so that an article is seen through many eyes.
        Only the order within an article matters, so a shift of all its tokens is no error.
        """
        articles = np.unique(np.concatenate(histories if others is None else [*histories, others]))
        gaps = importance(self._corpus, histories, articles) - self.of(histories, articles)
        errors = self._centred(gaps, articles).square().sum(-1)
        read = torch.as_tensor(np.array([np.isin(articles, rows) for rows in histories]))
        weights = (read / read.sum() + STRANGERS / read.numel()).to(errors.device)
        tokens = (weights * self._selectable[articles].sum(-1)).sum()
        return (weights * errors).sum() / tokens.clamp_min(1)

    def _centred(self, values: Tensor, articles: Rows) -> Tensor:
        """[..., n, L], less each article's mean, and 0 at a token that cannot be a keyword."""
        selectable = self._selectable[articles]
        values = values * selectable
        means = values.sum(-1, keepdim=True) / selectable.sum(-1, keepdim=True).clamp_min(1)
        return (values - means) * selectable

    def _to_reader(self, histories: list[Rows], articles: Rows) -> Tensor:
        readers = torch.stack([self._places[rows].sum(0) for rows in histories])
        distinct, numbers = self._numbers[articles].unique(return_inverse=True)
        return (functional.normalize(readers) @ self._words[distinct].T)[:, numbers]

    def _spread(self, values: Tensor, articles: Rows) -> Tensor:
        centred = self._centred(values, articles)[..., self._selectable[articles]]
        return centred.square().mean().sqrt().clamp_min(1e-6)


def fit_gate(trainer: Trainer, metric: CoReadingMetric) -> Worth:
    """A twentieth of the articles is held out of the batches, to choose the checkpoint."""
    corpus, fitted = trainer.corpus, trainer.fitted
    fill_with_means(corpus)
    worth = Worth(corpus, metric, fitted)
    gate, articles = corpus.model.gateformer.gate, corpus.shuffled_articles()
    held = articles[: max(1, len(articles) // 20)][:1000]
    judges = [*map(corpus.history, thinned(trainer.valid, SAMPLED_READERS))]
    start_as_mean(gate.lstm)

    def loss(batch: Rows) -> Tensor:
        readers = fitted[torch.randint(len(fitted), (math.ceil(len(batch) / GROUP),)).numpy()]
        return worth.loss([corpus.history(reader)[drawn_cut()] for reader in readers], batch)

    def validate() -> float:
        return -float(worth.loss(judges, held))

    task = Task("fit gate", articles[len(held) :], loss, validate, {1.0: gate.parameters()})
    trainer.learn("gate", task)
    return worth


def drawn_cut() -> slice:
    """Of a history: all of it, or by chance its newest few articles."""
    return slice(-int(torch.randint(1, 9, ())) if torch.rand(()) < SHORTENED else 0, None)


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
