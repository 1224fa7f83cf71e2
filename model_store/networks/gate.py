"""The gating module (GateFormer §3.2), which keeps a few keywords of each article."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from model_store.config import ModelConfig
from model_store.networks.pooling import masked_softmax, weighted_sum
from model_store.tokens import PADDING, SELECTABLE


class Selection(NamedTuple):
    importance: Tensor
    """[B, N, L]"""
    places: Tensor
    """[B, N, K]: where in its article each keyword stands, best first."""
    kept: Tensor
    """[B, N, K]: false where an article has fewer than K selectable tokens."""
    beta: Tensor
    """[B, N, K]"""


class Gate(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.keywords = config.keywords
        self.convolution = nn.Conv1d(config.width, config.channels, kernel_size=3, padding=1)
        self.query = nn.Parameter(torch.zeros(config.channels))
        self.lstm = nn.LSTM(config.channels, config.channels, batch_first=True)

    def forward(self, words: Tensor, roles: Tensor, lengths: Tensor) -> Selection:
        """words [B, N, L, d], roles [B, N, L], lengths [B]; histories are padded on the right."""
        return self.choose(self.importance(words, roles != PADDING, lengths), roles)

    def choose(self, importance: Tensor, roles: Tensor) -> Selection:
        # A stable sort gives a tie to the earlier token, as every runtime does.
        selectable = roles == SELECTABLE
        ranked = importance.masked_fill(~selectable, -2).argsort(descending=True, stable=True)
        places = ranked[..., : self.keywords]  # eq. 5
        kept = selectable.gather(-1, places)
        beta = masked_softmax(importance.gather(-1, places), kept)  # eq. 6
        return Selection(importance, places, kept, beta)

    def importance(self, words: Tensor, real: Tensor, lengths: Tensor) -> Tensor:
        """Eq. 4 → [B, N, L]."""
        context = self.context(words, real)
        interest = self.interest(self.articles(context, real), lengths)
        agreement = torch.einsum("bnlc,bc->bnl", context, interest)
        norms = context.norm(dim=-1) * interest.norm(dim=-1)[:, None, None]
        return agreement / norms.clamp_min(1e-12)

    def context(self, words: Tensor, real: Tensor) -> Tensor:
        """Eq. 1: words [B, N, L, d] → [B, N, L, C]."""
        padded = (words * real[..., None]).flatten(0, 1).transpose(1, 2)
        return self.convolution(padded).relu().transpose(1, 2).unflatten(0, real.shape[:2])

    def folded_context(self, table: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        """`context`, with one product for each distinct token: tokens [N, L] → [N, L, C].

        `table` holds the word vectors. Training uses this, since its batches repeat many tokens.
        """
        distinct, numbers = tokens.unique(return_inverse=True)
        taps = functional.pad(self.fold(table[distinct]).float().flatten(0, 1), (0, 0, 1, 0))
        neighbours = functional.pad((1 + numbers) * real, (1, 1)).unfold(1, 3, 1)
        rows = (3 * neighbours - 2 + torch.arange(3, device=tokens.device)).clamp_min(0)
        sums = functional.embedding_bag(rows.flatten(0, 1), taps, mode="sum", padding_idx=0)
        return sums.relu().unflatten(0, tokens.shape)

    def articles(self, context: Tensor, real: Tensor) -> Tensor:
        """Eq. 2 → [B, N, C]."""
        return weighted_sum(masked_softmax(context @ self.query, real), context)

    def interest(self, articles: Tensor, lengths: Tensor) -> Tensor:
        """Eq. 3 → [B, C]."""
        states = recur(self.lstm, articles)
        return states[torch.arange(states.shape[0], device=states.device), lengths - 1]

    def fold(self, words: Tensor) -> Tensor:
        """The convolution as look-ups: words [V, d] → [V, 3, C].

        Before the ReLU, token j's context is `t[j-1, 0] + t[j, 1] + t[j+1, 2]`, each row taken by
        token id and left out past the article's ends. The bias is in the middle table.
        """
        tables = torch.einsum("vd,cdw->vwc", words, self.convolution.weight).contiguous()
        tables[:, 1] += self.convolution.bias  # type: ignore[arg-type]
        return tables


def recur(network: nn.RNNBase, inputs: Tensor) -> Tensor:
    """The states [B, N, C], in the weights' own type even under mixed precision.

    Asked for bfloat16, cuDNN would run in float16, whose gradients vanish with no loss scaling. On
    a CPU, bfloat16 is too coarse for a memory that fades by under 1% a step.
    """
    with torch.autocast(inputs.device.type, enabled=False):
        return network(inputs.to(next(network.parameters()).dtype))[0]
