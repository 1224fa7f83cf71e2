"""Where CUDA cannot be used, loading stops with one line that says what to do."""

import dataclasses
import sys
from types import SimpleNamespace

import onnxruntime
import pytest
import torch

from gateformer.errors import InputError
from service.runtimes import load_runtime

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def refusal(bundle, name):
    with pytest.raises(InputError) as caught:
        load_runtime(bundle, name, "cuda")
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("built", "available", "triton", "advice"),
    [
        (False, False, None, "install a CUDA build"),
        (True, False, None, "nvidia-smi"),
        (True, True, None, "pip install triton"),
        (True, True, "interpreting", "TRITON_INTERPRET"),
    ],
)
def test_the_torch_runtime_names_what_it_lacks(
    bundle, monkeypatch, built, available, triton, advice
):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    if triton:
        pytest.importorskip("triton", reason="triton is not installed")
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    else:
        monkeypatch.setitem(sys.modules, "triton", None)
    assert advice in refusal(bundle, "torch")


def test_the_cpu_build_of_onnxruntime_is_refused(bundle, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    assert "pip install '.[gpu]'" in refusal(bundle, "onnx")


@pytest.fixture
def listed(monkeypatch):
    """The provider is listed, as it is in the GPU build even where it cannot load."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])


@pytest.mark.usefixtures("listed")
def test_a_session_that_fell_back_to_the_cpu_is_refused(bundle, monkeypatch):
    session = SimpleNamespace(disable_fallback=lambda: None, get_providers=lambda: [CPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: session)
    assert f"could not load {CUDA}" in refusal(bundle, "onnx")


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="needs the CPU build")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.usefixtures("listed")
def test_onnxruntime_is_not_allowed_to_place_nodes_on_the_cpu(bundle):
    assert "fallback to CPU EP has been explicitly disabled" in refusal(bundle, "onnx")


@pytest.mark.usefixtures("listed")
def test_a_bundle_without_the_gpu_graphs_is_refused(bundle, tmp_path):
    assert "gate.onnx is missing" in refusal(dataclasses.replace(bundle, path=tmp_path), "onnx")
