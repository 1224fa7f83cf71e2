"""The Multi-field Transformer (OLEO §3.2), which reads each article once."""

import torch
from torch import Tensor, nn

from model_store.config import ModelConfig
from model_store.networks.pooling import masked_softmax, weighted_sum
from model_store.networks.transformer import Transformer


class MFT(nn.Module):
    centre: Tensor

    def __init__(self, config: ModelConfig, words: nn.Embedding) -> None:
        super().__init__()
        self.normalise = not config.end_to_end
        self.words = words
        self.transformer = Transformer(config.backbone, config.backbone.layers)
        # A zero query is OLEO's mean pooling. Trained end to end, it is GateFormer's eq. 9.
        self.query = nn.Parameter(torch.zeros(config.width), requires_grad=config.end_to_end)
        self.register_buffer("centre", torch.zeros(config.width))

    def forward(self, tokens: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        """tokens, fields and mask [B, T] → article vectors [B, d]."""
        return self.finish(self.pool(self.states(tokens, fields, mask), mask))

    def states(self, tokens: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        """OLEO eq. 6 and 7 → [B, T, d]."""
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return self.transformer(self.words(tokens), positions, fields, mask)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        """[B, T, d] → [B, d]."""
        return weighted_sum(masked_softmax(states @ self.query, mask), states)

    def finish(self, pooled: Tensor) -> Tensor:
        """Take away what all articles share, so that inner products tell them apart."""
        return nn.functional.normalize(pooled - self.centre, dim=-1) if self.normalise else pooled
