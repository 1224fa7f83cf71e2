import copy
import dataclasses

import numpy as np
import pytest
import torch

from model_store.bundle import Bundle
from training import fit
from training.data.dataset import Ragged
from training.data.mind import read_split
from training.stages.appeal import appeal
from training.stages.frozen import encoded_corpus
from training.stages.stages import Stages


@pytest.fixture(scope="module")
def corpus(bundle, split):
    """In 300 slates. Article 0 is clicked in the first 200, and 1 after that. 2 is always passed
    over, and each of the others once."""
    corpus = encoded_corpus(bundle, read_split(split))
    corpus.data = dataclasses.replace(
        corpus.data,
        slates=Ragged.of([[n >= 200, 2, 3 + n] for n in range(300)]),
        labels=Ragged.of([[True, False, False]] * 300, bool),
    )
    return corpus


def test_a_click_has_the_most_appeal_and_what_is_passed_over_less_than_none(corpus):
    corpus = copy.copy(corpus)
    corpus.vectors = torch.eye(len(corpus.vectors))  # or a story would share its neighbours' appeal
    scores = corpus.vectors @ appeal(corpus, np.arange(200))
    assert scores.argmax() == 0
    assert scores[2] < 0


def test_few_clicks_count_for_little(corpus):
    few, many = (corpus.vectors[0] @ appeal(corpus, np.arange(n)) for n in (3, 200))
    assert 0 < few < 0.1 * many


def test_both_encoders_catch_up_with_the_validation_days(corpus):
    later = corpus.read_by(copy.deepcopy(corpus.model))
    Stages(None, None, later, np.arange(200), np.arange(200, 300)).catch_up()
    for encoder in ("pooled", "gateformer"):
        before, after = (c.readers(getattr(c, encoder), np.arange(50)) for c in (corpus, later))
        assert ((after - before) @ corpus.vectors[1] > 0).all()


def test_a_split_that_was_given_for_validation_is_never_learned(split, recipe, tmp_path, bundle):
    flags = f"--data {split} --valid {split} --from {bundle.path} --config {recipe}"
    fit.main([*flags.split(), "--out", str(tmp_path)])
    (written,) = tmp_path.glob("2*")
    corpus = encoded_corpus(model := Bundle.open(written), read_split(split))
    with torch.no_grad():
        again = corpus.report(corpus.pooled, np.arange(300))
    assert again == model.manifest.training["validation"]["pooled"]


def test_the_previous_model_is_judged_without_its_validation_days(split, recipe, tmp_path, bundle):
    fit.main(f"--data {split} --from {bundle.path} --config {recipe} --out {tmp_path}".split())
    (written,) = tmp_path.glob("2*")
    then, now = (model.manifest.training for model in (bundle, Bundle.open(written)))
    assert any(then["late_appeal"])
    assert now["validation"]["previous"] == pytest.approx(then["validation"]["gateformer"])
