"""Ways to run a bundle's networks. All keep the contract in `base`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from model_store.bundle import Bundle
    from service.runtimes.base import Runtime

# Unless told before it is imported, ONNX Runtime reports to Microsoft and leaves files in TMPDIR.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def load_runtime(bundle: Bundle, name: str = "onnx", device: str = "cpu") -> Runtime:
    """Only the chosen runtime is imported, so that `onnx` needs no torch."""
    if device == "cuda":
        from service.runtimes.cuda.runtime import load_cuda_runtime

        return load_cuda_runtime(bundle, name)
    if name == "onnx":
        from service.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(bundle)
    from service.runtimes.torch import TorchRuntime

    return TorchRuntime(bundle, device)
