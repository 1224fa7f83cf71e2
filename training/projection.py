"""Fit the MFT's last step, which brings two pooled states down to one article vector."""

import torch
from torch import Tensor

from model_store.networks.mft import MFT


@torch.no_grad()
def fit_projection(mft: MFT, pooled: Tensor, middle_weight: float) -> None:
    """Keep the d principal components of the articles' pooled states [n, 2d]."""
    width = len(mft.projection)
    centred = pooled - pooled.mean(0)
    lengths = centred.unflatten(1, (2, width)).norm(dim=2).mean(0).clamp_min(1e-6)
    scale = (lengths.new_tensor([1, middle_weight]) / lengths).repeat_interleave(width)
    scatter = (centred.T @ centred * scale * scale[:, None]).double()
    # Where too few articles span the space, the last layer fills it, so later ones lose nothing.
    scatter.diagonal()[:width] += 1
    components = torch.linalg.eigh(scatter).eigenvectors[:, -width:]
    # Turned back toward the last layer's axes: the sign index needs variance spread over all.
    left, _, right = torch.linalg.svd(components[:width])
    mft.projection.copy_(left @ right @ components.T * scale)
