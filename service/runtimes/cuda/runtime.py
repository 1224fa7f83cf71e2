"""`--device cuda`: a bundle served by one of the two backends."""

from collections.abc import Sequence

from model_store.bundle import WEIGHTS, Bundle
from model_store.tokens import Floats, GateInput, Ints
from service.runtimes.base import EncodedReader, Runtime
from service.runtimes.cuda.backend import Backend
from service.runtimes.cuda.requirements import require_provider, require_triton
from service.runtimes.index import Index


class CudaRuntime(Runtime):
    folded = True

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle)
        self._backend = backend
        self.token_budget = self.encoding_budget = backend.token_budget

    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        return self._backend.read(histories, split)

    def warm_up(self) -> None:
        """Every shape, since under ONNX Runtime cuDNN plans attention for each thread and shape."""
        for shape in self._backend.buckets.shapes():
            self._backend.run(shape, [], split=False)

    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        return self._backend.run_mft(tokens, fields)

    def new_index(self) -> Index:
        return self._backend.new_index()


def load_cuda_runtime(bundle: Bundle, name: str) -> CudaRuntime:
    if name == "onnx":
        require_provider()
        from service.runtimes.cuda.onnx_backend import OnnxBackend

        return CudaRuntime(bundle, OnnxBackend(bundle))
    require_triton()
    from model_store.networks.networks import Networks
    from service.runtimes.cuda.torch_backend import TorchBackend

    return CudaRuntime(bundle, TorchBackend(Networks.load(bundle.config, bundle.path / WEIGHTS)))
