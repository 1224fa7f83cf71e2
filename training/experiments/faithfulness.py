"""Does a score depend on the keyword that its explanation credits most?"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from model_store.networks.gateformer import Histories
from model_store.tokens import CONTEXT, SELECTABLE, GateInput
from training.corpus import Corpus
from training.data.dataset import Rows
from training.experiments.contender import Measures


@torch.no_grad()
def muting_effects(corpus: Corpus, impressions: Rows, limit: int) -> Measures:
    """How far the relevance of each slate's top article falls when one of the reader's keywords is
    muted: the one that contributes most, or a random one. As in the service, the word is muted
    throughout the history, and the gate chooses again."""
    reader, config, rng = corpus.model.gateformer, corpus.model.config, np.random.default_rng(0)

    @cache
    def words_of(article: int) -> list[str]:
        pieces = corpus.tokenizer.pieces(corpus.data.articles[article])
        return [piece.word.casefold() for piece in pieces] + [""] * (config.tokens - len(pieces))

    def batch(*rows: GateInput) -> Histories:
        return Histories.stack(rows, corpus.device).trimmed(config.keywords)

    falls = []
    for impression in rng.permutation(impressions)[:limit]:
        history = corpus.history(impression)
        rows, words = corpus.gate_input[history], np.array([*map(words_of, history.tolist())])
        if not len(history) or len({*words[rows.roles == SELECTABLE]}) < 2:
            continue
        pooled, (_, places, kept, _) = reader(batch(rows))
        slate = corpus.vectors[corpus.data.slates[impression]] / math.sqrt(config.width)
        top = slate[(slate @ pooled.vector[0]).argmax()]
        values = (pooled.weights * (pooled.features @ (top @ reader.head.weight))).view_as(kept)
        shown = defaultdict[tuple[int, str], float](float)
        for _, article, rank in kept.nonzero().tolist():
            word = words[article, int(places[0, article, rank])]
            shown[article, word] += float(values[0, article, rank])
        chosen = max(shown, key=shown.__getitem__), [*shown][rng.integers(len(shown))]
        muted, _ = reader(batch(*(_muted(rows, words == word) for _, word in chosen)))
        falls.append(((pooled.vector - muted.vector) @ top).tolist())
    if not falls:
        return {}
    most, any_ = np.array(falls).T.copy()
    return {"fall_largest": most, "fall_random": any_, "fall_gap": most - any_}


def _muted(rows: GateInput, places: NDArray[np.bool_]) -> GateInput:
    return replace(rows, roles=np.where(places, np.minimum(rows.roles, CONTEXT), rows.roles))
