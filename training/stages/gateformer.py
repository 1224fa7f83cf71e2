"""Fit GateFormer's transformer: to imitate a teacher, or end to end as in its paper."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from model_store.networks.networks import round_to_half
from model_store.networks.pooling import Pooled
from training.corpus import Corpus
from training.data.dataset import Rows
from training.recipe import MANY_CLICKS
from training.runner.loop import Task, Trainer
from training.stages.clicks import click_loss
from training.stages.coreading import CoReadingMetric
from training.stages.gate import Worth, drawn_cut
from training.stages.pruning import copy_pruned
from training.stages.selection import select
from training.stages.skip_path import fit_to_keywords

TASK = "fit GateFormer"
PER_ARTICLE, PER_WEIGHT = 0.3, 0.1
"""Matching each article's vector and weight says more per step than matching their sum."""
PRIOR_ARTICLES = 2.0
"""A history of this many articles counts for half, and the head's bias for the rest."""


class Teacher:
    """The pooled encoder, with repeated stories counted less and a short history trusted less.

    Both take reading one article in the light of the others, which the skip path cannot do.
    """

    def __init__(self, corpus: Corpus, metric: CoReadingMetric) -> None:
        self.corpus, self.metric, self.head = corpus, metric, corpus.model.pooled.head
        vectors = corpus.vectors - corpus.vectors.mean(0)
        variances, directions = torch.linalg.eigh(vectors.T @ vectors)
        self.spread = directions * variances.clamp_min(0).sqrt()
        """[d, d]: after it, two vectors' distance is that of their scores over all articles."""
        self.spread /= (vectors @ self.head.weight.detach().T @ self.spread).norm(dim=1).mean()

    @torch.no_grad()
    def read(self, histories: list[Rows]) -> Pooled:
        vectors, mask = self.corpus.history_vectors(histories)
        weights = self.corpus.model.pooled(vectors, mask).weights
        counts = mask.sum(1, keepdim=True)
        trusted = vectors * (counts / (counts + PRIOR_ARTICLES))[..., None]
        return self.head(self.metric.without_redundancy(vectors, weights), trusted)

    def agreement(self, ours: Tensor, taught: Tensor) -> Tensor:
        """The mean correlation between the scores that two sets of readers [B, d] give."""
        pair = ((readers @ self.spread).float() for readers in (ours, taught))
        return functional.cosine_similarity(*pair).mean()

    def article_error(self, ours: Pooled, head: Tensor, kept: Tensor, taught: Pooled) -> Tensor:
        """How far each article's keywords [B, N, K] fall from its vector, through either head."""
        features = ours.features.unflatten(1, kept.shape[1:]) * kept[..., None]
        real = kept.any(-1)
        articles = features.sum(2)[real] / kept[real].sum(-1, keepdim=True)
        errors = articles @ head.T - taught.features[real] @ self.head.weight.detach().T
        return (errors @ self.spread).float().square().sum(1).mean()


def distil(trainer: Trainer, metric: CoReadingMetric, worth: Worth | None) -> None:
    """Learn to get from the gate's keywords what the teacher gets from whole articles.

    After the skip path is fitted, the rest starts from the MFT's layers and the teacher's head.
    """
    corpus, schedule, fitted = trainer.corpus, trainer.recipe.gateformer, trainer.fitted
    fit_to_keywords(corpus, fitted)
    model, teacher = corpus.model, Teacher(corpus, metric)
    reader, articles = model.gateformer, corpus.shuffled_articles()
    copy_pruned(model.mft.transformer, reader.transformer)
    clicks = len(fitted) >= MANY_CLICKS if schedule.clicks is None else schedule.clicks
    worth = worth if schedule.supervision else None
    reader.gate.requires_grad_(bool(worth))
    with torch.no_grad():
        reader.head.weight[:, -model.config.width :] = teacher.head.weight
        reader.head.bias.copy_(teacher.head.bias)
        reader.head.log_length.copy_(teacher.head.log_length)

    def varied(history: Rows, cut: slice) -> Rows:
        """So that there are more histories than the log has, and every article is in some."""
        if corpus.readable(history[cut]).any():
            history = history[cut]
        swapped = torch.rand(len(history)) < 2 * schedule.swapped * torch.rand(())
        drawn = articles[torch.randint(len(articles), (len(history),)).numpy()]
        return np.where(swapped.numpy(), drawn, history)

    def loss(batch: Rows) -> Tensor:
        cut = drawn_cut()
        histories = [varied(corpus.history(impression), cut) for impression in batch]
        inputs, taught = corpus.history_batch(histories), teacher.read(histories)
        selection = select(corpus, histories)
        ours = reader.read(inputs, selection.places, selection.kept, selection.beta)
        error = teacher.article_error(ours, reader.head.weight, selection.kept, taught)
        disagreement = 1 - teacher.agreement(ours.vector, taught.vector)
        shares = ours.weights.view_as(selection.kept).sum(-1)
        misweighed = ((shares - taught.weights).square().sum(1) * inputs.lengths).mean()
        total = schedule.distillation * (
            disagreement + PER_ARTICLE * error + PER_WEIGHT * misweighed
        )
        if worth:
            total += schedule.supervision * worth.loss(histories)
        if clicks and corpus.is_labelled(batch):
            total += clicks * click_loss(corpus, ours.vector, batch, schedule.negatives)
        return total

    def validate() -> float:
        if corpus.is_labelled(valid := trainer.valid):
            return trainer.auc(corpus.gateformer)
        taught = corpus.readers(lambda histories: teacher.read([*histories]).vector, valid)
        return float(teacher.agreement(corpus.readers(corpus.gateformer, valid), taught))

    parameters = {
        1.0: [*reader.transformer.parameters(), reader.query],
        0.1: [*reader.head.parameters(), *reader.gate.parameters()],
    }
    sizes = corpus.data.histories.lengths[fitted].clip(max=model.config.history)
    # The head starts by ignoring the transformer, so that start is no checkpoint.
    task = Task(TASK, fitted, loss, validate, parameters, sizes, may_stay_untrained=False)
    trainer.learn("gateformer", task)


def fit_end_to_end(trainer: Trainer) -> None:
    """One transformer learns to read both the keywords and the candidates (eq. 9 to 11).

    If that transformer is already frozen, only the gate learns, against the frozen vectors.
    """
    corpus, schedule, model = trainer.corpus, trainer.recipe.gateformer, trainer.corpus.model
    frozen = not model.mft.query.requires_grad
    valid_articles = corpus.data.articles_of(trainer.valid, model.config.history)
    weight = schedule.clicks or 1

    def encode(articles: Rows) -> Tensor:
        return corpus.vectors[articles] if frozen else model.mft(*corpus.document_batch(articles))

    def loss(batch: Rows) -> Tensor:
        readers = corpus.gateformer([corpus.history(impression) for impression in batch])
        return weight * click_loss(corpus, readers, batch, schedule.negatives, encode)

    def validate() -> float:
        if not frozen:
            corpus.encode(valid_articles)
        return trainer.auc(corpus.gateformer)

    model.mft.words.requires_grad_(not frozen)
    parameters = {1.0: model.gateformer.parameters()}
    trainer.learn("gateformer", Task(TASK, trainer.fitted, loss, validate, parameters))
    round_to_half(model.mft.words.weight)
