"""Check and time both backends on one preset, and put the findings into words."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder
from loadtest.gpu import backends, timing
from loadtest.gpu.parity import LIMITS, exceeded, parity
from loadtest.gpu.workload import PRESETS, random_model, shrunk
from model_store.networks.networks import Networks
from service.runtimes.cuda.batches import BATCH_SIZES
from service.runtimes.cuda.requirements import require_provider

BACKENDS = {"torch": backends.torch_backend, "onnx": backends.onnx_backend}

TARGETS = {"small": ((1,), 0.3), "paper": ((64,), 0.05)}
"""For an H100: batch sizes, and the milliseconds per reader not to exceed at any of them."""

Report = dict[str, Any]


@dataclass(frozen=True)
class Scale:
    device: str
    buckets: tuple[int, ...]
    batches: tuple[int, ...]
    catalogues: tuple[int, ...]
    rounds: int


ON_GPU = Scale("cuda", BATCH_SIZES, (1, 8, 32, 64), (50_000, 1_000_000), rounds=200)
SMOKE = Scale("cpu", (1, 3), (1,), (500,), rounds=1)


def measure(preset: str, scale: Scale) -> Report:
    on_gpu = scale.device == "cuda"
    model = random_model(PRESETS[preset] if on_gpu else shrunk(PRESETS[preset]))
    results = {name: _backend_report(name, model, scale) for name in BACKENDS}
    eager = timing.eager_reader(model, scale.device)
    baseline = timing.reader_times(eager, model.config, scale.batches, min(scale.rounds, 50))
    batches, limit = TARGETS[preset]
    for result in results.values():
        if times := result.get("times"):
            result["meets_target"] = all(times["reader_ms"][size] <= limit for size in batches)
    return {
        "preset": preset,
        "gpu": torch.cuda.get_device_name() if on_gpu else None,
        "versions": {name: import_module(name).__version__ for name in ("torch", "triton")},
        "target": {"batches": batches, "reader_ms": limit},
        "eager_reader_ms": baseline if on_gpu else None,
        "runtimes": results,
        "verdicts": {name: _verdict(result) for name, result in results.items()},
    }


def _verdict(result: Report) -> str:
    return "skipped" if "skipped" in result else "failed" if result["failed"] else "passed"


def _backend_report(name: str, model: Networks, scale: Scale) -> Report:
    if name == "onnx" and (reason := _why_not_onnx(scale.device)):
        return {"skipped": reason}
    with scratch_folder() as folder:
        began = time.perf_counter()
        try:
            backend = BACKENDS[name](model, scale.device, scale.buckets, folder)
        except InputError as error:
            return {"failed": [str(error)]}
        ready = time.perf_counter() - began
        errors = parity(backend, model, scale.catalogues[0])
        index, config = backend.new_index(), model.config
        times = {
            "setup_s": ready,
            "reader_ms": timing.reader_times(backend.read, config, scale.batches, scale.rounds),
            "search_ms": timing.search_times(index, config.width, scale.catalogues, scale.rounds),
        }
    # A time from the CPU says nothing about a GPU, so it goes no further.
    times_on_gpu = times if scale.device == "cuda" else None
    return {"errors": errors, "failed": exceeded(errors), "times": times_on_gpu}


def _why_not_onnx(device: str) -> str | None:
    try:
        import_module("onnxruntime")
        import_module("model_store.writer")
        if device == "cuda":
            require_provider()
    except ImportError as error:
        return f"cannot import {error.name}; in the checkout, run: pip install '.[gpu,train]'"
    except InputError as error:
        return str(error)
    return None


def describe(report: Report) -> Iterator[str]:
    yield f"Preset {report['preset']} on {report['gpu'] or 'the CPU, tiny: no GPU figures'}"
    yield ", ".join(f"{name} {version}" for name, version in report["versions"].items())
    if report["eager_reader_ms"]:
        yield f"Eager float32, ms per reader by batch: {_row(report['eager_reader_ms'])}"
    for name, result in report["runtimes"].items():
        if "skipped" in result:
            yield f"\n--runtime {name}: skipped: {result['skipped']}"
            continue
        verdict = f"FAILED: {', '.join(result['failed'])}" if result["failed"] else "parity passed"
        yield f"\n--runtime {name}: {verdict}"
        for kind, error in result.get("errors", {}).items():
            yield f"  {kind:<12} error {error:.1e}, limit {LIMITS[kind]:.0e}"
        if not (times := result.get("times")):
            yield "  times: not measured"
            continue
        yield f"  set up in {times['setup_s']:.1f} s"
        yield f"  ms per reader by batch: {_row(times['reader_ms'])}"
        yield f"  ms per search by catalogue: {_row(times['search_ms'])}"
        target, outcome = report["target"], "met" if result["meets_target"] else "missed"
        batches = " and ".join(map(str, target["batches"]))
        yield f"  H100 target of {target['reader_ms']} ms per reader at batch {batches}: {outcome}"


def _row(times: dict[int, float]) -> str:
    return "; ".join(f"{size:,}: {spent:.3f}" for size, spent in times.items())
