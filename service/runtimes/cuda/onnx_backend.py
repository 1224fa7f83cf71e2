"""`--runtime onnx`: the gate's graph feeds the half-precision reader's without leaving the GPU."""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from model_store import bundle as files
from model_store.bundle import Bundle
from model_store.tokens import PADDING, SELECTABLE, Floats, GateInput, Ints
from service.runtimes.base import Outputs, Terms
from service.runtimes.cuda.batches import BATCH_SIZES, Batch, Shape
from service.runtimes.cuda.onnx_index import OnnxIndex
from service.runtimes.cuda.requirements import starting
from service.runtimes.cuda.runtime import CudaRuntime
from service.runtimes.cuda.sessions import ADVICE, Session, upload
from service.runtimes.index import Index


class OnnxBackend(CudaRuntime):
    def __init__(
        self, bundle: Bundle, device: str = "cuda", sizes: Sequence[int] = BATCH_SIZES
    ) -> None:
        """With `cpu`, the same graphs and bindings run on the CPU provider."""
        super().__init__(bundle.config, sizes)
        self.bundle, self._device = bundle, device
        with starting("the onnx runtime", ADVICE):
            if device == "cuda" and hasattr(onnxruntime, "preload_dlls"):
                onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip installed them
            self._gate = Session(bundle.path / files.GATE_GRAPH, device)
            self._reader = Session(bundle.path / files.reader_graph("fp16"), device)
            self._mft = Session(bundle.path / files.MFT_GRAPH, device)
            self._index_graphs = {
                name: Session(bundle.path / files.index_graph(name), device)
                for name in ("write", "scores", "search")
            }
            tables = bundle.gate_tables
            self._tables = {
                f"table{side}": upload(np.pad(tables[:, side], ((0, 1), (0, 0))), device)
                for side in range(3)
            }
            # A missing kernel or too little memory should stop the start, not a request.
            self.run(self.buckets.shapes()[0], [], split=False)

    def run(self, shape: Shape, histories: Sequence[GateInput], split: bool) -> Outputs:
        config = self.config
        batch = Batch.blank(shape, config).fill(histories)
        # The tables' extra row of zeros stands for padding and for the places past both ends.
        words = np.full((*shape, config.tokens + 2), config.backbone.vocabulary, np.int32)
        np.copyto(words[..., 1:-1], batch.tokens, where=batch.roles != PADDING)

        # Fused attention wants a reader's keywords first and padding last. The roles already say
        # how many each article will give, so the order is known before the gate has run.
        available = (batch.roles == SELECTABLE).sum(-1, keepdims=True)
        kept = (np.arange(config.keywords) < available).reshape(shape.readers, -1)
        order = np.argsort(~kept, axis=1, kind="stable").astype(np.int32)
        articles, ranks = np.divmod(order, config.keywords)
        counts = kept.sum(1, dtype=np.int32)

        inputs = {"words": words, "roles": batch.roles, "lengths": batch.lengths, "order": order}
        places, beta, tokens, ordered_beta = self._gate.run(
            self._tables | inputs, ["places", "beta"], ["ordered_tokens", "ordered_beta"]
        )
        inputs = {
            "tokens": tokens,
            "positions": (batch.lengths[:, None] - 1 - articles).clip(0) * config.keywords + ranks,
            "categories": np.take_along_axis(batch.categories, articles, axis=1),
            "beta": ordered_beta,
            "lengths": counts,
        }
        names = ["vector", "weights", "features", "gain"] if split else ["vector"]
        vectors, *rest = self._reader.run(inputs, names)
        terms = Terms._make([*rest, np.arange(kept.shape[1]) < counts[:, None]]) if split else None
        return Outputs(vectors, places, beta, terms)

    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        positions = np.indices(tokens.shape, np.int32)[1]
        inputs = {"tokens": tokens, "fields": fields, "positions": positions}
        return self._mft.run(inputs, ["vector"])[0]

    def new_index(self) -> Index:
        return OnnxIndex(self.config.width, self._index_graphs, self._device)
