"""The graphs of the MFT and of the reader's transformer."""

from pathlib import Path

import numpy as np
from onnx import TensorProto

from model_store.export.graph import Graph
from model_store.networks.model import Model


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
