"""The graphs of the MFT and of the reader's transformer."""

from pathlib import Path

import numpy as np
from onnx import TensorProto

from gateformer.wire import TEXT_FIELDS
from model_store.export.graph import Graph
from model_store.networks.gateformer import TOPIC_GAIN
from model_store.networks.mft import CATEGORY
from model_store.networks.networks import Networks


def export_mft(model: Networks, path: Path) -> None:
    """tokens, fields and positions [B, T], with no padding → vector [B, d], in float32."""
    graph, mft = Graph(model, path, "fp32"), model.mft
    tokens, fields, positions = (graph.input(name) for name in ("tokens", "fields", "positions"))
    words = graph.word_rows(mft.words.weight, tokens)
    field_vectors = graph.op("Gather", mft.transformer.fields.weight, fields)
    depths = graph.transformer(mft.transformer, words, positions, field_vectors)
    weights = graph.pooling_weights(depths[-1], mft.query)
    vector = graph.weighted_sum(weights, depths[-1])
    if mft.normalise:
        middle = graph.weighted_sum(weights, graph.op("Sum", *depths[mft.middle]))
        parts = [vector, middle]
        if mft.pools_category:
            logits = np.where(np.arange(len(TEXT_FIELDS)) == CATEGORY, 0, -1e4)
            shares = graph.op("Softmax", graph.op("Gather", logits, fields), axis=-1)
            parts.append(graph.weighted_sum(shares, words))
        vector = graph.op("Concat", *parts, axis=-1)
        vector = graph.op("Gemm", vector, mft.projection, transB=1)
        vector = graph.op("Sub", vector, mft.centre)
        vector = graph.op("Div", vector, graph.length(vector))
    graph.save(vector=vector)


def export_reader(model: Networks, path: Path, precision: str) -> None:
    """The gate's keywords → the fields of `Pooled`.

    Inputs are tokens, positions, categories and beta [B, T]. The `int8` graph takes one reader,
    because its scales would depend on batch mates; `fp16` takes a batch and its `lengths` [B].
    """
    graph, reader = Graph(model, path, precision), model.gateformer
    tokens, positions, categories = map(graph.input, ("tokens", "positions", "categories"))
    beta = graph.op("Unsqueeze", graph.input("beta", TensorProto.FLOAT), [-1])
    lengths = graph.input("lengths", shape=("B",)) if precision == "fp16" else ""

    scale = graph.op("Mul", beta, float(reader.keyword_gain))
    words = graph.op("Mul", graph.word_rows(reader.words.weight, tokens), scale)
    if reader.skip:
        word_rows = graph.word_rows(reader.skip.words, tokens)
        category_rows = graph.op("Gather", reader.skip.categories, categories)
        topics = graph.op("Add", category_rows, graph.op("Mul", word_rows, beta))
        words = graph.op("Add", words, graph.op("Mul", topics, TOPIC_GAIN))
    field = reader.transformer.fields.weight[0]
    features = graph.transformer(reader.transformer, words, positions, field, lengths)[-1]
    weights = graph.pooling_weights(features, reader.query, beta if lengths else "")
    if reader.skip:
        features = graph.op("Concat", features, topics, axis=-1)

    head = reader.head
    pooled = graph.weighted_sum(weights, features)
    raw = graph.op("Gemm", pooled, head.weight, head.bias, transB=1)
    length = graph.length(raw)
    gain = graph.op("Div", head.log_length.exp() if head.normalise else length, length)
    graph.save(vector=graph.op("Mul", raw, gain), weights=weights, features=features, gain=gain)
