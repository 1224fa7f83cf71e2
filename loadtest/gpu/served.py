"""The whole product on a GPU: train there, serve there, and score over HTTP against the CPU."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson

from gateformer.errors import InputError
from loadtest.benchmarks.throughput import UNLIMITED
from loadtest.benchmarks.workload import Workload
from loadtest.processes import Server, started
from loadtest.traffic import capacity
from model_store.bundle import Bundle
from training.data.mind import read_split
from training.metrics import impression_metrics

AUC_LIMIT = 0.1
CALLERS = 256
"""Enough to fill every worker's batches."""


def fitted(train: Path, folder: Path, device: str, backbone: str | None) -> Bundle:
    flags = ["--data", train, "--out", folder, "--device", device]
    flags += ["--backbone", backbone] if backbone else []
    command = [sys.executable, "-m", "training.fit", *map(str, flags)]
    if subprocess.run(command, stdout=2).returncode:
        raise InputError(f"fit failed with --device {device}")
    return Bundle.open(folder)


def against_the_cpu(
    bundle: Bundle,
    dev: Path,
    folder: Path,
    device: str,
    runtimes: Sequence[str],
    workers: Sequence[int] = (1, 4),
    seconds: float = 10,
) -> dict[str, Any]:
    """If the rate grows with the workers, one worker does not keep the card busy."""
    workload = Workload.prepare(bundle, read_split(dev), folder / "models")
    bodies = [orjson.dumps(body) for body in workload.requests()]

    def serve(where: str, runtime: str) -> dict[str, Any]:
        result: dict[str, Any] = {"rps_by_workers": {}}
        for count in workers:
            flags = ["--model", workload.bundle.path, "--state", folder / "state", *UNLIMITED]
            flags += ["--device", where, "--runtime", runtime, "--workers", count]
            with started("service", *flags, "--reader-cache", 0, core=None) as server:
                result["auc"] = result.get("auc") or _auc(workload, server)
                rate = capacity(f"{server.url}/recommend", bodies, seconds, CALLERS)
                result["rps_by_workers"][count] = round(rate)
        return result

    cpu, results = serve("cpu", "onnx"), {name: serve(device, name) for name in runtimes}
    return {"cpu": cpu, "runtimes": results, "verdicts": verdicts(cpu, results)}


def verdicts(cpu: dict[str, Any], results: dict[str, Any]) -> dict[str, str]:
    return {
        name: "passed" if abs(result["auc"] - cpu["auc"]) <= AUC_LIMIT else "failed"
        for name, result in results.items()
    }


def describe(report: dict[str, Any]) -> Iterator[str]:
    yield f"Over HTTP, AUC must be within {AUC_LIMIT} of the CPU's"
    for name, result in {"the CPU": report["cpu"], **report["runtimes"]}.items():
        rates = "; ".join(f"{count}: {rate}" for count, rate in result["rps_by_workers"].items())
        yield f"  {name}: AUC {result['auc']:.2f}; requests a second by workers: {rates}"


def _auc(workload: Workload, server: Server) -> float:
    data, aucs = workload.corpus.data, []
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client:
        for row in np.flatnonzero(data.rankable()).tolist():
            body = workload.request(row) | {"ranker": "relevance"}
            items = client.post("/recommend", json=body).raise_for_status().json()["items"]
            score_of = {item["id"]: item["relevance"] for item in items}
            scores = np.array([score_of.get(id_, -np.inf) for id_ in body["candidates"]])
            aucs.append(impression_metrics(scores, data.labels[row])[0])
    return round(100 * float(np.mean(aucs)), 3)
