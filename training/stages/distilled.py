"""Teach GateFormer to get from keywords what a teacher gets from whole articles' vectors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from model_store.networks.pooling import Pooled
from training.corpus import Corpus
from training.data.dataset import Rows
from training.recipe import MANY_CLICKS, ReaderSchedule
from training.runner.loop import Task, unfrozen
from training.stages.clicks import click_loss
from training.stages.coreading import CoReadingMetric
from training.stages.gate import gate_loss
from training.stages.pruning import copy_pruned
from training.stages.selection import select
from training.stages.worth import Worth

PER_ARTICLE, PER_WEIGHT = 0.3, 0.1
"""Matching each article's vector and weight says more per step than matching their sum."""
PRIOR_ARTICLES = 2.0
"""A history of this many articles counts for half, and the head's bias for the rest."""
SHORTENED = 0.3
"""The share of batches whose histories are cut short, since those cost little and say much."""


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
        rows, mask = self.corpus.padded(histories)
        _, weights, vectors, _ = self.corpus.model.pooled(self.corpus.vectors[rows], mask)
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


def distilled_task(
    corpus: Corpus,
    schedule: ReaderSchedule,
    metric: CoReadingMetric,
    worth: Worth | None,
    train: Rows,
    valid: Rows,
) -> Task:
    """Starts from the MFT's first layers and the teacher's head."""
    model, teacher = corpus.model, Teacher(corpus, metric)
    reader, articles = model.gateformer, corpus.shuffled_articles()
    copy_pruned(model.mft.transformer, reader.transformer)
    clicks = len(train) >= MANY_CLICKS if schedule.clicks is None else schedule.clicks
    worth = worth if schedule.supervision else None
    reader.gate.requires_grad_(bool(worth))
    with torch.no_grad():
        reader.head.weight[:, -model.config.width :] = teacher.head.weight
        reader.head.bias.copy_(teacher.head.bias)
        reader.head.log_length.copy_(teacher.head.log_length)

    def varied(history: Rows, newest: int | None) -> Rows:
        """So that there are more histories than the log has, and every article is in some."""
        if newest and corpus.readable(history[-newest:]).any():
            history = history[-newest:]
        swapped = torch.rand(len(history)) < 2 * schedule.swapped * torch.rand(())
        drawn = articles[torch.randint(len(articles), (len(history),)).numpy()]
        return np.where(swapped.numpy(), drawn, history)

    def loss(batch: Rows) -> Tensor:
        newest = int(torch.randint(1, 9, ())) if torch.rand(()) < SHORTENED else None
        histories = [varied(corpus.history(impression), newest) for impression in batch]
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
            total += schedule.supervision * gate_loss(corpus, worth, histories)
        if clicks and corpus.is_labelled(batch):
            total += clicks * click_loss(corpus, ours.vector, batch, schedule.negatives)
        return total

    def validate() -> float:
        if corpus.is_labelled(valid):
            return corpus.report(corpus.gateformer, valid)["auc"]
        taught = corpus.readers(lambda histories: teacher.read([*histories]).vector, valid)
        return float(teacher.agreement(corpus.readers(corpus.gateformer, valid), taught))

    body = [*reader.transformer.parameters(), reader.query]
    return Task(
        "fit GateFormer",
        train,
        loss,
        validate,
        {1.0: body, 0.1: [*reader.head.parameters(), *unfrozen(reader.gate)]},
        corpus.data.histories.lengths[train].clip(max=model.config.history),
        "AUC" if corpus.is_labelled(valid) else "agreement with the teacher",
        may_stay_untrained=False,  # the head starts by ignoring the transformer
    )
