"""The pooled encoder: OLEO's NAML head, attention over the history's frozen vectors."""

from torch import Tensor, nn

from model_store.config import ModelConfig
from model_store.networks.pooling import Head, Pooled, masked_softmax


class PooledEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.hidden = nn.Linear(config.width, config.attention)
        self.query = nn.Linear(config.attention, 1, bias=False)
        self.head = Head(config.width, config.width, normalise=True)
        nn.init.zeros_(self.query.weight)

    def forward(self, vectors: Tensor, mask: Tensor) -> Pooled:
        """vectors [B, N, d], mask [B, N]. The result has T = N."""
        logits = self.query(self.hidden(vectors).tanh()).squeeze(-1)
        return self.head(masked_softmax(logits, mask), vectors)
