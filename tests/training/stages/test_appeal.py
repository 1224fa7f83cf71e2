import copy
import dataclasses

import numpy as np
import pytest
import torch

from training.corpus import encoded_corpus
from training.data.dataset import Ragged
from training.data.mind import read_split
from training.runner.loop import Trainer
from training.stages.appeal import appeal, catch_up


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
    catch_up(Trainer(None, None, later, np.arange(200), np.arange(200, 300)))
    for encoder in ("pooled", "gateformer"):
        before, after = (c.readers(getattr(c, encoder), np.arange(50)) for c in (corpus, later))
        assert ((after - before) @ corpus.vectors[1] > 0).all()
