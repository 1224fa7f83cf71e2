"""The Multi-field Transformer (OLEO §3.2), which reads each article once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gateformer.wire import TEXT_FIELDS
from model_store.config import ModelConfig
from model_store.networks.pooling import masked_softmax, weighted_sum
from model_store.networks.transformer import Transformer

CATEGORY = TEXT_FIELDS.index("category")


class MFT(nn.Module):
    centre: Tensor
    projection: Tensor

    def __init__(self, config: ModelConfig, words: nn.Embedding) -> None:
        super().__init__()
        self.normalise = not config.end_to_end
        self.pools_category = config.pools_category and self.normalise
        self.middle = slice(config.backbone.layers // 2, -1)
        self.words = words
        self.transformer = Transformer(config.backbone, config.backbone.layers)
        # A zero query is OLEO's mean pooling. Trained end to end, it is GateFormer's eq. 9.
        self.query = nn.Parameter(torch.zeros(config.width), requires_grad=config.end_to_end)
        self.register_buffer("centre", torch.zeros(config.width))
        pooled = config.features + self.pools_category * config.width
        self.register_buffer("projection", torch.eye(config.width, pooled))

    def forward(self, tokens: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        """tokens, fields and mask [B, T] → article vectors [B, d]."""
        return self.finish(self.pool(tokens, fields, mask))

    def depths(self, tokens: Tensor, fields: Tensor, mask: Tensor) -> list[Tensor]:
        """OLEO eq. 6 and 7 → the states [B, T, d] at each depth."""
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return self.transformer.depths(self.words(tokens), positions, fields, mask)

    def pool(self, tokens: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        """The last layer and, unless end to end, the middle layers and the category → [B, F].

        A sentence encoder's last layer drops much of a headline's manner, which readers go by. And
        an abstract drowns the category's few tokens, so their word vectors are pooled alone.
        """
        depths = self.depths(tokens, fields, mask)
        states, weights = depths[-1], masked_softmax(depths[-1] @ self.query, mask)
        if self.normalise:
            states = torch.cat([states, torch.stack(depths[self.middle]).sum(0)], dim=-1)
        pooled = weighted_sum(weights, states)
        if self.pools_category:
            shares = masked_softmax(torch.zeros_like(weights), mask & (fields == CATEGORY))
            pooled = torch.cat([pooled, weighted_sum(shares, self.words(tokens))], dim=-1)
        return pooled

    def finish(self, pooled: Tensor) -> Tensor:
        """Take away what all articles share, so that inner products tell them apart → [B, d]."""
        if not self.normalise:
            return pooled
        return functional.normalize(pooled @ self.projection.T - self.centre, dim=-1)
