"""What a day with stock tools makes of the same checkpoint. The baseline servers run it.

It is given every advantage that needs no new code: precomputed vectors and tokens, no padding
beyond the batch's longest article, and an answer that holds only ids and scores.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.shape_inference import quant_pre_process
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor, nn

from gateformer.errors import warn
from loadtest.figures import interleaved
from model_store.bundle import ENCODINGS, WEIGHTS, Bundle
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.networks.pooling import masked_softmax
from model_store.tokens import PADDING, SELECTABLE, GateInput

Engine = Callable[[Histories], Any]
"""A batch → its readers' vectors [B, d]."""
QUANTISED = {
    "products": ["MatMul"],
    "and_lstm": ["MatMul", "LSTM"],
    "and_convolution": ["MatMul", "LSTM", "Conv"],
    "all": None,
}
"""Which operators go to int8. Not each is quicker so."""
LEAST_COSINE = 0.95
"""To PyTorch's vectors. It is lenient, so that a baseline may trade some accuracy for speed."""


class Reader(nn.Module):
    """With `topk` for the gate's stable sort, which ONNX lacks."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        self.network = Networks.load(bundle.config, bundle.path / WEIGHTS).gateformer

    def forward(self, tokens: Tensor, roles: Tensor, categories: Tensor, lengths: Tensor) -> Tensor:
        gate, selectable = self.network.gate, roles == SELECTABLE
        importance = gate.importance(self.network.words(tokens), roles != PADDING, lengths)
        best, places = importance.masked_fill(~selectable, -2).topk(gate.keywords)
        histories, kept = Histories(tokens, roles, categories, lengths), best > -2
        return self.network.read(histories, places, kept, masked_softmax(best, kept)).vector


class Ranker:
    def __init__(self, model: Path, engine: str) -> None:
        """`engine` is `eager`, `compiled` or the path of an ONNX file."""
        torch.set_num_threads(1)
        bundle = Bundle.open(model)
        articles, records = list(bundle.articles()), bundle.array(ENCODINGS)
        self.config, self.engine = bundle.config, load_engine(bundle, engine)
        self.row_of = {article.id: row for row, article in enumerate(articles)}
        self.vectors = records["vector"] / np.float32(self.config.width**0.5)
        categories = np.array([self.config.category_row(a.category) for a in articles], np.int32)
        self.rows = GateInput(records["tokens"].copy(), records["roles"].copy(), categories)
        for read in (1, 7):  # a size of 1 is compiled apart
            self.engine(self.batch([[a.id for a in articles[:read]]]))

    def rank(self, requests: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        readers = np.zeros((len(requests), self.config.width), np.float32)
        if known := [index for index, request in enumerate(requests) if request["history"]]:
            readers[known] = self.engine(self.batch([requests[i]["history"] for i in known]))
        answers = []
        for request, reader in zip(requests, readers, strict=True):
            ids = request["candidates"]
            scores = self.vectors[[self.row_of[id_] for id_ in ids]] @ reader
            ranked = sorted(zip(scores.tolist(), ids, strict=True), reverse=True)[: request["k"]]
            answers.append({"items": [{"id": id_, "score": score} for score, id_ in ranked]})
        return answers

    def batch(self, histories: Sequence[Sequence[str]]) -> Histories:
        rows = [[self.row_of[id_] for id_ in ids[-self.config.history :]] for ids in histories]
        return Histories.stack([self.rows[some] for some in rows]).trimmed(self.config.keywords)


def load_engine(bundle: Bundle, name: str) -> Engine:
    if name in ("eager", "compiled"):
        run: Any = Reader(bundle).eval()
        if name == "compiled":  # frozen into the graph, as PyTorch's guide to a CPU says
            run = torch.compile(run, dynamic=True, options={"freezing": True})
        return torch.no_grad()(lambda batch: run(*batch).numpy())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(name, options, providers=["CPUExecutionProvider"])
    return lambda batch: session.run(None, {k: v.numpy() for k, v in batch._asdict().items()})[0]


def fastest_export(model: Path, histories: Sequence[Sequence[str]], folder: Path) -> Path:
    """Of PyTorch's export, with and without ONNX Runtime's optimiser and each kind of int8."""
    bundle, eager = Bundle.open(model), Ranker(model, "eager")
    batches = [eager.batch([history]) for history in histories]
    plain, fused = folder / "float32.onnx", folder / "fused_float32.onnx"
    reader, first = Reader(bundle).eval(), batches[0]
    axes = {name: dict(enumerate("BNL"[: value.dim()])) for name, value in first._asdict().items()}
    torch.onnx.export(reader, first, plain, input_names=[*axes], dynamic_axes=axes, dynamo=False)
    optimize_model(str(plain), "bert", opt_level=0).save_model_to_file(str(fused))
    files = [plain, fused]
    for source in (plain, fused):
        quant_pre_process(source, ready := folder / "ready.onnx", skip_symbolic_shape=True)
        graph = onnx.load(ready).graph
        queries = {tensor.name for tensor in graph.initializer if len(tensor.dims) == 1}
        kept = [n.name for n in graph.node if n.op_type == "MatMul" and n.input[1] in queries]
        for name, operators in QUANTISED.items():
            files.append(source.with_stem(source.stem.replace("float32", f"int8_{name}")))
            # ONNX Runtime's guide advises these two where a CPU may lack VNNI.
            options: dict[str, Any] = {"per_channel": True, "reduce_range": True}
            options |= {"nodes_to_exclude": kept, "extra_options": {"DefaultTensorType": 1}}
            quantize_dynamic(ready, files[-1], operators, **options)

    expected = [eager.engine(batch)[0] for batch in batches[:20]]

    def agrees(engine: Engine) -> bool:
        pairs = zip((engine(batch)[0] for batch in batches[:20]), expected, strict=True)
        cosines = [a @ b / np.sqrt((a @ a) * (b @ b)) for a, b in pairs]
        return bool(np.mean(cosines) > LEAST_COSINE)

    engines = {}
    for file in files:
        try:
            engines[file.stem] = load_engine(bundle, str(file))
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            warn(f"this ONNX Runtime cannot run the stock export {file.stem}, so it is left out")
    times = interleaved({name: e for name, e in engines.items() if agrees(e)}, batches)
    if not any("int8" in name for name in times):
        raise RuntimeError("no export in int8 agrees with PyTorch, so the baseline would be unfair")
    return folder / f"{min(times, key=times.__getitem__)}.onnx"
