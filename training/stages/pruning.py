"""Start the reader's slim transformer from the MFT's first layers."""

from typing import Any

import torch

from model_store.networks.transformer import Transformer


@torch.no_grad()
def copy_pruned(source: Transformer, target: Transformer) -> None:
    """Keep the attention heads and feed-forward units whose weights pass on the most."""
    weights = source.state_dict()
    whole: Any
    slim: Any
    for number, (whole, slim) in enumerate(zip(source.layers, target.layers, strict=False)):
        qkv = whole.qkv.weight.unflatten(0, (3, whole.heads, -1))
        mix = whole.mix.weight.unflatten(1, (whole.heads, -1))
        heads = (qkv[2].norm(dim=(1, 2)) * mix.norm(dim=(0, 2))).topk(slim.heads).indices
        strength = whole.up.weight.norm(dim=1) * whole.down.weight.norm(dim=0)
        units = strength.topk(slim.up.out_features).indices
        kept = {
            "qkv.weight": qkv[:, heads].flatten(0, 2),
            "qkv.bias": whole.qkv.bias.unflatten(0, (3, whole.heads, -1))[:, heads].flatten(),
            "mix.weight": mix[:, heads].flatten(1),
            "up.weight": whole.up.weight[units],
            "up.bias": whole.up.bias[units],
            "down.weight": whole.down.weight[:, units],
        }
        weights |= {f"layers.{number}.{name}": value for name, value in kept.items()}
    target.load_state_dict({name: weights[name] for name in target.state_dict()})
