"""The Triton kernels: run by the interpreter or a GPU, and compiled for an H100."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from gateformer.errors import InputError
from loadtest.gpu.workload import PRESETS, random_model, shrunk
from model_store.networks.gate import Gate

triton = pytest.importorskip("triton", reason="triton is not installed")


def test_the_kernels_and_the_backend_match_the_reference(device):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    if device == "cpu":
        environment["TRITON_INTERPRET"] = "1"
    cases = Path(__file__).with_name("triton_cases.py")
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "-pno:cacheprovider", cases]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_kernel_compiles_for_sm_90_once_for_all_shapes(monkeypatch, tmp_path):
    """The real launches, with a stand-in driver, so the compiler sees the real arguments."""
    from triton.backends.compiler import GPUTarget

    from service.runtimes.cuda import kernels
    from service.runtimes.cuda.fused_gate import FusedGate

    driver = SimpleNamespace(
        get_current_device=lambda: "stand-in",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(sys.modules["triton.runtime.jit"], "driver", SimpleNamespace(active=driver))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    compiled = {}

    def compile_only(run, *arguments, warmup, **options):
        binary = run(*arguments, warmup=True, **options)
        compiled[binary.hash] = binary

    names = ["pool_articles", "lstm_step", "choose_keywords"]
    for kernel in (getattr(kernels, name) for name in names):
        monkeypatch.setattr(kernel, "run", partial(compile_only, kernel.run))
    config = PRESETS["small"]
    gate = FusedGate(Gate(config), torch.zeros(10, config.width))
    for readers, articles in [(1, 8), (3, 16), (64, 50)]:
        tokens = torch.zeros(readers, articles, config.tokens, dtype=torch.int32)
        gate(tokens, tokens, torch.ones(readers, dtype=torch.int32))

    assert [binary.name for binary in compiled.values()] == names
    for binary in compiled.values():
        assert ".target sm_90" in binary.asm["ptx"]
        assert binary.asm["cubin"].startswith(b"\x7fELF")
        assert binary.metadata.shared <= 48 * 1024


def test_heads_that_fused_attention_cannot_take_are_refused():
    from service.runtimes.cuda.torch_backend import TorchBackend

    config = shrunk(PRESETS["small"])
    model = random_model(replace(config, backbone=replace(config.backbone, heads=8)))
    with pytest.raises(InputError, match="multiple of 8"):
        TorchBackend(model, "cpu")
