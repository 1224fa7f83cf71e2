"""The graphs that the CUDA provider runs, and the code that binds them."""

import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from gateformer.wire.article import Article
from loadtest.gpu.parity import LIMITS, exceeded, parity
from loadtest.gpu.workload import PRESETS, full_history, random_model, shrunk, under_onnx
from model_store.bundle import ENCODINGS
from model_store.tokens import CONTEXT
from service.runtimes import load_runtime
from service.runtimes.cuda.onnx_backend import OnnxBackend
from tests.servers import post


@pytest.mark.parametrize("preset", PRESETS)
def test_every_shape_matches_the_reference(preset, onnx_device, tmp_path):
    config = replace(shrunk(PRESETS[preset]), history=20, tokens=30, channels=150)
    model = random_model(config)
    errors = parity(under_onnx(model, onnx_device, [1, 2, 5], tmp_path), model, catalogue=500)
    assert errors.keys() == LIMITS.keys()
    assert exceeded(errors) == []


def test_a_tie_goes_to_the_earlier_token(onnx_device, tmp_path):
    model = random_model(shrunk(PRESETS["small"]))
    model.gateformer.gate.convolution.weight.zero_()  # every token has the same context
    history = full_history(model.config, np.random.default_rng(0))[:2]
    history.roles[1, [0, 2]] = CONTEXT
    (encoded,) = under_onnx(model, onnx_device, [1], tmp_path).read([history])
    assert encoded.keywords.places.tolist() == [0, 1, 2, 1, 3, 4]


def test_a_trained_bundle_is_served_as_the_reference_serves_it(bundle, onnx_device):
    runtime = OnnxBackend(bundle, onnx_device, [1, 4])
    articles = [*list(bundle.articles())[:60], Article(id="wordless", title="?!")]
    fields = list(map(bundle.tokenizer.fields, articles))
    rows = bundle.tokenizer.gate_input(articles)
    histories = [rows[:1], rows[:50], rows[[60, 3, 60]], rows[5:25], rows[[7, 7]]]
    expected = load_runtime(bundle, "torch").read(histories)
    for ours, theirs in zip(runtime.read(histories), expected, strict=True):
        assert ours.keywords.articles.tolist() == theirs.keywords.articles.tolist()
        assert ours.keywords.places.tolist() == theirs.keywords.places.tolist()
        assert np.linalg.norm(ours.vector - theirs.vector) < 0.01 * np.linalg.norm(theirs.vector)
    stored = bundle.array(ENCODINGS)["vector"][:20]
    assert runtime.encode_articles(fields[:20]) == pytest.approx(stored, abs=1e-4)
    assert runtime.token_budget == 4 * 50 * 3


def test_every_shape_is_warmed_on_the_thread_that_serves(start, onnx_device, monkeypatch):
    runs = []

    class Watched(OnnxBackend):
        def __init__(self, bundle):
            super().__init__(bundle, onnx_device, [1, 3])

        def run(self, shape, histories, split):
            runs.append((threading.current_thread(), shape, len(histories)))
            return super().run(shape, histories, split)

    monkeypatch.setattr("service.runtimes.cuda.runtime.require_provider", lambda: None)
    monkeypatch.setattr("service.runtimes.cuda.onnx_backend.OnnxBackend", Watched)
    post(start(device="cuda"), history=["wine-1"])
    *before, (serving, _, readers) = runs
    assert readers == 1
    assert {shape for thread, shape, _ in before if thread is serving} == {
        (size, articles) for size in (1, 3) for articles in (8, 16, 32, 50)
    }


def test_serving_needs_neither_torch_nor_onnx(bundle):
    program = (
        "import pathlib, sys; sys.modules.update(torch=None, onnx=None, triton=None);"
        "from model_store.bundle import Bundle;"
        "from service.runtimes.cuda import onnx_backend, runtime;"
        "onnx_backend.OnnxBackend(Bundle.open(pathlib.Path(sys.argv[1])), 'cpu', [1])"
    )
    subprocess.run([sys.executable, "-c", program, bundle.path], check=True)
