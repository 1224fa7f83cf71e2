"""The learning alone, on contests that known weights decide."""

import numpy as np
import pytest

from model_store.feed.boxes import Boxes
from model_store.feed.counts import BUCKET, HALF_LIVES, HOUR
from model_store.feed.learning import MOST_MOVE, MOST_RAILS, STEP, Learned, Lesson, taught
from model_store.feed.softmax import Contest
from model_store.feed.weights import FEED, SPREADS, Weights, bounds

START = Weights()
TRUTH = FEED | {"age": 1.0, "similar": 0.2, "readers_10m": 0.0}


def lesson(rng, count, truth=TRUTH, rail="home", attention=0.5, at=0.0):
    one = Lesson(at=at)
    for terms in rng.normal(0, 0.4, (count, 6, len(FEED))):
        values = np.column_stack([terms, -np.log(np.arange(1, 7))])
        winner = (values @ [*truth.values(), attention] + rng.gumbel(size=6)).argmax()
        one.clicks.append((rail, Contest(values, np.eye(6)[winner])))
    one.tallies[rail].update(impressions=30 * count, clicks=count)
    return one


def stored(learned):
    return Learned.load(learned.model_dump_json().encode())


@pytest.mark.parametrize("seed", range(3))
def test_the_weights_and_each_rails_attention_find_the_truth(seed):
    rng, learned = np.random.default_rng(seed), Learned()
    for _ in range(20):
        for rail, attention in {"list": 1.2, "grid": 0.1}.items():
            one = lesson(rng, 100, rail=rail, attention=attention)
            learned = stored(taught(learned, one, START))
    assert learned.weights == pytest.approx(TRUTH, abs=0.3)
    found = {name: rail.attention for name, rail in learned.rails.items()}
    assert found == pytest.approx({"list": 1.2, "grid": 0.1}, abs=0.2)
    assert (learned.clicks, learned.fell_back) == (4000, False)


@pytest.mark.parametrize("seed", range(5))
def test_no_evidence_moves_a_weight_far_in_a_step_or_out_of_bounds(seed):
    rng, learned = np.random.default_rng(seed), Learned(weights={})
    wild = dict(zip(FEED, rng.normal(0, 100, len(FEED)), strict=True))
    least, most = bounds([*FEED])
    for _ in range(40):
        one, before = lesson(rng, STEP, wild), FEED | learned.weights
        for _, contest in one.clicks:
            contest.values[:] *= rng.choice([1, 1000])
        learned = taught(learned, one, START)
        for name, weight in learned.weights.items():
            assert abs(weight - before[name]) <= MOST_MOVE * STEP * SPREADS[name] + 1e-9
        weights = np.array([*learned.weights.values()])
        assert ((least <= weights) & (weights <= most)).all()


def test_pages_leave_weights_that_a_flood_taught_until_they_are_good_again():
    rng, learned = np.random.default_rng(0), Learned()
    for _ in range(8):
        learned = taught(learned, lesson(rng, 500, dict.fromkeys(FEED, 0)), START)
    assert learned.in_force(START).feed["featured"] < 0.5
    learned = taught(learned, lesson(rng, 100, at=HOUR), START)
    assert learned.fell_back
    assert learned.in_force(START) == START
    for hour in range(2, 60):
        learned = taught(learned, lesson(rng, 400, at=hour * HOUR), START)
    assert not learned.fell_back
    assert learned.in_force(START).feed["age"] > 0.8


def test_weights_that_were_right_from_the_start_cause_no_fallback():
    rng, learned = np.random.default_rng(0), Learned()
    for hour in range(100):
        learned = taught(learned, lesson(rng, 30, FEED, at=hour * HOUR), START)
        assert not learned.fell_back


def test_the_sites_views_teach_only_until_our_own_pages_can():
    rng, views = np.random.default_rng(0), Lesson()
    views.views += (contest for _, contest in lesson(rng, 300).clicks)
    early = taught(Learned(), views, START)
    assert early.weights["age"] > FEED["age"] + 0.2
    own = taught(Learned(), lesson(rng, 300, FEED), START)
    assert (taught(own, views, START).weights, own.views) == (own.weights, 0)


def test_any_number_of_rails_take_bounded_room():
    rng, learned = np.random.default_rng(0), Learned()
    for number in range(3 * MOST_RAILS):
        learned = stored(taught(learned, lesson(rng, 2, rail=f"rail-{number}"), START))
    assert len(learned.evidence) == len(FEED) + MOST_RAILS
    assert f"rail-{number}" in learned.rails


@pytest.mark.parametrize(("life", "best"), [(HOUR / 2, ("10m", "30m")), (None, ("8h", "1d", "3d"))])
def test_the_box_finds_the_pace_of_the_site(life, best):
    rng, boxes, learned = np.random.default_rng(0), Boxes(), Learned()
    appeal, born = rng.lognormal(0, 1, 600), rng.uniform(0, 48 * HOUR, 600)
    for now in range(HOUR, 48 * HOUR, BUCKET):
        odds = appeal * (born < now) * np.exp2(-abs(now - born) / life) if life else appeal
        read = rng.multinomial(8, odds / odds.sum())
        hits = boxes.add(now, {str(n): read[n] for n in np.flatnonzero(read)}, {})
        learned = taught(learned, Lesson(box_hits=hits, at=now), START)
    assert learned.box_hits.keys() == HALF_LIVES.keys()
    assert learned.in_force(START).most_read in best


def test_a_new_bundle_moves_the_weights_of_which_the_site_has_said_little():
    rng, newer = np.random.default_rng(0), Weights(feed={"age": 0.0, "featured": 6.0})
    assert taught(Learned(), Lesson(), START).in_force(newer).feed == newer.feed
    one = lesson(rng, 500, FEED)
    for _, contest in one.clicks:
        contest.values[:, [*FEED].index("featured")] = 0
    before = taught(Learned(), one, START)
    after = taught(before, Lesson(), newer)
    assert after.weights["featured"] == pytest.approx(6)
    assert after.weights["age"] == pytest.approx(before.weights["age"], abs=0.04)
