"""Adapt the MFT by masked token prediction and field alignment (OLEO §3.3)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from model_store.config import Backbone
from model_store.tokens import Fields
from training.corpus import Corpus
from training.data.dataset import Rows
from training.runner.loop import Task

MASKED_SHARE = 0.15
SWAPPED_SHARE = 0.5
CHECKED_TOKENS, CHECKED_HISTORY = 20_000, 5
"""A check encodes articles anew, so it reads only the end of each history, and so many tokens."""


def mft_task(corpus: Corpus, articles: Rows, valid: Rows, alignment: bool = True) -> Task:
    mft, shape = corpus.model.mft, corpus.model.config.backbone
    tokenizer = corpus.tokenizer
    # The decoder is the frozen word table. Both heads are dropped after adaptation.
    token_head = nn.Sequential(nn.Linear(shape.width, shape.width), nn.LayerNorm(shape.width))
    alignment_head = nn.Linear(shape.width, 2)
    heads = nn.ModuleList([token_head, alignment_head]).to(corpus.device)
    valid, valid_articles = _affordable(corpus, valid)
    # Only the catalogue's own tokens compete, which spares most of a multilingual vocabulary.
    known = corpus.tensor(np.unique(corpus.documents.values))
    decoder = mft.words.weight[known]

    def fields_of(rows: Rows) -> list[Fields]:
        return [tokenizer.fields(corpus.data.articles[row]) for row in rows]

    def loss(batch: Rows) -> Tensor:
        donors = articles[torch.randint(len(articles), (len(batch),)).numpy()]
        originals = fields_of(batch)
        samples = list(map(swap_a_field, originals, fields_of(donors))) if alignment else originals
        aligned = corpus.tensor([new == old for new, old in zip(samples, originals, strict=True)])
        documents = [np.array(tokenizer.document(sample)) for sample in samples]
        tokens, mask = corpus.padded([document[0] for document in documents])
        fields, _ = corpus.padded([document[1] for document in documents])

        corrupted, chosen = mask_tokens(tokens, mask, shape)
        chosen &= torch.isin(tokens, known)  # a swap can bring in what no document had room for
        states = mft.depths(corrupted, fields, mask)[-1]
        logits = token_head(states[chosen]) @ decoder.T
        hidden = torch.searchsorted(known, tokens[chosen])
        prediction = functional.cross_entropy(logits, hidden, reduction="sum")  # eq. 8
        misaligned = functional.cross_entropy(alignment_head(states[:, 0]), aligned)  # eq. 10
        return prediction / chosen.sum().clamp_min(1) + alignment * misaligned  # eq. 12

    def newest_mean(histories: Sequence[Rows]) -> Tensor:
        return corpus.mean([history[-CHECKED_HISTORY:] for history in histories])

    def validate() -> float:
        """What the vectors are for, and not the loss: how well their mean ranks clicks."""
        corpus.encode(valid_articles, recentre=True)
        return corpus.report(newest_mean, valid)["auc"]

    parameters = {1.0: mft.transformer.parameters(), 20.0: heads.parameters()}
    sizes = corpus.documents.lengths[articles]
    return Task("adapt MFT", articles, loss, validate, parameters, sizes, stops_early=True)


def _affordable(corpus: Corpus, impressions: Rows) -> tuple[Rows, Rows]:
    """The latest of them, and the articles that scoring those reads."""
    while True:
        articles = corpus.data.articles_of(impressions, CHECKED_HISTORY)
        if len(impressions) < 4 or corpus.documents.lengths[articles].sum() <= CHECKED_TOKENS:
            return impressions, articles
        impressions = impressions[len(impressions) // 4 :]


def swap_a_field(fields: Fields, donor: Fields) -> Fields:
    """Half the time, one field comes from the donor.

    Only a field that both have and that differs is swapped, and only where there is a second
    one for it to disagree with.
    """
    swappable = [
        field for field, own in enumerate(fields) if own and donor[field] and own != donor[field]
    ]
    if not swappable or sum(map(bool, fields)) < 2 or torch.rand(()) >= SWAPPED_SHARE:
        return fields
    swapped = swappable[int(torch.randint(len(swappable), ()))]
    return (*fields[:swapped], donor[swapped], *fields[swapped + 1 :])


def mask_tokens(tokens: Tensor, mask: Tensor, shape: Backbone) -> tuple[Tensor, Tensor]:
    """Choose 15% of the words. Of those, 80% become [MASK], 10% a random token and 10% stay."""
    words = mask & (tokens != shape.cls) & (tokens != shape.sep)
    choice, fate = torch.rand(2, *tokens.shape, device=tokens.device)
    chosen = words & (choice < MASKED_SHARE)
    replacement = torch.where(fate < 0.8, shape.mask, torch.randint_like(tokens, shape.vocabulary))
    return torch.where(chosen & (fate < 0.9), replacement, tokens), chosen
