import numpy as np
import pytest

from model_store.feed.weights import FEED, Weights
from training.feed.pages import judge
from training.feed.replay import Replay, page_views
from training.feed.softmax import fit_softmax
from training.feed.weights import fit_weights

NO_FLOOR = np.full(3, -np.inf)


def contests(weights, count):
    rng, drawn = np.random.default_rng(0), []
    for terms in rng.normal(size=(count, 12, len(weights))):
        winner = (terms @ weights + rng.gumbel(size=12)).argmax()
        drawn.append(np.delete(terms, winner, 0) - terms[winner])
    return drawn


def test_the_softmax_finds_the_weights_that_chose_the_winners():
    truth = np.array([1.5, 0, -0.7])
    many, prior, spread = contests(truth, 3000), np.ones(3), np.ones(3)
    assert fit_softmax(many, prior, spread, NO_FLOOR) == pytest.approx(truth, abs=0.1)
    assert fit_softmax(many, prior, spread, np.zeros(3))[2] == 0
    assert fit_softmax(many[:3], prior, spread / 20, NO_FLOOR) == pytest.approx(prior, abs=0.03)


def fitted(site):
    data, replay = site.corpus.data, Replay(site.corpus)
    late = data.times > np.quantile(data.times, 0.7)
    return replay, np.flatnonzero(late & page_views(data)), *fit_weights(replay, late)


@pytest.mark.slow
def test_the_weights_find_each_sites_pace_and_beat_the_defaults_on_later_days(fast_site, slow_site):
    found = {}
    for name, site in {"fast": fast_site, "slow": slow_site}.items():
        replay, later, whole, earlier = fitted(site)
        assert whole != earlier
        ours, default = (judge(replay, later, w)["feed"]["ndcg10"] for w in (earlier, Weights()))
        assert ours > default
        found[name] = whole
    fast, slow = (found[name].feed for name in ("fast", "slow"))
    assert fast["age"] + fast["age_rank"] > 2 * (slow["age"] + slow["age_rank"])
    assert slow["readers_3d"] > FEED["readers_3d"] > fast["readers_3d"]
    assert found["slow"].most_read in ("8h", "1d", "3d")
    assert found["fast"].most_read in ("10m", "30m", "2h")


@pytest.mark.slow
def test_guessed_dates_do_not_talk_the_dates_weights_down(slow_site):
    replay = Replay(slow_site.corpus)

    def lowered():
        weights = fit_weights(replay, np.zeros(len(replay.data), bool))[0].feed
        return [name for name in ("freshness", "age", "age_rank") if weights[name] < FEED[name]]

    assert lowered()
    replay.dated = False
    assert not lowered()
