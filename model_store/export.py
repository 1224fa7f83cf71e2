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

    def reordered(*names: str) -> str:
        """PyTorch keeps the four gates in the order i, f, g, o, and ONNX in i, o, f, g."""
        parts = [getattr(lstm, name).chunk(4)[gate] for name in names for gate in (0, 3, 1, 2)]
        return graph.constant(torch.cat(parts)[None])

    inputs = [
        graph.input("articles", TensorProto.FLOAT, ("N", 1, lstm.input_size)),
        reordered("weight_ih_l0"),
        reordered("weight_hh_l0"),
        reordered("bias_ih_l0", "bias_hh_l0"),
    ]
    graph.nodes.append(helper.make_node("LSTM", inputs, ["", "last"], hidden_size=lstm.hidden_size))
    graph.save(interest="last")


def export_reader(model: Model, path: Path, precision: str) -> None:
    """The gate's keywords → the fields of `Pooled`.

    Inputs are tokens, positions, categories and beta [B, T]. The `int8` graph takes one reader,
    because its scales would depend on batch mates; `fp16` takes a batch and its `lengths` [B].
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

    def save(self, **outputs: str) -> None:
        self.nodes += [helper.make_node("Identity", [v], [name]) for name, v in outputs.items()]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(
            self.nodes, self.path.stem, self.inputs, results, list(self.tensors.values())
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self.path.write_bytes(model.SerializeToString())
