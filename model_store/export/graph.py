"""A builder of ONNX graphs that knows the networks' parts.

A graph's weights are references into the bundle's safetensors file, so they are stored
once and mapped from there.
"""

from collections.abc import Sequence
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
        self, network: Transformer, words: str, positions: str, fields: Any, lengths: str = ""
    ) -> list[str]:
        """`Transformer.depths`. Its layers run, and all but the last stay, in `precision`."""
        places = self.op("Gather", network.positions.weight, positions)
        states = self.lowered(self.normalised(self.op("Add", words, fields), places, network.norm))
        earlier = []
        layer: Any
        for layer in network.layers:
            earlier.append(states)
            together = self.linear(states, layer.qkv)
            qkv = [f"{together}.{part}" for part in "qkv"]
            self.node("Split", [together], qkv, axis=-1, num_outputs=3)
            attended = self.op("MultiHeadAttention", *qkv, "", lengths, num_heads=layer.heads)
            states = self.normalised(self.linear(attended, layer.mix), states, layer.mix_norm, True)
            inner = self.op("Gelu", self.linear(states, layer.up))
            states = self.normalised(self.linear(inner, layer.down), states, layer.down_norm, True)
        if self.precision == "fp16":
            states = self.op("Cast", states, to=TensorProto.FLOAT)
        return [*earlier, states]

    def last_state(self, lstm: nn.LSTM, steps: str, lengths: str = "") -> str:
        """[N, B, C] → the hidden state at the end of each sequence [1, B, C]."""

        def reordered(*names: str) -> Tensor:
            """PyTorch keeps the four gates in the order i, f, g, o, and ONNX in i, o, f, g."""
            parts = [getattr(lstm, name).chunk(4)[gate] for name in names for gate in (0, 3, 1, 2)]
            return torch.cat(parts)[None]

        matrices = reordered("weight_ih_l0"), reordered("weight_hh_l0")
        inputs = [steps, *matrices, reordered("bias_ih_l0", "bias_hh_l0"), lengths]
        self.node("LSTM", inputs, ["", "last"], hidden_size=lstm.hidden_size)
        return "last"

    def normalised(self, value: str, skip: str, norm: nn.LayerNorm, lower: bool = False) -> str:
        """On a CPU, the fused operator takes four times as long as the two plain ones."""
        if lower and self.precision == "fp16":
            scale, shift = self.lowered(norm.weight), self.lowered(norm.bias)
            return self.op("SkipLayerNormalization", value, skip, scale, shift, epsilon=norm.eps)
        total = self.op("Add", value, skip)
        return self.op("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    def linear(self, value: str, linear: nn.Linear) -> str:
        bias = self.lowered(linear.bias)
        if self.precision != "int8":
            matrix = self.op("Transpose", self.lowered(linear.weight))
            return self.op("Add", self.op("MatMul", value, matrix), bias)
        scales = linear.weight.abs().amax(1).clamp_min(1e-12) / INT8_LIMIT
        steps = (linear.weight.T / scales).round().to(torch.int8)
        return self.op("DynamicQuantizeMatMul", value, steps, scales, "", bias)

    def pooling_weights(self, states: str, query: Tensor, beta: str = "") -> str:
        """[B, T, d] → [B, T]. Where `beta` is given, its zeros mark padding."""
        logits = self.op("MatMul", states, query[:, None])
        if beta:
            real = self.op("Greater", beta, 0.0)
            logits = self.op("Where", real, logits, -np.inf)
        return self.op("Softmax", self.op("Squeeze", logits, [-1]), axis=-1)

    def weighted_sum(self, weights: str, vectors: str) -> str:
        row = self.op("Unsqueeze", weights, [1])
        return self.op("Squeeze", self.op("MatMul", row, vectors), [1])

    def length(self, vectors: str) -> str:
        norm = self.op("ReduceL2", vectors, [-1])
        return self.op("Max", norm, 1e-12)

    def lowered(self, value: Any) -> Any:
        return self.op("Cast", value, to=TensorProto.FLOAT16) if self.precision == "fp16" else value

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        self.node(kind, inputs, [name := f"{kind}{len(self.nodes)}"], **attributes)
        return name

    def node(self, kind: str, inputs: Sequence[Any], outputs: list[str], **attributes: Any) -> None:
        """An input is the name of a value, or else a constant: a tensor, array, list or float."""
        names = [value if isinstance(value, str) else self._stored(value) for value in inputs]
        domain = "com.microsoft" if kind in FUSED else ""
        node = helper.make_node(kind, names, outputs, outputs[-1], domain=domain, **attributes)
        self.nodes.append(node)

    def input(
        self, name: str, kind: int = TensorProto.INT32, shape: tuple[str | int, ...] = ("B", "T")
    ) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def word_rows(self, table: Tensor, tokens: str) -> str:
        """In float32, from a table that is stored in half precision."""
        return self.op("Cast", self.op("Gather", table, tokens), to=TensorProto.FLOAT)

    def _stored(self, value: Any) -> str:
        """One of the model's own tensors stays in its file, and any other goes into the graph."""
        if name := self.names.get(id(value)):
            offset, shape, kind = self.places[name]
            stored = np.dtype(kind)
            proto = TensorProto(name=name, dims=shape, data_location=TensorProto.EXTERNAL)
            proto.data_type = helper.np_dtype_to_tensor_dtype(stored)
            length = value.numel() * stored.itemsize
            for key, where in {"location": WEIGHTS, "offset": offset, "length": length}.items():
                proto.external_data.add(key=key, value=str(where))
        else:
            array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
            array = array.astype(np.float32) if array.dtype == np.float64 else array
            proto = numpy_helper.from_array(array, f"constant{len(self.tensors)}")
        self.tensors[proto.name] = proto
        return proto.name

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
