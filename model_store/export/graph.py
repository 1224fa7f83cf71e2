"""A builder of ONNX graphs that knows the networks' parts.

A graph's weights are references into the bundle's safetensors file, so they are stored
once and mapped from there.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from model_store.bundle import WEIGHTS, tensor_places
from model_store.networks.networks import Networks
from model_store.networks.transformer import Transformer

FUSED = {"MultiHeadAttention", "SkipLayerNormalization", "Gelu", "DynamicQuantizeMatMul"}

INT8_LIMIT = 63
"""Seven bits: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which could saturate."""


class Graph:
    """Collects nodes. Each method returns the name of the value that it adds."""

    def __init__(self, model: Networks, path: Path, precision: str) -> None:
        self.path, self.precision = path, precision
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.tensors: dict[str, TensorProto] = {}
        self.names = {id(tensor): name for name, tensor in model.tensors().items()}
        self.places = tensor_places(path.parent / WEIGHTS)

    def transformer(
        self, network: Transformer, words: str, positions: str, fields: str, lengths: str = ""
    ) -> list[str]:
        """`Transformer.depths`. Its layers run, and all but the last stay, in `precision`."""
        places = self.op("Gather", self.weight(network.positions.weight), positions)
        states = self.lowered(self.normalised(self.op("Add", words, fields), places, network.norm))
        earlier = []
        layer: Any
        for layer in network.layers:
            earlier.append(states)
            qkv = self.split_in_three(self.linear(states, layer.qkv))
            attended = self.op("MultiHeadAttention", *qkv, "", lengths, num_heads=layer.heads)
            states = self.normalised(self.linear(attended, layer.mix), states, layer.mix_norm, True)
            inner = self.op("Gelu", self.linear(states, layer.up))
            states = self.normalised(self.linear(inner, layer.down), states, layer.down_norm, True)
        if self.precision == "fp16":
            states = self.op("Cast", states, to=TensorProto.FLOAT)
        return [*earlier, states]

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

    def normalised(self, value: str, skip: str, norm: nn.LayerNorm, lower: bool = False) -> str:
        """On a CPU, the fused operator takes four times as long as the two plain ones."""
        scale, shift = (self.weight(part) for part in norm.parameters())
        if lower and self.precision == "fp16":
            scale, shift = self.lowered(scale), self.lowered(shift)
            return self.op("SkipLayerNormalization", value, skip, scale, shift, epsilon=norm.eps)
        total = self.op("Add", value, skip)
        return self.op("LayerNormalization", total, scale, shift, epsilon=norm.eps)

    def linear(self, value: str, linear: nn.Linear) -> str:
        bias = self.lowered(self.weight(linear.bias))
        if self.precision != "int8":
            matrix = self.op("Transpose", self.lowered(self.weight(linear.weight)))
            return self.op("Add", self.op("MatMul", value, matrix), bias)
        scales = linear.weight.abs().amax(1).clamp_min(1e-12) / INT8_LIMIT
        steps = self.constant((linear.weight.T / scales).round().to(torch.int8))
        return self.op("DynamicQuantizeMatMul", value, steps, self.constant(scales), "", bias)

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

    def word_rows(self, table: Tensor, tokens: str) -> str:
        """In float32, from a table that is stored in half precision."""
        return self.op("Cast", self.op("Gather", self.weight(table), tokens), to=TensorProto.FLOAT)

    def weight(self, tensor: Tensor) -> str:
        name = self.names[id(tensor)]
        offset, shape, kind = self.places[name]
        stored = np.dtype(kind)
        proto = TensorProto(
            name=name, dims=shape, data_type=helper.np_dtype_to_tensor_dtype(stored)
        )
        length = tensor.numel() * stored.itemsize
        proto.data_location = TensorProto.EXTERNAL
        for key, value in {"location": WEIGHTS, "offset": offset, "length": length}.items():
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
