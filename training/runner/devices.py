"""The `--device` flag of the offline commands."""

import torch

from gateformer.errors import InputError


def choose_device(name: str | None) -> torch.device:
    """The named device, checked by using it; by default a GPU where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"--device {name}: {str(error).splitlines()[0]}") from None
    return device
