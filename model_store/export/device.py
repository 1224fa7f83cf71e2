"""The graphs that only a GPU runs: the whole gate, and the catalogue's index."""

from pathlib import Path

import numpy as np
from onnx import TensorProto

from model_store.bundle import index_graph
from model_store.export.graph import Graph
from model_store.networks.networks import Networks
from model_store.tokens import PADDING, SELECTABLE


def export_gate(model: Networks, path: Path) -> None:
    """The folded gate over a padded batch → places and beta [B, N, K], in float32.

    `words` [B, N, L + 2] are the tokens between two margins, as rows of `table0` to `table2`;
    margins and padding name a row of zeros. `order` [B, N·K] arranges each reader's keywords in
    `ordered_tokens` and `ordered_beta`.
    """
    graph, gate, config = Graph(model, path, "fp32"), model.gateformer.gate, model.config
    op, length = graph.op, config.tokens
    words = graph.input("words", shape=("B", "N", length + 2))
    roles = op("Cast", graph.input("roles", shape=("B", "N", length)), to=TensorProto.FLOAT)
    lengths, order = graph.input("lengths", shape=("B",)), graph.input("order")

    def ones_where(condition: str) -> str:
        return op("Cast", condition, to=TensorProto.FLOAT)

    def total(value: str) -> str:
        return op("ReduceSum", value, [-1], keepdims=0)

    def softmax(logits: str, mask: str) -> str:
        return op("Mul", op("Softmax", op("Where", mask, logits, -1e30)), ones_where(mask))

    windows = [op("Slice", words, [side], [side + length], [2]) for side in range(3)]
    tables = [graph.input(f"table{i}", TensorProto.FLOAT, ("V", config.channels)) for i in range(3)]
    left, middle, right = (op("Gather", *pair) for pair in zip(tables, windows, strict=True))
    context = op("Relu", op("Add", op("Add", left, middle), right))  # eq. 1
    logits = op("Squeeze", op("MatMul", context, gate.query[:, None]), [-1])
    weights = op("Unsqueeze", softmax(logits, op("Greater", roles, float(PADDING))), [2])
    articles = op("Squeeze", op("MatMul", weights, context), [2])  # eq. 2
    interest = graph.last_state(gate.lstm, op("Transpose", articles, perm=[1, 0, 2]), lengths)
    interest = op("Reshape", interest, [-1, 1, 1, config.channels])
    squares = op("Mul", *(total(op("Mul", value, value)) for value in (context, interest)))
    norms = op("Max", op("Sqrt", squares), 1e-12)
    importance = op("Div", total(op("Mul", context, interest)), norms)  # eq. 4
    importance = op("Where", op("Equal", roles, float(SELECTABLE)), importance, -2.0)

    # A token's rank is how many beat it. Unlike TopK, that breaks ties alike on every provider.
    own, other = (op("Unsqueeze", importance, [axis]) for axis in (3, 2))
    earlier, higher = np.tri(length, k=-1), ones_where(op("Greater", other, own))
    ranks = op("Unsqueeze", total(op("Where", op("Equal", other, own), earlier, higher)), [2])
    numbers = np.arange(length, dtype=float)
    picks = ones_where(op("Equal", ranks, numbers[: config.keywords, None]))  # eq. 5
    places = op("Cast", total(op("Mul", picks, numbers)), to=TensorProto.INT32)
    values = op("GatherElements", importance, places, axis=2)
    beta = softmax(values, op("Greater", values, -2.0))  # eq. 6
    tokens, ordered_beta = (
        op("GatherElements", op("Flatten", value), order, axis=1)
        for value in (op("GatherElements", windows[1], places, axis=2), beta)
    )
    kept = op("Greater", ordered_beta, 0.0)
    tokens = op("Where", kept, tokens, np.int32(0))  # no word has the zero row
    kinds = dict.fromkeys(["places", "ordered_tokens"], TensorProto.INT32)
    graph.save(kinds, places=places, beta=beta, ordered_tokens=tokens, ordered_beta=ordered_beta)


def export_index(model: Networks, folder: Path) -> None:
    """Three graphs with no weights, which write, score and search `vectors` [R, d] on a device."""
    for name in ("write", "scores", "search"):
        graph = Graph(model, folder / index_graph(name), "fp32")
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
        allowed = graph.op("Greater", bias, -np.inf)
        values = graph.op("Add", graph.op("MatMul", vectors, query), bias)
        count = graph.input("count", TensorProto.INT64, (1,))
        inputs = graph.op("Where", allowed, values, bias), count
        graph.node("TopK", inputs, ["values", "best"], sorted=0)
        graph.save({"rows": TensorProto.INT64}, rows="best")
