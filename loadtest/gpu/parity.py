"""How far a runtime is from the float32 networks on the CPU."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from loadtest.gpu.workload import ragged_history
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.networks.pooling import masked_softmax
from model_store.tokens import GateInput
from service.runtimes.base import EncodedReader
from service.runtimes.cuda.runtime import CudaRuntime
from service.runtimes.index import Index

LIMITS = {
    "importance": 1e-4,
    "beta": 1e-4,
    "vector": 1e-2,
    "split": 1e-4,
    "batch_mates": 1e-2,
    "mft": 1e-4,
    "scores": 1e-4,
    "search": 1e-4,
}
"""The largest error that passes. Only `vector` and `batch_mates` go through float16."""

Errors = Iterator[tuple[str, float]]


def parity(runtime: CudaRuntime, model: Networks, catalogue: int) -> dict[str, float]:
    """The worst error of each kind in `LIMITS`, over a batch of every shape."""
    rng, config = np.random.default_rng(0), model.config
    tokens = rng.integers(config.backbone.vocabulary, size=(4, config.document_tokens))
    fields = rng.integers(3, size=tokens.shape)
    ids, field_of = torch.tensor(tokens), torch.tensor(fields)
    expected = model.mft(ids, field_of, ids >= 0).numpy()

    errors = list(index_errors(runtime.new_index(), config.width, catalogue, rng))
    with ThreadPoolExecutor(1) as encoder:  # as in the service, the MFT runs beside the readers
        for size, longest in runtime.buckets.shapes():
            lengths = [longest, *rng.integers(1, longest + 1, max(size - 2, min(size - 1, 1)))]
            histories = [ragged_history(config, rng, length) for length in lengths]
            encoded = encoder.submit(runtime.run_mft, tokens.astype("i4"), fields.astype("i4"))
            errors += batch_errors(runtime, model, histories)
            errors.append(("mft", _relative(encoded.result(), expected)))
    return worst(errors)


def worst(errors: Sequence[tuple[str, float]]) -> dict[str, float]:
    """A NaN counts as an infinite error."""
    highest: dict[str, float] = {}
    for name, error in errors:
        highest[name] = max(highest.get(name, 0.0), math.inf if math.isnan(error) else error)
    return highest


def exceeded(errors: dict[str, float]) -> list[str]:
    return [name for name, error in errors.items() if error > LIMITS[name]]


def batch_errors(runtime: CudaRuntime, model: Networks, histories: Sequence[GateInput]) -> Errors:
    """The reference is slow, so it reads only the batch's ends and middle."""
    results = runtime.read(histories, split=True)
    for reader in {0, len(histories) // 2, len(histories) - 1}:
        yield from encoding_errors(results[reader], model, histories[reader])
    (alone,) = runtime.read(histories[-1:])
    yield "batch_mates", _relative(alone.vector, results[-1].vector)


def encoding_errors(encoded: EncodedReader, model: Networks, history: GateInput) -> Errors:
    """Rounding may swap two tokens of nearly equal importance. So the keywords are judged by the
    importance that the reference gives them, and the reference then reads those same keywords.
    """
    assert encoded.keywords
    assert encoded.split
    network, batch = model.gateformer, Histories.stack([history])
    importance, best, kept, _ = network.select(batch)
    if kept.nonzero()[:, 1].tolist() != encoded.keywords.articles.tolist():
        yield "importance", math.inf
        return
    places = best.masked_scatter(kept, torch.tensor(encoded.keywords.places).long())
    chosen = importance.gather(-1, places)
    yield "importance", float((chosen - importance.gather(-1, best)).abs().max())
    beta = masked_softmax(chosen, kept)
    yield "beta", float(np.abs(encoded.keywords.beta - beta[kept].numpy()).max())
    vector = network.read(batch, places, kept, beta).vector[0]
    yield "vector", _relative(encoded.vector, vector.numpy())
    weight, bias = network.head.weight.numpy(), network.head.bias.numpy()
    rebuilt = weight @ encoded.split.shares.sum(0) + encoded.split.gain * bias
    yield "split", _relative(rebuilt, encoded.vector)


def index_errors(index: Index, width: int, size: int, rng: np.random.Generator) -> Errors:
    """After the index has grown and some of its rows have changed."""
    vectors = rng.standard_normal((size, width), np.float32)
    index.update(vectors[: size // 2], np.arange(size // 2))
    index.update(vectors, np.arange(size // 2, size))
    changed = rng.choice(size, 20)
    vectors[changed] *= -1
    index.update(vectors, changed)

    query = rng.standard_normal(width, np.float32) / math.sqrt(width)
    exact, rows = vectors @ query, np.append(changed, rng.choice(size, 100))
    yield "scores", _relative(index.scores(query, rows), exact[rows])
    for count, covered in [(1, size), (10, size // 10), (size // 50, size - 1)]:
        bias = rng.standard_normal(covered, np.float32)
        bias[rng.random(covered) < 0.3] = -np.inf
        values, found = exact[:covered] + bias, np.unique(index.search(query, bias, count))
        gaps = np.sort(values)[-count:] - np.sort(values[found]) if len(found) == count else np.inf
        yield "search", float(np.max(gaps))


def _relative(ours: Any, expected: Any) -> float:
    return float(np.linalg.norm(ours - expected) / np.linalg.norm(expected))
