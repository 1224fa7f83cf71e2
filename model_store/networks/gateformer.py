"""GateFormer (§3.3): a transformer over the keywords of a whole history."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from model_store.config import ModelConfig
from model_store.networks.gate import Gate, Selection
from model_store.networks.mft import MFT
from model_store.networks.pooling import Head, Pooled, masked_softmax
from model_store.networks.transformer import Transformer
from model_store.tokens import GateInput

TOPIC_GAIN = 2.0
"""The transformer reads each keyword's skip path too, at about the length of a word vector."""


class Histories(NamedTuple):
    """A batch of histories, oldest article first, padded on the right."""

    tokens: Tensor
    """[B, N, L]"""
    roles: Tensor
    """[B, N, L]"""
    categories: Tensor
    """[B, N]"""
    lengths: Tensor
    """[B]"""

    @classmethod
    def stack(cls, histories: Sequence[GateInput], device: torch.device | str = "cpu") -> Self:
        def padded(name: str) -> Tensor:
            rows = [torch.tensor(getattr(history, name)) for history in histories]
            return nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device, torch.long)

        lengths = torch.tensor([len(history) for history in histories], device=device)
        return cls(padded("tokens"), padded("roles"), padded("categories"), lengths)

    def trimmed(self, keywords: int) -> Self:
        """Without the places that are padding in every article."""
        longest = max(int(self.roles.count_nonzero(-1).max()), keywords)
        return self._replace(tokens=self.tokens[..., :longest], roles=self.roles[..., :longest])


class GateFormer(nn.Module):
    def __init__(self, config: ModelConfig, mft: MFT) -> None:
        super().__init__()
        self.keyword_gain = config.keyword_gain
        self.words = mft.words
        self.gate = Gate(config)
        if config.end_to_end:
            self.transformer, self.query, self.skip = mft.transformer, mft.query, None
        else:
            self.transformer = Transformer(
                config.backbone, config.reader_depth, config.reader_share
            )
            self.query = nn.Parameter(torch.zeros(config.width))
            self.skip = SkipPath(config)
        self.head = Head(config.features, config.width, normalise=not config.end_to_end)

    def forward(self, histories: Histories) -> tuple[Pooled, Selection]:
        """Each history needs at least one selectable token. The result has T = N·K."""
        selection = self.select(histories)
        return self.read(histories, selection.places, selection.kept, selection.beta), selection

    def select(self, histories: Histories) -> Selection:
        return self.gate(self.words(histories.tokens), histories.roles, histories.lengths)

    def read(self, histories: Histories, places: Tensor, kept: Tensor, beta: Tensor) -> Pooled:
        """The transformer and the head, given the gate's places, kept and beta [B, N, K]."""
        _, articles, keywords = places.shape
        tokens = histories.tokens.gather(-1, places).flatten(1)
        beta, kept = beta.flatten(1)[..., None], kept.flatten(1)
        # Positions count back from the newest click, so they mean the same in every history.
        age = histories.lengths[:, None] - 1 - torch.arange(articles, device=tokens.device)
        rank = torch.arange(keywords, device=tokens.device)
        positions = (age.clamp_min(0)[..., None] * keywords + rank).flatten(1)

        words = self.words(tokens) * (self.keyword_gain * beta)  # eq. 6
        if self.skip:
            categories = histories.categories.repeat_interleave(keywords, dim=1)
            topics = self.skip(tokens, categories, beta)
            words = words + TOPIC_GAIN * topics
        features = self.transformer(words, positions, torch.zeros_like(tokens), kept)  # eq. 7
        weights = masked_softmax(features @ self.query, kept)  # eq. 8
        return self.head(weights, torch.cat([features, topics], dim=-1) if self.skip else features)


class SkipPath(nn.Module):
    """What a keyword says about its article's vector, before any context is read.

    Both tables are statistics of the frozen vectors, so they need no clicks.
    """

    words: Tensor
    categories: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(config.backbone.vocabulary, config.width))
        self.register_buffer("categories", torch.zeros(len(config.categories) + 1, config.width))

    def forward(self, tokens: Tensor, categories: Tensor, beta: Tensor) -> Tensor:
        """tokens and categories [B, T], beta [B, T, 1] → [B, T, d]."""
        return self.categories[categories] + beta * self.words[tokens]
