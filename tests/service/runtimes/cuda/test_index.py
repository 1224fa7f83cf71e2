"""Both indexes that keep the catalogue on a device, against NumPy."""

import numpy as np
import pytest
import torch

from loadtest.gpu.workload import PRESETS, random_model, shrunk, under_onnx
from service.runtimes.cuda.torch_index import TorchIndex

CONFIG = shrunk(PRESETS["small"])


@pytest.fixture(scope="module", params=["torch", "onnx"])
def new_index(request, device, tmp_path_factory):
    if request.param == "torch":
        return lambda: TorchIndex(CONFIG.width, torch.device(device))
    request.getfixturevalue("onnx_device")
    return under_onnx(random_model(CONFIG), device, [1], tmp_path_factory.mktemp("b")).new_index


@pytest.fixture
def vectors():
    return np.random.default_rng(0).standard_normal((400, CONFIG.width), np.float32)


@pytest.fixture
def index(new_index, vectors):
    index = new_index()
    index.update(vectors[:10], np.arange(10))
    index.update(vectors, np.arange(10, 400))
    return index


def test_a_change_is_seen_only_once_it_is_announced(index, vectors):
    query, everything = vectors[5].copy(), np.arange(400, dtype=np.int32)
    before, changed = vectors @ query, np.array([399, 0, 3, 200, 3])
    vectors[changed] *= -2
    assert index.scores(query, everything) == pytest.approx(before, abs=1e-4)
    index.update(vectors, changed)
    assert index.scores(query, everything) == pytest.approx(vectors @ query, abs=1e-4)


@pytest.mark.parametrize("count", [0, 1, 7, 149, 150, 1000])
def test_search_finds_the_best_allowed_rows_whatever_the_others_hold(index, vectors, count):
    query, bias = vectors[0].copy(), np.linspace(-9, 9, 300, dtype=np.float32)
    bias[::2] = -np.inf
    expected = np.argsort(-(vectors[:300] @ query + bias))[: min(count, 150)]
    vectors[::2] = np.nan
    index.update(vectors, np.arange(0, 400, 2))
    assert sorted(index.search(query, bias, count)) == sorted(expected)


def test_an_empty_index_returns_nothing(new_index, vectors):
    index, no_rows = new_index(), np.empty(0, np.int64)
    index.update(vectors[:0], no_rows)
    assert len(index.scores(vectors[0], no_rows)) == 0
    assert len(index.search(vectors[0], np.empty(0, np.float32), 10)) == 0


def test_rows_that_do_not_exist_never_reach_the_device(index, vectors):
    for row in (-1, 400):
        with pytest.raises(IndexError, match="within"):
            index.scores(vectors[0], np.array([row]))
        with pytest.raises(IndexError, match="within"):
            index.update(vectors, np.array([row]))
    with pytest.raises(IndexError, match="401 rows"):
        index.search(vectors[0], np.zeros(401, np.float32), 1)
