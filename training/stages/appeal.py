"""What all readers click, whatever their history. It is part of each reader encoder's bias."""

import numpy as np
import torch
from torch import Tensor

from model_store.networks.networks import Networks
from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Trainer

OVER_SLATE, OVER_ALL = 2.0, 0.5
"""The weights of a click's lead over its own slate, and over all that was on offer."""
RIDGE = 0.3
"""Added to each direction's variance, in units of the mean variance."""
NEWEST = 5000
"""Impressions that count, since tastes in news pass."""
PRIOR_IMPRESSIONS = 100
"""With this many, the result counts for half."""


def appeal(corpus: Corpus, impressions: Rows) -> Tensor:
    """[d]: Fisher's discriminant of the clicks against their rivals. Impressions are in time order.

    A slate's articles were all good enough to be shown. So the rivals also include, once each,
    all the articles that any slate held.
    """
    data, vectors, newest = corpus.data, corpus.vectors, impressions[-NEWEST:]
    clicks, shown = np.zeros((2, len(vectors)))
    for row in newest:
        slate, clicked = data.slates[row], data.labels[row]
        clicks[slate[clicked]] += 1 / clicked.sum()
        shown[slate] += 1 / len(slate)
    evenly = (shown > 0) * len(newest) / np.count_nonzero(shown)
    excess = OVER_SLATE * (clicks - shown) + OVER_ALL * (clicks - evenly)
    lead = vectors.new_tensor(excess / (len(newest) + PRIOR_IMPRESSIONS)) @ vectors
    covariance = vectors.T.cov(correction=0)
    covariance /= covariance.diagonal().mean().clamp_min(1e-12)
    covariance.diagonal().add_(RIDGE)
    return torch.linalg.solve(covariance, lead)


def catch_up(trainer: Trainer) -> list[float]:
    """Add the appeal of the validation days, which are the nearest to tomorrow, and return it.

    From here on, those days cannot judge the model.
    """
    corpus, fitted = trainer.corpus, trainer.fitted
    change = appeal(corpus, np.append(fitted, trainer.valid)) - appeal(corpus, fitted)
    add_appeal(corpus.model, change)
    return change.tolist()


@torch.no_grad()
def add_appeal(model: Networks, change: Tensor) -> None:
    """To both reader encoders, bar one that was trained end to end and so has no bias."""
    for head in (model.pooled.head, model.gateformer.head):
        if head.normalise:
            head.bias.add_(change)
