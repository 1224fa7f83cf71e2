import numpy as np
import pytest

from gateformer.wire.article import Article
from model_store.config import LiveWeights
from training.data.dataset import Dataset, Ragged
from training.stages.live_weights import fit_live_weights, replay


def simulated_log(fresh_matters):
    rng, start = np.random.default_rng(0), 1_700_000_000
    published = start + rng.uniform(-1, 1, 300) * 86_400
    articles = [Article(id=n, title="t", published_at=at) for n, at in enumerate(published)]
    times = start + 86_400 + np.arange(1500) * 10.0
    slates = [rng.choice(300, 8, replace=False) for _ in times]
    relevance = rng.normal(size=(1500, 8))
    freshness = 2 ** (-(times[:, None] - published[slates]) / 43_200)
    appeal = relevance + 3 * fresh_matters * freshness + rng.gumbel(size=(1500, 8))
    labels = Ragged.of(list(appeal == appeal.max(1, keepdims=True)), bool)
    return Dataset(articles, times, Ragged.of([[]] * 1500), Ragged.of(slates), labels), list(
        relevance
    )


def test_live_weights_follow_the_data():
    learnt = {}
    for matters in (False, True):
        data, relevance = simulated_log(matters)
        learnt[matters] = fit_live_weights(data, np.arange(1500), relevance)
    assert learnt[True].freshness == pytest.approx(3, abs=0.6)
    assert learnt[False].freshness < 0.25 < LiveWeights().freshness
    assert learnt[False].trend < 0.25


def test_a_replay_never_sees_the_last_five_minutes():
    data, _ = simulated_log(False)
    trends = [signals[:, 0] for signals in replay(data, np.arange(60))]
    assert not np.any(trends[:30])
    assert np.any(trends[30:])
