"""Does a score depend on the article that its explanation credits most?"""

import math

import numpy as np
import torch

from training.corpus import INFERENCE_BATCH, Corpus
from training.data.dataset import Rows
from training.experiments.contender import Measures


@torch.no_grad()
def removal_effects(corpus: Corpus, impressions: Rows, limit: int) -> Measures:
    """How far the relevance of each slate's top article falls when the history loses one article:
    the one whose keywords contribute most, or a random one."""
    reader, rng = corpus.model.gateformer, np.random.default_rng(0)
    usable = [row for row in impressions if corpus.readable(corpus.history(row)).sum() > 1]
    sample = rng.permutation(usable)[:limit]
    falls: list[list[float]] = [[], []]
    for start in range(0, len(sample), INFERENCE_BATCH):
        batch = sample[start : start + INFERENCE_BATCH]
        histories = [corpus.history(row) for row in batch]
        pooled, selection = reader(corpus.history_batch(histories))
        slates = [corpus.vectors[corpus.data.slates[row]] for row in batch]
        tops = [slate[(slate @ u).argmax()] for slate, u in zip(slates, pooled.vector, strict=True)]
        top = torch.stack(tops) / math.sqrt(corpus.model.config.width)
        terms = pooled.weights * (pooled.features @ (top @ reader.head.weight)[..., None])[..., 0]
        by_article = terms.view_as(selection.kept).sum(-1)
        largest = by_article.masked_fill(~selection.kept.any(-1), -math.inf).argmax(1).tolist()
        chance = rng.integers([len(history) for history in histories]).tolist()
        for fall, places in zip(falls, (largest, chance), strict=True):
            shorter = [np.delete(history, n) for history, n in zip(histories, places, strict=True)]
            fall += ((pooled.vector - corpus.gateformer(shorter)) * top).sum(1).tolist()
    if not falls[0]:
        return {}
    most, any_ = np.array(falls)
    return {"fall_largest": most, "fall_random": any_, "fall_gap": most - any_}
