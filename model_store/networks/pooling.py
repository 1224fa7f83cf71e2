"""How a sequence becomes one vector, in a way that can be split again."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Pooled(NamedTuple):
    """`vector = gain · (W · Σ weights·features + b)`, with the head's W and b."""

    vector: Tensor
    """[B, d]"""
    weights: Tensor
    """[B, T]"""
    features: Tensor
    """[B, T, F]"""
    gain: Tensor
    """[B, 1]"""


class Head(nn.Module):
    """The linear map after pooling. Normalisation and temperature fold into one gain."""

    def __init__(self, features: int, width: int, normalise: bool) -> None:
        super().__init__()
        self.normalise = normalise
        self.weight = nn.Parameter(torch.zeros(width, features), requires_grad=normalise)
        self.bias = nn.Parameter(torch.zeros(width), requires_grad=normalise)
        self.log_length = nn.Parameter(torch.tensor([math.log(5 * math.sqrt(width))]), normalise)
        nn.init.eye_(self.weight[:, -width:])

    def forward(self, weights: Tensor, features: Tensor) -> Pooled:
        """weights [B, T], features [B, T, F]."""
        raw = nn.functional.linear(weighted_sum(weights, features), self.weight, self.bias)
        gain = torch.ones_like(raw[:, :1])
        if self.normalise:
            gain = self.log_length.exp() / raw.norm(dim=-1, keepdim=True).clamp_min(1e-12)
        return Pooled(gain * raw, weights, features, gain)


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis where the mask is true; zeros for a row with no such place."""
    return logits.masked_fill(~mask, torch.finfo(logits.dtype).min).softmax(-1) * mask


def weighted_sum(weights: Tensor, vectors: Tensor) -> Tensor:
    """weights [..., T], vectors [..., T, d] → [..., d]."""
    return (weights.unsqueeze(-2) @ vectors).squeeze(-2)
