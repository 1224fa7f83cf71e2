import numpy as np
import pytest

from model_store.feed.softmax import Contest, fit_softmax, log_likelihood

FAR = np.full(3, np.inf)


def contests(weights, count):
    rng = np.random.default_rng(0)
    return [
        Contest(terms, np.eye(12)[(terms @ weights + rng.gumbel(size=12)).argmax()])
        for terms in rng.normal(size=(count, 12, len(weights)))
    ]


def test_it_finds_the_weights_that_chose_the_winners_and_how_sure_they_are():
    truth, prior = np.array([1.5, 0, -0.7]), np.ones(3)
    many = contests(truth, 3000)
    found, precision = fit_softmax(many, prior, np.eye(3), -FAR, FAR)
    errors = np.linalg.inv(precision).diagonal() ** 0.5
    assert (abs(found - truth) < 3 * errors).all()
    assert errors.max() < 0.04
    assert log_likelihood(many, found) > log_likelihood(many, prior)


def test_it_keeps_to_its_bounds_and_to_a_firm_prior():
    many, prior = contests(np.array([1.5, 0, -0.7]), 500), np.ones(3)
    assert fit_softmax(many, prior, np.eye(3), 0 * prior, prior)[0][[0, 2]].tolist() == [1, 0]
    found, _ = fit_softmax(many[:3], prior, 400 * np.eye(3), -FAR, FAR)
    assert found == pytest.approx(prior, abs=0.03)
