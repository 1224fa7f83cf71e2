"""The gate as training runs it: each article of a batch is read once, for all of its readers."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from model_store.networks.gate import Selection
from model_store.tokens import PADDING
from training.corpus import Corpus
from training.data.dataset import Rows


def select(corpus: Corpus, histories: list[Rows], judges: list[Rows] | None = None) -> Selection:
    """What `GateFormer.select` gives, in a fraction of the time.

    With `judges`, each history's keywords are chosen by the interest of another one.
    """
    articles = np.unique(np.concatenate([*histories, *(judges or [])]))
    numbers, mask = corpus.padded([articles.searchsorted(rows) for rows in histories])
    roles = corpus.tensor(corpus.gate_input.roles[articles])
    readers = torch.arange(len(histories), device=corpus.device)[:, None]
    own = importance(corpus, judges or histories, articles)[readers, numbers]
    return corpus.model.gateformer.gate.choose(own, roles[numbers] * mask[..., None])


def importance(corpus: Corpus, histories: list[Rows], articles: Rows) -> Tensor:
    """Eq. 4 → [B, n, L]: each token of these articles, as each of these readers judges it.

    `articles` is sorted and holds all that the histories do, so each is read only once.
    """
    reader, rows = corpus.model.gateformer, corpus.gate_input[articles]
    tokens, real = corpus.tensor(rows.tokens), corpus.tensor(rows.roles) != PADDING
    context = reader.gate.folded_context(reader.words.weight, tokens, real)
    numbers, mask = corpus.padded([articles.searchsorted(history) for history in histories])
    read = functional.embedding(numbers, reader.gate.articles(context, real))
    interest = functional.normalize(reader.gate.interest(read, mask.sum(1)).float())
    agreement = torch.einsum("bc,nlc->bnl", interest, context)
    return agreement / context.norm(dim=-1).clamp_min(1e-12)
