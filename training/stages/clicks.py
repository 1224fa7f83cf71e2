"""The click loss (GateFormer eq. 11), which both reader encoders learn from."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.corpus import Corpus
from training.data.dataset import Rows

CATALOGUE_RIVALS = 512


class Contests(NamedTuple):
    """Each click of a batch, followed by its rivals."""

    owners: list[int]
    """[n], the place in the batch of each click's impression."""
    rows: Tensor
    """[n, R]"""
    mask: Tensor
    """[n, R]"""
    weights: list[float]
    """[n]. As in the metrics, each impression counts once."""

    def loss(self, scores: Tensor) -> Tensor:
        """scores [n, R]."""
        losses = -scores.masked_fill(~self.mask, -math.inf).log_softmax(1)[:, 0]
        return losses @ losses.new_tensor(self.weights)


def click_loss(
    corpus: Corpus,
    readers: Tensor,
    impressions: Rows,
    negatives: int | None = None,
    encode: Callable[[Rows], Tensor] | None = None,
) -> Tensor:
    """The candidates' vectors are the frozen ones, unless `encode` makes them."""
    contests = contests_of(corpus, impressions, negatives)
    distinct, inverse = contests.rows.unique(return_inverse=True)
    vectors = encode(distinct.cpu().numpy()) if encode else corpus.vectors[distinct]
    scores = (readers[contests.owners] @ vectors.T).gather(1, inverse)
    return contests.loss(scores / math.sqrt(readers.shape[1]))


def catalogue_loss(corpus: Corpus, readers: Tensor, impressions: Rows) -> Tensor:
    """The same loss, with rivals that are drawn from the whole catalogue.

    A slate's articles were all good enough to be shown, so they cannot teach what is not.
    """
    data = corpus.data
    clicks, mask = corpus.padded([data.slates[row][data.labels[row]] for row in impressions])
    rivals = torch.randint(len(corpus.vectors), (CATALOGUE_RIVALS,)).to(corpus.device)
    readers = readers / math.sqrt(readers.shape[1])
    own = (corpus.vectors[clicks] * readers[:, None]).sum(-1)
    is_click = ((rivals == clicks[..., None]) & mask[..., None]).any(1)
    others = (readers @ corpus.vectors[rivals].T).masked_fill(is_click, -1e4).logsumexp(1)
    losses = functional.softplus(others[:, None] - own) * mask
    return (losses.sum(1) / mask.sum(1)).mean()


def contests_of(corpus: Corpus, impressions: Rows, negatives: int | None) -> Contests:
    """A click's rivals are the unclicked articles of its slate: all of them, or a sample.

    With in-batch negatives, they are the batch's other clicks instead.
    """
    owners, contests, weights = [], [], []
    data, in_batch = corpus.data, None
    if data.negatives == "batch" and len(impressions) > 1:
        in_batch = np.unique(data.slates.values[data.slates.starts[impressions]])
    for owner, impression in enumerate(impressions):
        slate, clicked = data.slates[impression], data.labels[impression]
        for click in slate[clicked]:
            rivals = slate[~clicked]
            if in_batch is not None:
                rivals = np.setdiff1d(in_batch, [click, *data.histories[impression]])
            elif negatives:
                rivals = np.resize(rivals[torch.randperm(len(rivals)).numpy()], negatives)
            owners.append(owner)
            contests.append(np.append(click, rivals))
            weights.append(1 / clicked.sum() / len(impressions))
    return Contests(owners, *corpus.padded(contests), weights)
