"""`python -m loadtest.gpu`, in its CPU mode."""

import json
import os
import subprocess
import sys
from dataclasses import fields
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from loadtest.gpu import backends, report, served
from loadtest.gpu.__main__ import main
from loadtest.gpu.parity import LIMITS, exceeded, parity, worst
from loadtest.gpu.workload import PRESETS, random_model, shrunk
from model_store.config import Architecture
from training.recipe import Recipe, load_recipe

ABSENT = """
    cachetools fastapi httpx lxml numba numkong onnx onnxruntime orjson
    prometheus_client pydantic pydantic_settings redis simsimd threadpoolctl usearch uvicorn xxhash
"""


def test_runs_without_the_services_dependencies_and_reports_no_cpu_times():
    pytest.importorskip("triton", reason="triton is not installed")
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT.split()}));"
        "runpy.run_module('loadtest.gpu', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "--smoke", "--preset", "paper", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    found = json.loads(result.stdout)
    ours = found["runtimes"]["torch"]
    assert ours["errors"].keys() == LIMITS.keys()
    assert (found["gpu"], found["eager_reader_ms"], ours["times"]) == (None, None, None)
    assert "cannot import onnxruntime" in found["runtimes"]["onnx"]["skipped"]
    assert found["verdicts"] == {"torch": "passed", "onnx": "skipped"}
    assert "passed" not in found


def test_covers_onnx_runtime_and_fails_on_an_error_past_its_limit(monkeypatch, capsys):
    pytest.importorskip("triton", reason="triton is not installed")
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.delitem(report.BACKENDS, "torch")
    main(["--smoke"])
    assert "--runtime onnx: parity passed" in capsys.readouterr().out
    monkeypatch.setitem(LIMITS, "vector", 0)
    with pytest.raises(SystemExit, match="1"):
        main(["--smoke"])
    printed = capsys.readouterr().out
    assert "--runtime onnx: FAILED: vector" in printed
    assert "times: not measured" in printed
    assert printed.endswith("onnx: failed\n")


@pytest.mark.parametrize(
    ("weight", "check"),
    [
        ("gateformer.gate.lstm.weight_hh_l0", "beta"),
        ("gateformer.gate.convolution.weight", "importance"),
        ("gateformer.transformer.layers.0.down.weight", "vector"),
        ("gateformer.skip.categories", "vector"),
        ("mft.transformer.layers.0.qkv.weight", "mft"),
    ],
)
def test_parity_notices_a_wrong_weight(weight, check, tmp_path):
    model = random_model(shrunk(PRESETS["small"]))
    backend = backends.onnx_backend(model, "cpu", [3], tmp_path)
    model.tensors()[weight].neg_()
    assert check in exceeded(parity(backend, model, catalogue=500))


def test_data_is_fitted_from_a_local_backbone_and_served_by_the_runtimes_that_ran(
    split, backbone, recipe, tmp_path, monkeypatch, capsys
):
    for part in ("train", "dev"):
        (tmp_path / part).symlink_to(split)
    steps = tmp_path / "steps.toml"
    steps.write_text(recipe.read_text().replace(str(backbone), "no-such-backbone"))

    def in_few_steps(command, **options):
        return subprocess.run([*command, "--config", steps], **options)

    monkeypatch.setattr(served, "subprocess", SimpleNamespace(run=in_few_steps))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("loadtest.gpu.__main__.require_triton", lambda: None)
    monkeypatch.setattr(report, "ON_GPU", report.SMOKE)
    # Triton cannot be interpreted in this process, so the other backend gives torch its parity.
    monkeypatch.setitem(report.BACKENDS, "torch", backends.onnx_backend)
    monkeypatch.setattr(report, "_why_not_onnx", lambda device: "no provider")
    monkeypatch.setattr(served, "AUC_LIMIT", 0.5)  # one swap moves so small a split by over 0.1
    briefly = partial(served.against_the_cpu, workers=[1], seconds=0.1)
    monkeypatch.setattr(served, "against_the_cpu", briefly)
    main(["--data", str(tmp_path), "--backbone", str(backbone), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["verdicts"] == {
        f"{part} {runtime}": verdict
        for part in ("small", "paper", "served")
        for runtime, verdict in [("torch", "passed"), ("onnx", "skipped")]
    }
    ours, theirs = found["served"]["runtimes"]["torch"], found["served"]["cpu"]
    assert 60 < ours["auc"] == pytest.approx(theirs["auc"], abs=0.5)
    assert ours["rps_by_workers"]["1"] > 0


def test_a_backbone_without_data_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--backbone", "a-folder"])
    assert "--backbone needs --data" in capsys.readouterr().err


def test_a_runtime_fails_if_its_auc_is_not_the_cpus():
    results = {"torch": {"auc": 65.05}, "onnx": {"auc": 64.8}}
    assert served.verdicts({"auc": 65}, results) == {"torch": "passed", "onnx": "failed"}


def test_a_nan_fails_parity():
    assert exceeded(worst([("vector", 0.0), ("vector", float("nan"))])) == ["vector"]


def test_gpu_times_are_printed_beside_the_target():
    times = {"setup_s": 2, "reader_ms": {1: 0.4}, "search_ms": {50_000: 0.1}}
    result = {"errors": {}, "failed": [], "times": times, "meets_target": False}
    found = {
        "preset": "small",
        "gpu": "a GPU",
        "versions": {},
        "target": {"batches": [1], "reader_ms": 0.3},
        "eager_reader_ms": {1: 2},
        "runtimes": {"torch": result},
    }
    assert list(report.describe(found))[-3:] == [
        "  ms per reader by batch: 1: 0.400",
        "  ms per search by catalogue: 50,000: 0.100",
        "  H100 target of 0.3 ms per reader at batch 1: missed",
    ]


def test_without_a_gpu_it_stops_and_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match=r"^error: --device cuda: .*--smoke"):
        main([])


@pytest.mark.parametrize("preset", PRESETS)
def test_the_presets_are_those_of_training(preset):
    ours = {field.name: getattr(PRESETS[preset], field.name) for field in fields(Architecture)}
    assert Architecture(**ours) == load_recipe(Recipe, preset, None).model
