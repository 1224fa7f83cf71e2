"""The six downstream models of the OLEO paper, over article vectors of any origin.

Each maps history [B, N, w], mask [B, N] and candidates [B, R, w] to scores [B, R].
"""

import math

import torch
from torch import Tensor, nn

from model_store.networks.gate import recur
from model_store.networks.pooling import masked_softmax, weighted_sum

ATTENTION_HEADS = 4


class Additive(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """states [B, T, w], mask [B, T] → [B, w]."""
        return weighted_sum(masked_softmax(self.judge(states)[..., 0], mask), states)


class SelfAttentive(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, ATTENTION_HEADS, batch_first=True)
        self.pool = Additive(width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return self.pool(self.attention(states, states, states, ~mask, False)[0], mask)


class Mean(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return weighted_sum(mask / mask.sum(1, keepdim=True), states)


class Recurrent(nn.Module):
    """LSTUR's short-term half. Readers have no ids here, so there is no long-term one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return recur(self.gru, states)[torch.arange(len(states)), mask.sum(1) - 1]


class Sequential(nn.Module):
    """BST: a transformer layer over the history, with positions from the newest click."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(512, width))
        self.layer = nn.TransformerEncoderLayer(
            width, ATTENTION_HEADS, 4 * width, 0, batch_first=True
        )
        self.pool = Mean(width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        ages = mask.sum(1, keepdim=True) - mask.cumsum(1)
        return self.pool(self.layer(states + self.positions[ages], None, ~mask), mask)


class Matching(nn.Module):
    def __init__(self, reader: type[nn.Module], width: int) -> None:
        super().__init__()
        self.reader = reader(width)

    def forward(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        products = candidates @ self.reader(history, mask)[..., None]
        return products[..., 0] / math.sqrt(history.shape[-1])


class DCN(nn.Module):
    """Three cross layers beside a deep network, over the mean history and the candidate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pool, self.deep = Mean(width), _perceptron(2 * width, 2 * width, 1)
        self.crosses = nn.ModuleList(nn.Linear(2 * width, 2 * width) for _ in range(3))
        self.out = nn.Linear(2 * width, 1)

    def forward(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        reader = self.pool(history, mask)[:, None].expand_as(candidates)
        crossed = both = torch.cat([reader, candidates], dim=-1)
        for cross in self.crosses:
            crossed = both * cross(crossed) + crossed
        return (self.out(crossed) + self.deep(both))[..., 0]


class DIN(nn.Module):
    """Each candidate weighs the history for itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.activation, self.out = _perceptron(3 * width, 32, 1), _perceptron(3 * width, width, 1)

    def forward(self, history: Tensor, mask: Tensor, candidates: Tensor) -> Tensor:
        logits = self.activation(_paired(history[:, None], candidates[:, :, None]))[..., 0]
        reader = masked_softmax(logits, mask[:, None]) @ history
        return self.out(_paired(reader, candidates))[..., 0]


def _paired(left: Tensor, right: Tensor) -> Tensor:
    return torch.cat(torch.broadcast_tensors(left, right, left * right), dim=-1)


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
