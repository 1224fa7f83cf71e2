"""Every runtime against the equations, with both presets."""

import dataclasses

import numpy as np
import pytest
import torch

from gateformer.wire.article import Article
from model_store.bundle import ENCODINGS, WEIGHTS, Bundle
from model_store.feed.weights import Weights
from model_store.networks.networks import Networks
from model_store.tokens import SELECTABLE
from model_store.writer import write_bundle
from service.runtimes import load_runtime
from service.runtimes.pooled import PooledReader
from tests.service.runtimes.equations import Equations

RUNTIMES = [("onnx", "cpu"), ("torch", "cpu")]


@pytest.fixture(scope="module")
def shaken(either_bundle, tmp_path_factory) -> Bundle:
    """Brief training leaves many weights near zero, where a wrong graph would go unnoticed."""
    source = either_bundle
    model = Networks.load(source.config, source.path / WEIGHTS)
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    articles, models = list(source.articles()), tmp_path_factory.mktemp("shaken")
    return write_bundle(
        models, model, source.tokenizer, articles, source.array(ENCODINGS), Weights(), {}
    )


@pytest.fixture(scope="module", params=RUNTIMES, ids="-".join)
def runtime(request, shaken):
    return load_runtime(shaken, *request.param)


@pytest.fixture(scope="module")
def equations(shaken):
    return Equations(shaken)


@pytest.fixture(scope="module")
def histories(shaken):
    odd = [Article(id=title, title=title) for title in ("?!", "Rovers", "ferry ferry", "\u200b")]
    articles = odd + list(shaken.articles())
    rows = shaken.tokenizer.gate_input(articles)
    rng = np.random.default_rng(0)
    drawn = [rng.integers(4, len(articles), length) for length in (1, 2, 7, 23, 50)]
    return [rows[history] for history in [*drawn, [1], [0, 9, 3, 2], [9, 9, 0]]]


def error(vector, expected):
    return np.linalg.norm(vector - expected) / np.linalg.norm(expected)


def test_gives_the_equations_keywords_and_vector(runtime, equations, histories):
    limit = 0.05 if runtime.folded else 1e-4  # the tuned path is int8
    for history in histories:
        (ours,) = runtime.read([history])
        articles, _, places, beta = zip(*equations.keywords(history), strict=True)
        assert ours.keywords.articles.tolist() == list(articles)
        assert ours.keywords.places.tolist() == list(places)
        assert ours.keywords.beta == pytest.approx(beta, abs=1e-4)
        assert error(ours.vector, equations.gateformer(history)) < limit


@pytest.mark.parametrize("length", [1, 2, 50])
def test_the_pooled_encoder_is_served_and_trained_by_its_equation(shaken, equations, length):
    vectors = np.random.default_rng(0).normal(size=(length, shaken.config.width)).astype("f")
    network = Networks.load(shaken.config, shaken.path / WEIGHTS).pooled
    trained = network(torch.tensor(vectors[None]), torch.ones(1, length, dtype=bool)).vector[0]
    for vector in (PooledReader(shaken).read(vectors).vector, trained.numpy()):
        assert error(vector, equations.pooled(vectors)) < 1e-4


def test_a_batch_gives_the_same_as_single_calls(runtime, histories):
    for history, together in zip(histories, runtime.read(histories), strict=True):
        (alone,) = runtime.read([history])
        assert together.keywords.places.tolist() == alone.keywords.places.tolist()
        assert together.vector == pytest.approx(alone.vector, abs=1e-3)


def test_keywords_are_selectable_and_their_weights_sum_to_one_per_article(runtime, histories):
    for history, encoded in zip(histories, runtime.read(histories), strict=True):
        articles, places, beta = dataclasses.astuple(encoded.keywords)
        assert (history.roles[articles, places] == SELECTABLE).all()
        available = (history.roles == SELECTABLE).sum(1)
        assert (
            np.bincount(articles, minlength=len(history)).tolist() == available.clip(max=3).tolist()
        )
        assert np.bincount(articles, beta, len(history)) == pytest.approx(
            available.clip(max=1), 1e-4
        )


def test_the_split_adds_up_to_the_vector(runtime, shaken, histories):
    weight, bias = (shaken.weight(f"gateformer.head.{part}") for part in ("weight", "bias"))
    for encoded in runtime.read(histories, split=True):
        rebuilt = weight @ encoded.split.shares.sum(0) + encoded.split.gain * bias
        assert rebuilt == pytest.approx(encoded.vector, abs=1e-3)


def test_encodes_articles_as_training_did(either_bundle, runtime):
    articles = list(either_bundle.articles())[:40]
    runtime = type(runtime)(either_bundle)
    vectors = runtime.encode_articles(list(map(either_bundle.tokenizer.fields, articles)))
    assert vectors == pytest.approx(either_bundle.array(ENCODINGS)["vector"][:40], abs=1e-4)
