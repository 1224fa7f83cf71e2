"""The whole product on a GPU: train there, serve there, and score over HTTP against the CPU."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder
from loadtest.benchmarks.workload import Workload
from loadtest.figures import Figures
from loadtest.processes import UNLIMITED, Server, service
from loadtest.traffic import calls, capacity
from model_store.bundle import Bundle
from training import fit
from training.data.mind import read_split
from training.metrics import impression_metrics

AUC_LIMIT, SECONDS = 0.1, 10
WORKERS, CALLERS = (1, 4), 256
"""The callers fill every worker's batches. If four answer more, one leaves the card idle."""


def against_the_cpu(
    data: Path, backbone: str | None, device: str, runtimes: Sequence[str]
) -> Figures:
    with scratch_folder() as folder:
        dev, named = read_split(data / "dev"), [f"--backbone={backbone}"] if backbone else []
        fit.main([f"--data={data / 'train'}", f"--out={folder}/fit", f"--device={device}", *named])
        workload = Workload.prepare(Bundle.open(folder / "fit"), dev, folder / "models")
        cpu, results = _served(workload, folder, "cpu", "onnx"), {}
        for name in runtimes:
            try:
                result = _served(workload, folder, device, name)
                result["failed"] = [] if abs(result["auc"] - cpu["auc"]) <= AUC_LIMIT else ["auc"]
            except InputError as error:
                result = {"failed": [str(error)]}
            results[name] = result
    return {"auc_limit": AUC_LIMIT, "cpu": cpu, "runtimes": results}


def _served(workload: Workload, folder: Path, device: str, runtime: str) -> Figures:
    flags = "--device", device, "--runtime", runtime, "--reader-cache", 0, *UNLIMITED
    auc, rates = 0.0, {}
    for count in WORKERS:
        with service(workload.bundle.path, folder / "state", *flags, workers=count) as server:
            auc = auc or _auc(workload, server)
            slates = calls(f"{server.url}/recommend", cycle(workload.requests()))
            rates[count] = round(capacity(slates, SECONDS, CALLERS))
    return {"auc": auc, "rps_by_workers": rates}


def _auc(workload: Workload, server: Server) -> float:
    data, aucs = workload.corpus.data, []
    for row in np.flatnonzero(data.rankable()).tolist():
        body = workload.request(row)
        items = server.call("POST", "/recommend", **body, ranker="relevance")["items"]
        score_of = {item["id"]: item["relevance"] for item in items}
        scores = np.array([score_of.get(id_, -np.inf) for id_ in body["candidates"]])
        aucs.append(impression_metrics(scores, data.labels[row])[0])
    return round(100 * float(np.mean(aucs)), 3)
