"""`python -m loadtest.gpu`, in its CPU mode."""

import json
import math
import os
import subprocess
import sys
from dataclasses import fields

import pytest
import torch

from gateformer.errors import InputError
from loadtest.gpu import report, served
from loadtest.gpu.__main__ import main
from loadtest.gpu.parity import LIMITS, exceeded, parity, worst
from loadtest.gpu.workload import PRESETS, RUNTIMES, random_model, shrunk, under_onnx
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
    assert (found["gpu"], found["eager_reader_ms"], ours.get("times")) == (None, None, None)
    assert "cannot import onnxruntime" in found["runtimes"]["onnx"]["skipped"]
    assert found["verdicts"] == {"torch": "passed", "onnx": "skipped"}
    assert "passed" not in found


def test_covers_onnx_runtime_and_fails_on_an_error_past_its_limit(monkeypatch, capsys):
    pytest.importorskip("triton", reason="triton is not installed")
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.delitem(RUNTIMES, "torch")
    main(["--smoke"])
    assert capsys.readouterr().out.endswith("onnx: passed\n")
    monkeypatch.setitem(LIMITS, "vector", 0)
    with pytest.raises(SystemExit, match="1"):
        main(["--smoke"])
    printed = capsys.readouterr().out
    assert "failed ['vector']" in " ".join(printed.split())
    assert "setup_s" not in printed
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
    backend = under_onnx(model, "cpu", [3], tmp_path)
    model.tensors()[weight].neg_()
    assert check in exceeded(parity(backend, model, catalogue=500))


@pytest.fixture
def with_data(split, tmp_path, monkeypatch, capsys):
    """The command, with the CPU in the card's place. It gives the exit status and the report."""
    for part in ("train", "dev"):
        (tmp_path / part).symlink_to(split)
    monkeypatch.setattr("loadtest.gpu.__main__.require_triton", lambda: None)
    monkeypatch.setattr(report, "ON_GPU", report.SMOKE)
    # Triton cannot be interpreted in this process, so ONNX Runtime gives torch its parity.
    real = report._of_runtime
    monkeypatch.setattr(
        report,
        "_of_runtime",
        lambda name, *rest: real("onnx", *rest) if name == "torch" else {"skipped": "no provider"},
    )

    def run(*flags):
        try:
            status = main(["--data", str(tmp_path), "--json", *flags])
        except SystemExit as stop:
            status = stop.code
        return status, json.loads(capsys.readouterr().out)

    return run


def test_data_is_fitted_from_a_local_backbone_and_served_by_the_runtimes_that_ran(
    with_data, backbone, recipe, tmp_path, monkeypatch
):
    steps, fit = tmp_path / "steps.toml", served.fit.main
    steps.write_text(recipe.read_text().replace(str(backbone), "no-such-backbone"))
    monkeypatch.setattr(served.fit, "main", lambda flags: fit([*flags, f"--config={steps}"]))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(served, "AUC_LIMIT", 0.5)  # one swap moves so small a split by over 0.1
    for name, value in {"WORKERS": [1], "SECONDS": 0.1, "CALLERS": 4}.items():
        monkeypatch.setattr(served, name, value)
    status, found = with_data("--backbone", str(backbone))
    assert not status
    assert found["verdicts"] == {
        f"{part} {runtime}": verdict
        for part in ("small", "paper", "served")
        for runtime, verdict in [("torch", "passed"), ("onnx", "skipped")]
    }
    ours, theirs = found["served"]["runtimes"]["torch"], found["served"]["cpu"]
    assert 60 < ours["auc"] == pytest.approx(theirs["auc"], abs=0.5)
    assert ours["rps_by_workers"]["1"] > 0


def test_a_package_that_stops_the_data_steps_is_named_and_the_presets_figures_stand(
    with_data, monkeypatch
):
    monkeypatch.delattr("loadtest.gpu.served")
    for name in ("loadtest.gpu.served", "loadtest.traffic"):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    status, found = with_data()
    assert (status, found["verdicts"]["served torch"]) == (1, "failed")
    assert found["served"]["runtimes"]["torch"]["failed"][0].startswith("cannot import aiohttp; ")
    assert found["paper"]["runtimes"]["torch"]["errors"]


def test_a_runtime_fails_if_its_auc_is_not_the_cpus_or_it_does_not_start(
    split, bundle, tmp_path, monkeypatch
):
    def serve(workload, folder, device, runtime):
        if runtime == "broken":
            raise InputError("it did not start")
        return {"auc": {"onnx": 65, "near": 65.05, "far": 64.8}[runtime]}

    (tmp_path / "dev").symlink_to(split)
    monkeypatch.setattr(served.fit, "main", lambda flags: None)
    monkeypatch.setattr(served.Bundle, "open", lambda _: bundle)
    monkeypatch.setattr(served.Workload, "prepare", lambda *_: None)
    monkeypatch.setattr(served, "_served", serve)
    found = served.against_the_cpu(tmp_path, None, "cpu", ["near", "far", "broken"])["runtimes"]
    assert [result["failed"] for result in found.values()] == [[], ["auc"], ["it did not start"]]


def test_a_runtime_that_fails_once_it_has_started_has_a_verdict_too(monkeypatch):
    def fail(*_):
        raise RuntimeError("out of memory")

    monkeypatch.setitem(RUNTIMES, "onnx", lambda *_: None)
    monkeypatch.setattr(report, "parity", fail)
    assert report._of_runtime("onnx", None, report.SMOKE) == {
        "failed": ["RuntimeError('out of memory')"]
    }


def test_a_backbone_without_data_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--backbone", "a-folder"])
    assert "--backbone needs --data" in capsys.readouterr().err


def test_a_nan_fails_parity():
    assert exceeded(worst([("vector", 0.0), ("vector", float("nan"))])) == ["vector"]


@pytest.mark.parametrize(("target", "met"), [(0, False), (math.inf, True)])
def test_a_cards_times_are_reported_beside_the_target(target, met, monkeypatch):
    pytest.importorskip("triton", reason="triton is not installed")
    monkeypatch.delitem(RUNTIMES, "torch")
    monkeypatch.setitem(PRESETS, "small", shrunk(PRESETS["small"]))
    monkeypatch.setitem(report.TARGETS["small"], "reader_ms", target)
    monkeypatch.setattr(report.Scale, "on_gpu", True)
    monkeypatch.setattr(report, "require_provider", lambda: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a GPU")
    found = report.of_preset("small", report.SMOKE)
    ours = found["runtimes"]["onnx"]
    assert ours["meets_target"] is met
    assert min(ours["times"]["reader_ms"][1], ours["times"]["search_ms"][500]) > 0
    assert found["eager_reader_ms"][1] > 0


def test_without_a_gpu_it_stops_and_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match=r"^error: --device cuda: .*--smoke"):
        main([])


@pytest.mark.parametrize("preset", PRESETS)
def test_the_presets_are_those_of_training(preset):
    ours = {field.name: getattr(PRESETS[preset], field.name) for field in fields(Architecture)}
    assert Architecture(**ours) == load_recipe(Recipe, preset, None).model
