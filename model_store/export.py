"""The networks as ONNX graphs, written with ONNX Runtime's fused operators.

A graph reads one unpadded sequence, or a padded batch with its lengths. Its float32 tensors are
references into the bundle's safetensors file, so they are stored once and mapped from there.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from model_store.bundle import WEIGHTS, tensor_places
from model_store.networks.model import Model
from model_store.networks.transformer import Transformer
from model_store.tokens import PADDING, SELECTABLE

FUSED = {"MultiHeadAttention", "SkipLayerNormalization", "BiasGelu", "DynamicQuantizeMatMul"}

INT8_LIMIT = 63
"""Seven bits: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which could saturate."""


def export_mft(model: Model, path: Path) -> None:
    """tokens, fields and positions [B, T], with no padding → vector [B, d], in float32."""
    graph, mft = Graph(model, path, "fp32"), model.mft
    tokens, fields, positions = (graph.input(name) for name in ("tokens", "fields", "positions"))
    words = graph.op("Gather", graph.weight(mft.words.weight), tokens)
    field_vectors = graph.op("Gather", graph.weight(mft.transformer.fields.weight), fields)
    states = graph.transformer(mft.transformer, words, positions, field_vectors)
    vector = graph.weighted_sum(graph.pooling_weights(states, mft.query), states)
    if mft.normalise:
        vector = graph.op("Sub", vector, graph.weight(mft.centre))
        vector = graph.op("Div", vector, graph.length(vector))
    graph.save(vector=vector)


def export_interest(model: Model, path: Path) -> None:
    """The gate's LSTM (eq. 3): articles [N, 1, C] → interest [1, 1, C], in float32."""
    graph, lstm = Graph(model, path, "fp32"), model.gateformer.gate.lstm
    articles = graph.input("articles", TensorProto.FLOAT, ("N", 1, lstm.input_size))
    graph.save(interest=graph.last_state(lstm, articles))


def export_reader(model: Model, path: Path, precision: str) -> None:
    """The gate's keywords → the fields of `Pooled`.

    Inputs are tokens, positions, categories and beta [B, T]. The `int8` graph takes one reader,
    because its scales would depend on batch mates; `fp16` takes a batch and its `lengths` [B],
    and brings with it the other graphs that only a GPU runs.
    """
    graph, reader = Graph(model, path, precision), model.gateformer
    tokens, positions, categories = map(graph.input, ("tokens", "positions", "categories"))
    beta = graph.op("Unsqueeze", graph.input("beta", TensorProto.FLOAT), graph.axes(-1))
    lengths = graph.input("lengths", shape=("B",)) if precision == "fp16" else ""

    scale = graph.op("Mul", beta, graph.constant(np.float32(reader.keyword_gain)))
    words = graph.op("Mul", graph.op("Gather", graph.weight(reader.words.weight), tokens), scale)
    field = graph.constant(reader.transformer.fields.weight[0])
    features = graph.transformer(reader.transformer, words, positions, field, lengths)
    weights = graph.pooling_weights(features, reader.query, beta if lengths else "")
    if reader.skip:
        word_rows = graph.op("Gather", graph.weight(reader.skip.words), tokens)
        category_rows = graph.op("Gather", graph.weight(reader.skip.categories), categories)
        skip = graph.op("Add", category_rows, graph.op("Mul", word_rows, beta))
        features = graph.op("Concat", features, skip, axis=-1)

    head = reader.head
    pooled = graph.weighted_sum(weights, features)
    raw = graph.op("Gemm", pooled, graph.weight(head.weight), graph.weight(head.bias), transB=1)
    length = graph.length(raw)
    gain = graph.op(
        "Div", graph.constant(head.log_length.exp()) if head.normalise else length, length
    )
    graph.save(vector=graph.op("Mul", raw, gain), weights=weights, features=features, gain=gain)
    if precision == "fp16":
        export_gate(model, path.with_name("gate.onnx"))
        export_index(model, path.parent)


def export_gate(model: Model, path: Path) -> None:
    """The folded gate over a padded batch → places and beta [B, N, K], in float32.

    `words` [B, N, L + 2] are the tokens between two margins, as rows of `table0` to `table2`;
    margins and padding name a row of zeros. `order` [B, N·K] arranges each reader's keywords in
    `ordered_tokens` and `ordered_beta`.
    """
    graph, gate, config = Graph(model, path, "fp32"), model.gateformer.gate, model.config
    op, axes, length = graph.op, graph.axes, config.tokens
    words = graph.input("words", shape=("B", "N", length + 2))
    roles = op("Cast", graph.input("roles", shape=("B", "N", length)), to=TensorProto.FLOAT)
    lengths, order = graph.input("lengths", shape=("B",)), graph.input("order")

    def floats(value: Any) -> str:
        return graph.constant(np.asarray(value, np.float32))

    def ones_where(condition: str) -> str:
        return op("Cast", condition, to=TensorProto.FLOAT)

    def total(value: str) -> str:
        return op("ReduceSum", value, axes(-1), keepdims=0)

    def softmax(logits: str, mask: str) -> str:
        return op("Mul", op("Softmax", op("Where", mask, logits, floats(-1e30))), ones_where(mask))

    windows = [op("Slice", words, axes(side), axes(side + length), axes(2)) for side in range(3)]
    tables = [graph.input(f"table{i}", TensorProto.FLOAT, ("V", config.channels)) for i in range(3)]
    left, middle, right = (op("Gather", *pair) for pair in zip(tables, windows, strict=True))
    context = op("Relu", op("Add", op("Add", left, middle), right))  # eq. 1
    logits = op("Squeeze", op("MatMul", context, graph.constant(gate.query[:, None])), axes(-1))
    weights = op("Unsqueeze", softmax(logits, op("Greater", roles, floats(PADDING))), axes(2))
    articles = op("Squeeze", op("MatMul", weights, context), axes(2))  # eq. 2
    interest = graph.last_state(gate.lstm, op("Transpose", articles, perm=[1, 0, 2]), lengths)
    interest = op("Reshape", interest, graph.constant(np.array([-1, 1, 1, config.channels])))
    squares = op("Mul", *(total(op("Mul", value, value)) for value in (context, interest)))
    norms = op("Max", op("Sqrt", squares), floats(1e-12))
    importance = op("Div", total(op("Mul", context, interest)), norms)  # eq. 4
    importance = op("Where", op("Equal", roles, floats(SELECTABLE)), importance, floats(-2))

    # A token's rank is how many beat it. Unlike TopK, that breaks ties alike on every provider.
    own, other = (op("Unsqueeze", importance, axes(axis)) for axis in (3, 2))
    earlier, higher = floats(np.tri(length, k=-1)), ones_where(op("Greater", other, own))
    ranks = op("Unsqueeze", total(op("Where", op("Equal", other, own), earlier, higher)), axes(2))
    picks = ones_where(op("Equal", ranks, floats(np.arange(config.keywords)[:, None])))  # eq. 5
    places = op("Cast", total(op("Mul", picks, floats(np.arange(length)))), to=TensorProto.INT32)
    values = op("GatherElements", importance, places, axis=2)
    beta = softmax(values, op("Greater", values, floats(-2)))  # eq. 6
    tokens, ordered_beta = (
        op("GatherElements", op("Flatten", value), order, axis=1)
        for value in (op("GatherElements", windows[1], places, axis=2), beta)
    )
    kept = op("Greater", ordered_beta, floats(0))
    tokens = op("Where", kept, tokens, graph.constant(np.int32(0)))  # no word has the zero row
    kinds = dict.fromkeys(["places", "ordered_tokens"], TensorProto.INT32)
    graph.save(kinds, places=places, beta=beta, ordered_tokens=tokens, ordered_beta=ordered_beta)


def export_index(model: Model, folder: Path) -> None:
    """Three graphs with no weights, which write, score and search `vectors` [R, d] on a device."""
    for name in ("write", "scores", "search"):
        graph = Graph(model, folder / f"index.{name}.onnx", "fp32")
        vectors = graph.input("vectors", TensorProto.FLOAT, ("R", model.config.width))
        if name == "write":
            graph.save(copy=vectors)
            continue
        query = graph.input("query", TensorProto.FLOAT, (model.config.width,))
        if name == "scores":
            rows = graph.input("rows", TensorProto.INT64, ("S",))
            graph.save(scores=graph.op("MatMul", graph.op("Gather", vectors, rows), query))
            continue
        bias = graph.input("bias", TensorProto.FLOAT, ("R",))
        allowed = graph.op("Greater", bias, graph.constant(np.float32(-np.inf)))
        values = graph.op("Add", graph.op("MatMul", vectors, query), bias)
        count = graph.input("count", TensorProto.INT64, (1,))
        inputs = [graph.op("Where", allowed, values, bias), count]
        graph.nodes.append(helper.make_node("TopK", inputs, ["values", "best"], sorted=0))
        graph.save({"rows": TensorProto.INT64}, rows="best")


class Graph:
    """Collects nodes. Each method returns the name of the value that it adds."""

    def __init__(self, model: Model, path: Path, precision: str) -> None:
        self.path, self.precision = path, precision
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.tensors: dict[str, TensorProto] = {}
        self.names = {id(tensor): name for name, tensor in model.tensors().items()}
        self.places = tensor_places(path.parent / WEIGHTS)

    def transformer(
        self, network: Transformer, words: str, positions: str, fields: str, lengths: str = ""
    ) -> str:
        """`Transformer.forward`. Only its layers run in the graph's precision."""
        places = self.op("Gather", self.weight(network.positions.weight), positions)
        states = self.op(
            "SkipLayerNormalization",
            self.op("Add", words, fields),
            places,
            *map(self.weight, network.norm.parameters()),
            epsilon=network.norm.eps,
        )
        states = self.lowered(states)
        layer: Any
        for layer in network.layers:
            qkv = self.product(states, layer.qkv)
            attended = self.op(
                "MultiHeadAttention",
                *self.split_in_three(qkv),
                self.lowered(self.weight(layer.qkv.bias)),
                lengths,
                num_heads=layer.heads,
            )
            states = self.residual(attended, layer.mix, states, layer.mix_norm)
            bias = self.lowered(self.weight(layer.up.bias))
            inner = self.op("BiasGelu", self.product(states, layer.up), bias)
            states = self.residual(inner, layer.down, states, layer.down_norm)
        return self.op("Cast", states, to=TensorProto.FLOAT) if self.precision == "fp16" else states

    def last_state(self, lstm: nn.LSTM, steps: str, lengths: str = "") -> str:
        """[N, B, C] → the hidden state at the end of each sequence [1, B, C]."""

        def reordered(*names: str) -> str:
            """PyTorch keeps the four gates in the order i, f, g, o, and ONNX in i, o, f, g."""
            parts = [getattr(lstm, name).chunk(4)[gate] for name in names for gate in (0, 3, 1, 2)]
            return self.constant(torch.cat(parts)[None])

        matrices = reordered("weight_ih_l0"), reordered("weight_hh_l0")
        inputs = [steps, *matrices, reordered("bias_ih_l0", "bias_hh_l0"), lengths]
        node = helper.make_node("LSTM", inputs, ["", "last"], hidden_size=lstm.hidden_size)
        self.nodes.append(node)
        return "last"

    def residual(self, value: str, linear: nn.Linear, skip: str, norm: nn.LayerNorm) -> str:
        vectors = (self.lowered(self.weight(v)) for v in (norm.weight, norm.bias, linear.bias))
        product = self.product(value, linear)
        return self.op("SkipLayerNormalization", product, skip, *vectors, epsilon=norm.eps)

    def product(self, value: str, linear: nn.Linear) -> str:
        """A linear layer without its bias, which the next fused operator adds."""
        if self.precision != "int8":
            matrix = self.op("Transpose", self.lowered(self.weight(linear.weight)))
            return self.op("MatMul", value, matrix)
        scales = linear.weight.abs().amax(1).clamp_min(1e-12) / INT8_LIMIT
        steps = (linear.weight.T / scales).round().to(torch.int8)
        return self.op("DynamicQuantizeMatMul", value, self.constant(steps), self.constant(scales))

    def pooling_weights(self, states: str, query: Tensor, beta: str = "") -> str:
        """[B, T, d] → [B, T]. Where `beta` is given, its zeros mark padding."""
        logits = self.op("MatMul", states, self.constant(query[:, None]))
        if beta:
            real = self.op("Greater", beta, self.constant(np.float32(0)))
            logits = self.op("Where", real, logits, self.constant(np.float32(-np.inf)))
        return self.op("Softmax", self.op("Squeeze", logits, self.axes(-1)), axis=-1)

    def weighted_sum(self, weights: str, vectors: str) -> str:
        row = self.op("Unsqueeze", weights, self.axes(1))
        return self.op("Squeeze", self.op("MatMul", row, vectors), self.axes(1))

    def length(self, vectors: str) -> str:
        norm = self.op("ReduceL2", vectors, self.axes(-1))
        return self.op("Max", norm, self.constant(np.float32(1e-12)))

    def lowered(self, value: str) -> str:
        return self.op("Cast", value, to=TensorProto.FLOAT16) if self.precision == "fp16" else value

    def split_in_three(self, value: str) -> list[str]:
        parts = [f"{value}.{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [value], parts, axis=-1, num_outputs=3))
        return parts

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name, domain = f"{kind}{len(self.nodes)}", "com.microsoft" if kind in FUSED else ""
        self.nodes.append(helper.make_node(kind, inputs, [name], name, domain=domain, **attributes))
        return name

    def input(
        self, name: str, kind: int = TensorProto.INT32, shape: tuple[str | int, ...] = ("B", "T")
    ) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def weight(self, tensor: Tensor) -> str:
        name = self.names[id(tensor)]
        offset, shape = self.places[name]
        proto = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT)
        proto.data_location = TensorProto.EXTERNAL
        for key, value in {"location": WEIGHTS, "offset": offset, "length": tensor.nbytes}.items():
            proto.external_data.add(key=key, value=str(value))
        self.tensors[name] = proto
        return name

    def constant(self, value: Any) -> str:
        name = f"constant{len(self.tensors)}"
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self.tensors[name] = numpy_helper.from_array(array, name)
        return name

    def axes(self, axis: int) -> str:
        return self.constant(np.array([axis], np.int64))

    def save(self, kinds: dict[str, Any] | None = None, **outputs: str) -> None:
        """An output is float32 unless `kinds` says otherwise."""
        kinds = dict.fromkeys(outputs, TensorProto.FLOAT) | (kinds or {})
        self.nodes += [helper.make_node("Identity", [v], [name]) for name, v in outputs.items()]
        results = [helper.make_tensor_value_info(name, kinds[name], None) for name in outputs]
        graph = helper.make_graph(
            self.nodes, self.path.stem, self.inputs, results, list(self.tensors.values())
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self.path.write_bytes(model.SerializeToString())
