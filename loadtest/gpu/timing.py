"""Wall-clock times from arrays on the host to results on the host, copies included."""

import copy
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from loadtest.gpu.workload import full_history
from model_store.config import ModelConfig
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import GateInput
from service.runtimes.index import Index

Read = Callable[[Sequence[GateInput]], object]

FRESH_BATCHES = 8
"""Calls take turns among this many batches, so that the table rows are not all in the cache."""


def reader_times(
    read: Read, config: ModelConfig, batches: Sequence[int], rounds: int
) -> dict[int, float]:
    """Milliseconds per reader with a full history, by batch size."""
    rng, times = np.random.default_rng(0), {}
    for size in batches:
        calls = [
            partial(read, [full_history(config, rng) for _ in range(size)])
            for _ in range(min(rounds, FRESH_BATCHES))
        ]
        times[size] = _median_ms(calls, rounds) / size
    return times


def search_times(index: Index, width: int, sizes: Sequence[int], rounds: int) -> dict[int, float]:
    """Milliseconds to find the best 100, by size of the catalogue."""
    rng, times = np.random.default_rng(0), {}
    for size in sizes:
        vectors = rng.standard_normal((size, width), np.float32)
        index.update(vectors, np.arange(size))
        search = partial(index.search, vectors[0], np.zeros(size, np.float32), 100)
        times[size] = _median_ms([search], rounds)
    return times


def eager_reader(model: Networks, device: str) -> Read:
    """The baseline: the networks as they were trained, in float32 on the same device."""
    network = copy.deepcopy(model.gateformer).to(device)

    @torch.inference_mode()
    def read(histories: Sequence[GateInput]) -> object:
        return network(Histories.stack(histories, device))[0].vector.cpu()

    return read


def _median_ms(calls: Sequence[Callable[[], object]], rounds: int) -> float:
    for turn in range(rounds // 5):
        calls[turn % len(calls)]()
    seconds = []
    for turn in range(rounds):
        began = time.perf_counter()
        calls[turn % len(calls)]()
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)
