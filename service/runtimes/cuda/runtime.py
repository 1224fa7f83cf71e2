"""`--device cuda`: histories in, batches of fixed shapes, vectors out."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from model_store.config import ModelConfig
from model_store.tokens import GateInput
from service.runtimes.base import EncodedReader, Outputs, Runtime
from service.runtimes.cuda.batches import Buckets, Shape
from service.runtimes.cuda.requirements import require_provider, require_triton

if TYPE_CHECKING:
    from model_store.bundle import Bundle


class CudaRuntime(Runtime):
    """Only `encode_articles` needs a `bundle`, so the rest runs on weights made on the spot."""

    folded = True

    def __init__(self, config: ModelConfig, sizes: Sequence[int]) -> None:
        self.config, self.buckets = config, Buckets(config.history, sizes)
        self.token_budget = self.encoding_budget = max(sizes) * config.history * config.keywords

    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        results: dict[int, EncodedReader] = {}
        for shape, members in self.buckets.plan([len(history) for history in histories]):
            began = time.perf_counter()
            outputs = self.run(shape, [histories[member] for member in members], split)
            # The host waits only once, so the gate's time cannot be told from the transformer's.
            seconds = {"transformer": (time.perf_counter() - began) / len(members)}
            results.update(zip(members, outputs.readers(len(members), seconds), strict=True))
        return [results[reader] for reader in range(len(histories))]

    def warm_up(self) -> None:
        """Every shape, since under ONNX Runtime cuDNN plans attention for each thread and shape."""
        for shape in self.buckets.shapes():
            self.run(shape, [], split=False)

    @abstractmethod
    def run(self, shape: Shape, histories: Sequence[GateInput], split: bool) -> Outputs:
        """The gate and the transformer over histories that fit this shape."""


def load_cuda_runtime(bundle: Bundle, name: str) -> CudaRuntime:
    if name == "onnx":
        require_provider()
        from service.runtimes.cuda.onnx_backend import OnnxBackend

        return OnnxBackend(bundle)
    require_triton()
    from model_store.bundle import WEIGHTS
    from model_store.networks.networks import Networks
    from service.runtimes.cuda.torch_backend import TorchBackend

    runtime = TorchBackend(Networks.load(bundle.config, bundle.path / WEIGHTS))
    runtime.bundle = bundle
    return runtime
