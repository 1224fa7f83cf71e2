"""What a gate chooses: where its keywords stand, whether they differ by reader, and whether a
score depends on the one that its explanation credits most."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from model_store.networks.gateformer import Histories
from model_store.tokens import CONTEXT, SELECTABLE, GateInput
from training.corpus import Corpus, thinned
from training.data.dataset import Rows
from training.experiments.measures import Measures
from training.stages.selection import select

LONG_TITLE = 10
"""Words. A shorter title leaves the gate little to choose from."""
ARTICLES, READERS = 200, 100
ILLUSTRATED = 200


def illustration(corpus: Corpus, impressions: Rows) -> dict[str, Any]:
    """The share of keywords at each place, and the keywords of one longer article."""
    histories = [*filter(len, map(corpus.history, thinned(impressions, ILLUSTRATED)))]
    if not histories:
        return {}
    _, places, kept, _ = select(corpus, histories)
    counts = places[kept].bincount(minlength=corpus.model.config.tokens).double()
    shown = corpus.documents.lengths[histories[-1]].argmax()
    article = corpus.data.articles[histories[-1][shown]]
    spans = corpus.tokenizer.spans(article)
    chosen = (spans[place] for place in sorted(places[-1, shown][kept[-1, shown]].tolist()))
    return {
        "places": (counts / counts.sum()).tolist(),
        "article": " ".join(filter(None, [article.title, article.abstract])),
        "keywords": [getattr(article, field)[start:end] for field, start, end in chosen],
    }


def other_readers(histories: list[Rows]) -> list[Rows]:
    """For each history another one, at random. An empty one stays."""
    order = np.random.default_rng(0).permutation(np.flatnonzero([*map(len, histories)]))
    partner = dict(zip(order, np.roll(order, 1), strict=True))
    return [histories[partner.get(n, n)] for n in range(len(histories))]


def agreement(corpus: Corpus, histories: list[Rows]) -> Measures:
    """For each of some articles, put at the end of many histories: the percentage of those readers
    who get its commonest keywords. These are compared as whole words, in any order."""
    rng, articles = np.random.default_rng(0), corpus.data.articles
    long = [row for row, article in enumerate(articles) if len(article.title.split()) >= LONG_TITLE]
    rows = rng.permutation(long)[:ARTICLES]
    readers = [histories[n] for n in rng.permutation(len(histories)) if len(histories[n])][:READERS]
    if not long or not readers:
        return {}
    pieces = [corpus.tokenizer.pieces(articles[row]) for row in rows]
    counts = [Counter[frozenset[str]]() for _ in rows]
    for history in readers:
        ended = [np.append(history, row)[-corpus.model.config.history :] for row in rows]
        _, places, kept, _ = select(corpus, ended)
        for count, own, chosen, real in zip(
            counts, pieces, places[:, -1], kept[:, -1], strict=True
        ):
            count[frozenset(own[place].word for place in chosen[real].tolist())] += 1
    return {"agreement": np.array([100 * max(count.values()) / len(readers) for count in counts])}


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
