"""Adapt the MFT by masked token prediction and field alignment (OLEO §3.3)."""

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


def mft_task(corpus: Corpus, articles: Rows, valid: Rows, alignment: bool = True) -> Task:
    mft, shape = corpus.model.mft, corpus.model.config.backbone
    tokenizer = corpus.tokenizer
    # The decoder is the frozen word table. Both heads are dropped after adaptation.
    token_head = nn.Sequential(nn.Linear(shape.width, shape.width), nn.LayerNorm(shape.width))
    alignment_head = nn.Linear(shape.width, 2)
    heads = nn.ModuleList([token_head, alignment_head]).to(corpus.device)
    valid_articles = corpus.data.articles_of(valid, corpus.model.config.history)

    def fields_of(rows: Rows) -> list[Fields]:
        return [tokenizer.fields(corpus.data.articles[row]) for row in rows]

    def loss(batch: Rows) -> Tensor:
        donors = articles[torch.randint(len(articles), (len(batch),)).numpy()]
        originals = fields_of(batch)
        samples = list(map(swap_a_field, originals, fields_of(donors))) if alignment else originals
        aligned = [sample == original for sample, original in zip(samples, originals, strict=True)]
        documents = [np.array(tokenizer.document(sample)) for sample in samples]
        tokens, mask = corpus.padded([document[0] for document in documents])
        fields, _ = corpus.padded([document[1] for document in documents])

        corrupted, chosen = mask_tokens(tokens, mask, shape)
        states = mft.depths(corrupted, fields, mask)[-1]
        logits = token_head(states[chosen]) @ mft.words.weight.T
        prediction = functional.cross_entropy(logits, tokens[chosen], reduction="sum")  # eq. 8
        labels = torch.tensor(aligned, dtype=torch.long, device=corpus.device)
        misaligned = functional.cross_entropy(alignment_head(states[:, 0]), labels)  # eq. 10
        return prediction / chosen.sum().clamp_min(1) + alignment * misaligned  # eq. 12

    def validate() -> float:
        """What the vectors are for, and not the loss: how well their mean ranks clicks."""
        corpus.encode(valid_articles, recentre=True)
        return corpus.report(corpus.mean, valid)["auc"]

    parameters = {1.0: mft.transformer.parameters(), 20.0: heads.parameters()}
    sizes = corpus.documents.lengths[articles]
    return Task("adapt MFT", articles, loss, validate, parameters, sizes)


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
