"""The gate's lessons, and the quick way in which training runs it."""

import copy

import numpy as np
import pytest
import torch

from model_store.networks.gate import Gate
from training.corpus import encoded_corpus
from training.data.mind import read_split
from training.experiments.gates import Attn, Trans, Unlearned
from training.recipe import Recipe, Schedule
from training.runner.loop import Trainer
from training.runner.run import Run, new_accelerator
from training.stages.coreading import learn_metric
from training.stages.gate import fit_gate, start_as_mean
from training.stages.selection import select
from training.stages.skip_path import fill_with_means, fit_to_keywords

IMPRESSIONS = np.arange(300)


@pytest.fixture(scope="module")
def trained(bundle, split):
    return encoded_corpus(bundle, read_split(split))


@pytest.fixture
def corpus(trained):
    torch.manual_seed(0)
    return trained.read_by(copy.deepcopy(trained.model))


@pytest.mark.parametrize("kind", [Gate, Trans, Attn, Unlearned])
def test_training_selects_what_the_reference_does(corpus, kind):
    corpus.model.gateformer.gate = kind(corpus.model.config)
    rng = np.random.default_rng(0)
    histories = [rng.integers(40, size=length) for length in (1, 50, 7, 2)]
    inputs = corpus.history_batch(histories)
    ours, reference = select(corpus, histories), corpus.model.gateformer.select(inputs)
    assert torch.equal(ours.kept, reference.kept)
    assert torch.equal(ours.places[ours.kept], reference.places[ours.kept])
    assert torch.allclose(ours.beta, reference.beta, atol=1e-5)


def test_the_lstm_starts_by_remembering_the_oldest_article():
    start_as_mean(lstm := torch.nn.LSTM(8, 8))
    states, _ = lstm(torch.cat([torch.eye(8)[:1], torch.zeros(49, 8)]))
    assert states[-1, 0] > 0.7 * states[0, 0] > 0


def test_the_gate_learns_to_choose_what_is_worth_most_to_this_reader(corpus, tmp_path):
    reader = corpus.model.gateformer
    reader.gate = Gate(corpus.model.config)
    fill_with_means(corpus)
    # The tiny backbone's word vectors are random. A pretrained one's carry meaning, as these do.
    reader.words.weight.copy_(torch.nn.functional.normalize(reader.skip.words))
    recipe = Recipe(gate=Schedule(epochs=1, min_steps=200, batch=128, learning_rate=6e-3))
    run = Run(new_accelerator(corpus.device), tmp_path, 0, recipe)
    trainer = Trainer(run, recipe, corpus, IMPRESSIONS[:200], IMPRESSIONS[200:])
    worth = fit_gate(trainer, learn_metric(corpus, IMPRESSIONS))

    histories = [*map(corpus.history, IMPRESSIONS[200:])]

    def earned(judges):
        places = select(corpus, histories, judges).places
        return np.array(
            [
                float(worth.of([history], history)[0].gather(1, own[: len(history)]).mean())
                for history, own in zip(histories, places, strict=True)
            ]
        )

    lead = earned(histories) - earned([*histories[1:], histories[0]])
    assert lead.mean() > 5 * lead.std() / np.sqrt(len(lead))


def test_the_skip_path_is_fitted_to_the_keywords_that_readers_get(corpus):
    reader, histories = corpus.model.gateformer, [*map(corpus.history, IMPRESSIONS)]
    inputs, (rows, real) = corpus.history_batch(histories), corpus.padded(histories)
    _, places, kept, beta = reader.select(inputs)

    def similarity():
        words = beta[..., None] * reader.skip.words[inputs.tokens.gather(-1, places)]
        words = words.sum(2) / kept.sum(-1, keepdim=True).clamp_min(1)
        vectors = reader.skip.categories[inputs.categories] + words
        return torch.cosine_similarity(vectors[real], corpus.vectors[rows[real]]).mean()

    fill_with_means(corpus)
    before = similarity()
    fit_to_keywords(corpus, IMPRESSIONS)
    assert similarity() > before + 0.1


@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16])
def test_the_lstm_runs_in_float32_under_mixed_precision(corpus, kind):
    gate, lengths = corpus.model.gateformer.gate, torch.tensor([50, 3])
    articles = torch.rand(2, 50, corpus.model.config.channels).to(kind)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = gate.interest(articles, lengths)
    assert torch.equal(mixed, gate.interest(articles.float(), lengths))
