"""Fit the MFT's last step, which brings its pooled states down to one article vector."""

from collections.abc import Sequence

import torch
from torch import Tensor

from model_store.networks.mft import MFT

LEAST_SPREAD = 0.25


@torch.no_grad()
def fit_projection(mft: MFT, pooled: Tensor, weights: Sequence[float]) -> None:
    """Keep the d principal components of the articles' pooled states [n, F].

    Each part of d is first brought to a mean length of its weight.
    """
    width = len(mft.projection)
    centred = pooled - pooled.mean(0)
    lengths = centred.unflatten(1, (-1, width)).norm(dim=2).mean(0).clamp_min(1e-6)
    # Where nearly all articles share one category, another that comes later must not outweigh all.
    lengths[2:].clamp_(min=LEAST_SPREAD * float(pooled[:, 2 * width :].norm(dim=1).mean()))
    scale = (lengths.new_tensor(weights[: len(lengths)]) / lengths).repeat_interleave(width)
    scatter = (centred.T @ centred * scale * scale[:, None]).double()
    # Where too few articles span the space, the last layer fills it, so later ones lose nothing.
    scatter.diagonal()[:width] += 1
    components = torch.linalg.eigh(scatter).eigenvectors[:, -width:]
    # Turned back toward the last layer's axes: the sign index needs variance spread over all.
    left, _, right = torch.linalg.svd(components[:width])
    mft.projection.copy_(left @ right @ components.T * scale)
