"""The three networks of a bundle, around one word table."""

from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from model_store.config import ModelConfig
from model_store.networks.gateformer import GateFormer
from model_store.networks.mft import MFT
from model_store.networks.pooled import PooledEncoder


class Networks(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.mft = MFT(config, nn.Embedding(config.backbone.vocabulary, config.width))
        self.gateformer = GateFormer(config, self.mft)
        self.pooled = PooledEncoder(config)

    @classmethod
    def load(cls, config: ModelConfig, weights: Path, device: torch.device | str = "cpu") -> Self:
        model = cls(config).requires_grad_(False).eval()
        stored = model.stored(weights)
        for name, tensor in model.tensors().items():
            tensor.copy_(stored[name])
        return model.to(device)

    def stored(self, weights: Path) -> dict[str, Tensor]:
        """A bundle's tensors. Format 1 pools the last layer alone, as a new projection does."""
        return {"mft.projection": self.mft.projection} | load_file(weights)

    def tensors(self) -> dict[str, Tensor]:
        """Each tensor once: one that two networks share goes by the first of its names."""
        return dict(self.named_parameters()) | dict(self.named_buffers())


@torch.no_grad()
def round_to_half(table: Tensor) -> Tensor:
    """In place, so that a model computes what its bundle will. Returns what the bundle stores."""
    table.copy_(stored := table.half())
    return stored
