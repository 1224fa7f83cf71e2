"""The click loss (GateFormer eq. 11), which both reader encoders learn from."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows


def click_loss(
    corpus: Corpus,
    readers: Tensor,
    impressions: Rows,
    negatives: int | None = None,
    encode: Callable[[Rows], Tensor] | None = None,
) -> Tensor:
    """Each click against the unclicked articles of its slate: all of them, or a sample.

    With in-batch negatives, the rivals are the batch's other clicks instead. The candidates'
    vectors are the frozen ones, unless `encode` makes them.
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
            weights.append(1 / clicked.sum())  # as in the metrics, each impression counts once
    rows, mask = corpus.padded(contests)
    distinct, inverse = rows.unique(return_inverse=True)
    vectors = encode(distinct.cpu().numpy()) if encode else corpus.vectors[distinct]
    scores = (readers[owners] @ vectors.T).gather(1, inverse) / math.sqrt(readers.shape[1])
    losses = -scores.masked_fill(~mask, -math.inf).log_softmax(1)[:, 0]
    return losses @ losses.new_tensor(weights) / len(impressions)
