import numpy as np
import pytest

from model_store.feed.weights import FEED, Weights
from tests.training.feed.conftest import Site
from training.feed.pages import judge
from training.feed.replay import Replay, page_views
from training.feed.weights import fit_weights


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
    assert fast["age"] > 2 * slow["age"]
    assert slow["readers_8h"] > FEED["readers_8h"] > fast["readers_8h"]
    assert found["slow"].most_read in ("8h", "1d", "3d")
    assert found["fast"].most_read in ("10m", "30m", "2h")


@pytest.mark.slow
def test_guessed_dates_do_not_talk_the_weight_of_age_down(bundle, tmp_path):
    replay = Replay(Site(bundle, tmp_path, lambda age: 1 + age, 130).corpus)  # old stories win

    def lowered():
        return fit_weights(replay, np.zeros(len(replay.data), bool))[0].feed["age"] < FEED["age"]

    assert lowered()
    replay.dated = False
    assert not lowered()
