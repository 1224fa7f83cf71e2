"""The kernels and the torch backend against the reference. `test_triton.py` runs this file in a
process of its own, because Triton chooses between compiling and interpreting when it is imported.
"""

import copy
import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from loadtest.gpu.parity import encoding_errors, exceeded, worst
from loadtest.gpu.workload import PRESETS, full_history, ragged_history, random_model, shrunk
from model_store.networks.gateformer import Histories
from model_store.tokens import CONTEXT, PADDING
from service.runtimes.cuda.fused_gate import FusedGate
from service.runtimes.cuda.torch_backend import TorchBackend

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") else "cuda"
TINY = shrunk(PRESETS["small"])


def selected(model, histories):
    """The kernels' places, once they are shown to select as the reference does."""
    expected = model.gateformer.select(Histories.stack(histories))
    network = copy.deepcopy(model.gateformer).to(DEVICE)
    tokens, roles, _, lengths = (part.int() for part in Histories.stack(histories, DEVICE))
    gate = FusedGate(network.gate, network.words.weight)
    places, kept, beta = (part.cpu() for part in gate(tokens, roles, lengths))
    assert kept.tolist() == expected.kept.tolist()
    assert places.tolist() == expected.places.tolist()
    torch.testing.assert_close(beta, expected.beta, atol=2e-6, rtol=0)
    return places


@pytest.mark.parametrize(
    ("tokens", "channels", "keywords", "lengths"),
    [
        (30, 150, 3, [2]),  # the presets' sizes
        (8, 8, 4, [3, 1, 4]),  # sizes that fill their blocks
        (5, 7, 5, [2, 5]),
        (1, 3, 1, [1, 2]),
    ],
)
def test_ragged_batches_select_as_the_reference_does(tokens, channels, keywords, lengths):
    config = replace(TINY, tokens=tokens, channels=channels, keywords=keywords)
    rng = np.random.default_rng(tokens)
    selected(random_model(config), [ragged_history(config, rng, length) for length in lengths])


def test_empty_short_and_wordless_articles_give_only_what_they_have():
    history = full_history(TINY, np.random.default_rng(0))[:5]
    history.roles[0], history.roles[1, 1:], history.roles[2, 2:] = PADDING, PADDING, PADDING
    history.roles[3] = CONTEXT
    selected(random_model(TINY), [history])


def test_a_tie_goes_to_the_earlier_token():
    model, history = random_model(TINY), full_history(TINY, np.random.default_rng(0))[:2]
    model.gateformer.gate.convolution.weight.zero_()  # every token has the same context
    history.roles[1, [0, 2]] = CONTEXT
    assert selected(model, [history]).tolist() == [[[0, 1, 2], [1, 3, 4]]]


def test_a_context_of_zeros_gives_equal_weights_and_no_nan():
    model = random_model(TINY)
    model.gateformer.gate.convolution.bias.fill_(-100)
    selected(model, [full_history(TINY, np.random.default_rng(0))[:1]])


def test_the_backend_returns_each_readers_own_result_across_batches_and_reused_buffers():
    model, rng = random_model(TINY), np.random.default_rng(1)
    backend = TorchBackend(copy.deepcopy(model), DEVICE, sizes=[2])
    histories = [ragged_history(TINY, rng, length) for length in (2, 9, 1, 8, 5)]
    errors = [
        error
        for encoded, history in zip(backend.read(histories, split=True), histories, strict=True)
        for error in encoding_errors(encoded, model, history)
    ]
    assert exceeded(worst(errors)) == []
    assert worst(errors)["vector"] > 1e-5, "the layers did not run in half precision"
    assert backend.read([]) == []
