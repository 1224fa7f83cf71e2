"""Check and time both runtimes. Each has `passed`, or says why it `failed` or was `skipped`."""

import copy
import time
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder
from loadtest.figures import Figures, interleaved
from loadtest.gpu.parity import LIMITS, exceeded, parity
from loadtest.gpu.workload import PRESETS, RUNTIMES, full_history, random_model, shrunk
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import GateInput
from service.runtimes.cuda.batches import BATCH_SIZES
from service.runtimes.cuda.requirements import require_provider
from service.runtimes.index import Index

TARGETS = {"small": {"batch": 1, "reader_ms": 0.3}, "paper": {"batch": 64, "reader_ms": 0.05}}
"""For an H100."""
FRESH_BATCHES = 8
"""Calls take turns among this many batches, so that the table rows are not all in the cache."""


class Scale(NamedTuple):
    device: str
    buckets: Sequence[int]
    batches: Sequence[int]
    catalogues: Sequence[int]
    rounds: int

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"


ON_GPU = Scale("cuda", BATCH_SIZES, (1, 8, 32, 64), (50_000, 1_000_000), rounds=200)
SMOKE = Scale("cpu", (1, 3), (1,), (500,), rounds=1)


def of_preset(preset: str, scale: Scale) -> Figures:
    """A time is from arrays on the host to results there. One from a CPU goes no further."""
    on_gpu, target = scale.on_gpu, TARGETS[preset]
    model = random_model(PRESETS[preset] if on_gpu else shrunk(PRESETS[preset]))
    results = {name: _of_runtime(name, model, scale) for name in RUNTIMES}
    for result in results.values():
        if (times := result.pop("times", None)) and on_gpu:
            met = times["reader_ms"][target["batch"]] <= target["reader_ms"]
            result |= {"times": times, "meets_target": met}
    plain = copy.deepcopy(model.gateformer).to(scale.device)
    with torch.inference_mode():
        eager = _reader_ms(
            lambda batch: plain(Histories.stack(batch, scale.device))[0].vector.cpu(), model, scale
        )
    return {
        "preset": preset,
        "gpu": torch.cuda.get_device_name() if on_gpu else None,
        "versions": {name: import_module(name).__version__ for name in ("torch", "triton")},
        "target": target,
        "limits": LIMITS,
        "eager_reader_ms": eager if on_gpu else None,
        "runtimes": results,
        "verdicts": {name: _verdict(result) for name, result in results.items()},
    }


def with_data(data: Path, backbone: str | None, scale: Scale) -> Figures:
    """Both presets, and then the whole product under each runtime that keeps parity."""
    parts = {name: of_preset(name, scale) for name in PRESETS}
    sound = [name for name, verdict in parts["small"]["verdicts"].items() if verdict == "passed"]
    try:
        from loadtest.gpu import served

        parts["served"] = served.against_the_cpu(data, backbone, scale.device, sound)
    except (Exception, SystemExit) as error:  # the presets' figures stand
        parts["served"] = {"runtimes": {name: {"failed": [_reason(error)]} for name in sound}}
    verdicts = {
        f"{part} {name}": _verdict(found["runtimes"].get(name))
        for part, found in parts.items()
        for name in RUNTIMES
    }
    return parts | {"verdicts": verdicts}


def _verdict(result: Figures | None) -> str:
    if not result or "skipped" in result:
        return "skipped"
    return "failed" if result["failed"] else "passed"


def _reason(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        install = "pip install '.[gpu,train,loadtest]'"
        return f"cannot import {error.name}; in the checkout, run: {install}"
    if isinstance(error, InputError | SystemExit):
        return str(error)
    traceback.print_exception(error)
    return repr(error)


def _of_runtime(name: str, model: Networks, scale: Scale) -> Figures:
    if name == "onnx":
        try:
            import_module("onnxruntime")
            import_module("model_store.writer")
            if scale.on_gpu:
                require_provider()
        except (ImportError, InputError) as error:
            return {"skipped": _reason(error)}
    with scratch_folder() as folder:
        began = time.perf_counter()
        try:
            runtime = RUNTIMES[name](model, scale.device, scale.buckets, folder)
            ready = round(time.perf_counter() - began, 1)
            errors, index = parity(runtime, model, scale.catalogues[0]), runtime.new_index()
            searches = {n: _search_ms(index, n, model, scale) for n in scale.catalogues}
            readers = _reader_ms(runtime.read, model, scale)
        except Exception as error:  # the other runtime's figures stand
            return {"failed": [_reason(error)]}
    times = {"setup_s": ready, "reader_ms": readers, "search_ms": searches}
    return {"errors": errors, "failed": exceeded(errors), "times": times}


def _reader_ms(read: Callable[[list[GateInput]], object], model: Networks, scale: Scale) -> Figures:
    """For each reader with a full history, by the batch's size."""
    rng, times = np.random.default_rng(0), {}
    for size in scale.batches:
        fresh = [
            [full_history(model.config, rng) for _ in range(size)] for _ in range(FRESH_BATCHES)
        ]
        inputs = [fresh[turn % FRESH_BATCHES] for turn in range(scale.rounds)]
        times[size] = round(interleaved({size: read}, inputs)[size] / size, 4)
    return times


def _search_ms(index: Index, size: int, model: Networks, scale: Scale) -> float:
    """To find the best 100."""
    vectors = np.random.default_rng(0).standard_normal((size, model.config.width), np.float32)
    index.update(vectors, np.arange(size))
    bias, queries = np.zeros(size, np.float32), [*vectors[: scale.rounds]]
    return interleaved({size: lambda query: index.search(query, bias, 100)}, queries)[size]
