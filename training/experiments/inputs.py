"""Where a baseline's article vectors come from. Each maps rows of articles [n] to [n, width]."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.corpus import Corpus, batches
from training.data.dataset import Rows
from training.experiments.heads import Additive

GROUP = 64
SHORTEST = 8
"""Funnel halves a sequence twice, so none may be shorter."""


class Ids(nn.Module):
    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(0.1 * torch.randn(len(corpus.vectors), width))

    def forward(self, rows: Rows) -> Tensor:
        return self.table[rows]


class Frozen(nn.Module):
    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.vectors, self.narrow = corpus.vectors, _narrowing(corpus.model.config.width, width)

    def forward(self, rows: Rows) -> Tensor:
        return self.narrow(self.vectors[rows])


class Text(nn.Module):
    """The backbone's word vectors, which stay fixed, under a small network that is learnt."""

    def __init__(self, corpus: Corpus, width: int, pool: type[nn.Module]) -> None:
        super().__init__()
        words = corpus.model.mft.words.weight.detach()
        self.words = functional.normalize(words - words.mean(0))
        self.corpus, self.narrow, self.pool = corpus, _narrowing(words.shape[1], width), pool(width)

    def forward(self, rows: Rows) -> Tensor:
        batch = self.corpus.history_batch([rows])
        mask = batch.roles[0] > 0
        mask[:, 0] = True  # an article may have no token at all
        return self.pool(self.narrow(self.words[batch.tokens[0]]), mask)


class Convolved(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution, self.pool = nn.Conv1d(width, width, 3, padding=1), Additive(width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return self.pool(self.convolution((states * mask[..., None]).mT).relu().mT, mask)


class Tuned(nn.Module):
    """A whole pretrained transformer that reads each article anew, under additive attention."""

    def __init__(self, corpus: Corpus, width: int, network: Any, tokenizer: Any) -> None:
        """With no tokenizer, as for a network that has no weights, it reads the gate's tokens."""
        super().__init__()
        self.corpus, self.network, self.tokenizer = corpus, network, tokenizer
        self.top = nn.ModuleList([nn.Linear(network.config.hidden_size, width), Additive(width)])

    def forward(self, rows: Rows) -> Tensor:
        """Articles of like length are read together, since padding would double the work."""
        order = self.corpus.documents.lengths[rows].argsort(kind="stable")
        return torch.cat([*map(self._read, batches(rows[order], GROUP))])[order.argsort()]

    def _read(self, rows: Rows) -> Tensor:
        corpus = self.corpus
        if self.tokenizer:
            articles = (corpus.data.articles[row] for row in rows)
            texts = [
                f"{article.title} {article.category} {article.abstract}" for article in articles
            ]
            inputs = tokenized(self.tokenizer, texts, corpus.model.config.tokens).to(corpus.device)
            tokens, mask = inputs["input_ids"], inputs["attention_mask"]
        else:
            batch = corpus.history_batch([rows])
            tokens, mask = batch.tokens[0] % self.network.config.vocab_size, batch.roles[0].sign()
        tokens, mask = (
            functional.pad(t, (0, max(0, SHORTEST - t.shape[1]))) for t in (tokens, mask)
        )
        states = self.network(input_ids=tokens, attention_mask=mask).last_hidden_state
        return self.top[1](self.top[0](states), mask > 0)


def tokenized(tokenizer: Any, texts: list[str], limit: int) -> Any:
    return tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")


def _narrowing(inputs: int, width: int) -> nn.Module:
    """From unit vectors to features of about unit variance, where the heads' defaults work."""
    linear = nn.Linear(inputs, width)
    nn.init.normal_(linear.weight)
    return linear
