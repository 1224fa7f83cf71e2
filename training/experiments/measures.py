"""How well a row ranks: each slate (Tables 1 and 3), and all that a split shows (Table 2)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from model_store.bm25 import frequencies, weight
from model_store.tokens import PADDING, SELECTABLE, Floats, GateInput
from training import metrics
from training.corpus import Corpus
from training.data.dataset import Rows

DEPTHS = (10, 50, 100)
SHORTLIST = 500
"""Articles that keywords retrieve for the vectors to rank, in hybrid retrieval."""

Measures = dict[str, NDArray[Any]]
"""One value per impression, by name. Rows are paired on these."""
Query = tuple[Tensor, Tensor]
"""A reader's keywords, and the weight of each."""


def slate_measures(corpus: Corpus, impressions: Rows, slates: Sequence[Floats]) -> Measures:
    """MIND's metrics, and Table 3's: its P@k is the share of slates with a click in the top k."""
    values = []
    for impression, scores in zip(impressions, slates, strict=True):
        labels = corpus.data.labels[impression]
        ranks = metrics.click_ranks(scores, labels)
        citation = [ranks[0] <= 1, ranks[0] <= 5, metrics.ndcg(ranks, len(labels))]
        values.append([*metrics.impression_metrics(scores, labels), *citation])
    columns = 100 * np.ascontiguousarray(np.array(values).T)
    return dict(zip([*metrics.NAMES, "p1", "p5", "ndcg"], columns, strict=True))


def bm25(rows: GateInput) -> NDArray[Any]:
    """Each selectable token's weight in its article [articles, L], and 0 for the others."""
    real, first = rows.roles != PADDING, rows.roles == SELECTABLE
    holders = np.bincount(rows.tokens[first], minlength=rows.tokens.max() + 1)[rows.tokens]
    lengths = real.sum(1, keepdims=True) / real.sum(1).mean()
    return first * weight(frequencies(rows.tokens, rows.roles), holders, len(rows), lengths)


def recalls(
    corpus: Corpus, impressions: Rows, readers: Tensor, queries: Sequence[Query] = ()
) -> Measures:
    """Recall in percent at each depth: dense, and with `queries` sparse and hybrid too.

    A click that ties with others ranks last, so one that no keyword matches is not found.
    """
    data = corpus.data
    pool = np.unique(np.concatenate([data.slates[impression] for impression in impressions]))
    vectors, readers, rows = corpus.vectors[pool].cpu(), readers.cpu(), corpus.gate_input[pool]
    tokens, weights = torch.from_numpy(rows.tokens), torch.from_numpy(bm25(rows)).float()
    found: dict[str, list[float]] = {}
    for number, impression in enumerate(impressions):
        scores = {"dense": vectors @ readers[number]}
        if queries:
            query = torch.bincount(*queries[number], corpus.model.config.backbone.vocabulary)
            sparse = (query.float()[tokens] * weights).sum(1)
            bar = sparse.topk(min(SHORTLIST + 1, len(pool))).values[-1]
            scores["sparse"] = sparse.masked_fill(sparse <= 0, -torch.inf)
            scores["hybrid"] = scores["dense"].masked_fill(sparse <= bar, -torch.inf)
        clicks = pool.searchsorted(data.slates[impression][data.labels[impression]])
        for kind, values in scores.items():
            own = values[clicks].numpy()
            ranks = (values.numpy() >= own[:, None]).sum(1)
            for depth in DEPTHS:
                share = ((ranks <= depth) & np.isfinite(own)).mean()
                found.setdefault(f"{kind}{depth}", []).append(100 * share)
    return {name: np.array(values) for name, values in found.items()}
