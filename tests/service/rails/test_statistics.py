"""Simulated tests, each looked at daily for two weeks. With `-s` they print their figures."""

import os
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from gateformer.wire.rails import Lift, Share
from model_store.events.fold import fold
from model_store.events.kinds import Event, summed
from model_store.events.state import ReaderState
from model_store.feed.counts import DAY
from service.rails import statistics, verdict
from service.rails.report import Totals, totals_of, variants_of
from service.rails.statistics import Reached, Sums

TESTS = int(os.environ.get("SIMULATED_TESTS", 120))
DAYS, RAIL, READERS, PASSERS_BY = 14, 6, 2000, 3000
MEASURES = "clicks", "reading", "goal:join"
EQUAL = dict.fromkeys(MEASURES, 0)
BAIT = dict(zip(MEASURES, (0.5, -0.5, -0.6), strict=True))
"""Planted lifts: more clicks, far shorter reads, and fewer who join."""


class Visits(NamedTuple):
    """Each is [days, units]. The readers come first, and then the views of passers-by."""

    readers: int
    views: np.ndarray
    clicks: np.ndarray
    dwells: np.ndarray
    seconds: np.ndarray
    joined: np.ndarray


def visits(rng, readers, passers_by, lifts):
    """The busiest hundredth of readers come over a hundred times as often as the idlest tenth,
    and a third hardly ever click. Two passers-by in three have no reading time reported."""
    units = readers + passers_by
    views = np.zeros((DAYS, units), int)
    views[:, :readers] = rng.poisson(rng.lognormal(-1.5, 1.3, readers), (DAYS, readers))
    views[rng.integers(DAYS, size=passers_by), np.arange(readers, units)] = 1
    clicks, (days, who) = np.zeros_like(views), views.nonzero()
    rates = 0.6 * rng.beta(0.5, 6, units) * (1 + lifts["clicks"])
    clicks[days, who] = rng.binomial(RAIL * views[days, who], rates[who])

    dwells = clicks * ((np.arange(units) < readers) | (rng.random(units) < 1 / 3))
    cells = np.repeat(np.arange(dwells.size), dwells.ravel())
    lengths = np.minimum(rng.lognormal(rng.normal(3.2, 0.6, units)[cells % units], 1.2), 600)
    lengths *= (1 + lifts["reading"]) / (1 + lifts["clicks"])
    seconds = np.bincount(cells, lengths.round(), dwells.size).astype(int).reshape(dwells.shape)

    chances = np.where(np.arange(units) < readers, 0.08, 0.01) * (1 + lifts["goal:join"])
    joined = np.zeros_like(views)
    joined[days, who] = (rng.random(units) < chances)[who] & (rng.random(len(who)) < 0.5)
    return Visits(readers, views, clicks, dwells, seconds, joined)


def daily_totals(found):
    """As the fold would leave them, which a test below shows."""
    for views, c, dwells, s, joined in zip(*(np.cumsum(of, 0) for of in found[1:]), strict=True):
        i, reached = RAIL * views, np.count_nonzero(joined)
        sums = {"readers": np.count_nonzero(views), "views": views.sum(), "dwells": dwells.sum()}
        sums |= {"impression": i.sum(), "click": c.sum(), "seconds": s.sum()}
        sums |= {"ii": i @ i, "ic": i @ c, "cc": c @ c, "ss": s @ s}
        totals, times = Totals(), int(joined.sum())
        for name, amount in sums.items():
            totals.by_label[name]["0" if name == "readers" else "1"] = int(amount)
        totals.by_label["goal"]["join"] = times
        totals.by_label["goal_readers"] = Counter({"0 join": reached, "1 join": times - reached})
        yield totals


def figures(shares, totals):
    named = [Share(name=str(index), share=share) for index, share in enumerate(shares)]
    return variants_of(named, [*totals], 1, "goal:join")


def looks(seed, shares, lifts):
    """Each day's figures for a control, and for variants that have these lifts."""
    rng = np.random.default_rng(seed)
    sizes = zip(rng.multinomial(READERS, shares), rng.multinomial(PASSERS_BY, shares), strict=True)
    arms = [visits(rng, *size, lifts if n else EQUAL) for n, size in enumerate(sizes)]
    return [figures(shares, day) for day in zip(*map(daily_totals, arms), strict=True)]


def test_the_fold_gives_the_figures_that_are_simulated():
    rng, increments = np.random.default_rng(0), []
    arms = [visits(rng, 150, 200, lifts) for lifts in (EQUAL, BAIT)]
    for variant, (readers, *columns) in enumerate(arms):
        for unit, days in enumerate(np.transpose(columns)):
            state, user_id = ReaderState(), f"u{unit}" * (unit < readers)
            for day, (views, clicks, dwells, seconds, joined) in enumerate(days.tolist(), 1):
                ids, at = [f"r{day}.{n}~home~a1~{variant}" for n in range(views)], day * DAY
                events = [Event("impression", user_id, "a", at, request_id=id_) for id_ in ids]
                for last in events[-1:]:
                    events = events * RAIL + [last._replace(type="click")] * clicks
                    events += [last._replace(type="goal", name="join")] * joined
                    events += [
                        last._replace(type="dwell", article_id=str(n), seconds=seconds * (not n))
                        for n in range(dwells)
                    ]
                increments += fold(state, events, at)
    totals = totals_of(each for each in summed(increments) if each.family == "test:home~a1")
    folded = figures([0.5, 0.5], [totals["0"], totals["1"]])
    assert folded == figures([0.5, 0.5], ([*daily_totals(arm)][-1] for arm in arms))
    assert all(folded[1].lifts[measure].high for measure in MEASURES)


def differ_by_a_z_test(control, variant, *_):
    """What a calculator that takes impressions as the units would say."""
    error = np.sqrt(1 / max(control.clicks, 1) + 1 / max(variant.clicks, 1))
    return abs(np.log((variant.click_rate or 1e-9) / control.click_rate)) > 1.96 * error


@pytest.mark.parametrize(
    ("shares", "tests"), [([0.5] * 2, TESTS), ([0.9, 0.1], TESTS // 3), ([0.25] * 4, TESTS // 5)]
)
def test_equal_variants_seldom_have_a_winner_on_any_day(shares, tests):
    all_days = [looks(seed, shares, EQUAL) for seed in range(tests)]

    def ever(holds):
        return np.mean([any(map(holds, days)) for days in all_days])

    ours = {m: ever(lambda day, m=m: verdict.conclusion(day, m)[0]) for m in MEASURES}
    naive = ever(lambda day: differ_by_a_z_test(*day))
    unfair = ever(lambda day: "not split" in verdict.conclusion(day, "clicks")[1])
    print(shares, *(f"a winner by {name} in {share:.1%};" for name, share in ours.items()))
    print(f"by a z-test of clicks in {naive:.1%}; the split is called off in {unfair:.1%}")
    assert max(ours.values()) <= 0.05 < naive
    assert unfair <= 0.01


def test_a_planted_lift_is_in_its_interval_on_every_day_and_is_found():
    all_days = [looks(seed, [0.5, 0.5], BAIT) for seed in range(TESTS)]

    def holds(lift, planted):
        return (lift.low or -1) <= planted <= (np.inf if lift.high is None else lift.high)

    for measure, planted in BAIT.items():
        held = np.mean([all(holds(v.lifts[measure], planted) for _, v in ds) for ds in all_days])
        leaders = Counter(verdict.conclusion(days[-1], measure)[0] for days in all_days)
        better, worse = "10" if planted > 0 else "01"
        print(f"{measure}: held on all days in {held:.1%}; found in {leaders[better] / TESTS:.1%}")
        assert held >= 0.95
        assert leaders[worse] == 0 < leaders[better]


@pytest.mark.parametrize(("reached", "most"), [(2, -0.75), (0, -0.8)])
def test_65_who_reach_a_goal_are_clearly_more_than_hardly_any(reached, most):
    few, many = Reached(5000, reached), Reached(5000, 65)
    behind, ahead = statistics.lift_of_goal(few, many), statistics.lift_of_goal(many, few)
    assert behind.low <= behind.value == pytest.approx(reached / 65 - 1)
    assert behind.high < most
    assert 1 + ahead.low == pytest.approx(1 / (1 + behind.high), rel=1e-3)


def test_a_goal_that_few_reach_shows_nothing_however_uneven_the_split():
    assert statistics.lift_of_goal(Reached(100, 1), Reached(900, 0)).low < 0
    assert statistics.lift_of_goal(Reached(500, 0), Reached(500, 5)).high > 0
    assert statistics.lift_of_goal(Reached(500, 0), Reached(500, 0)) == Lift()


def test_one_busy_reader_does_not_decide_a_test():
    def sums(*extra):
        i, c = np.array([(10, 1)] * 500 + list(extra)).T
        return Sums(*map(int, (len(i), i.sum(), c.sum(), i @ i, i @ c, c @ c)))

    lift = statistics.lift(sums((1000, 900)), sums())
    assert lift.value > 1
    assert lift.low < 0


@pytest.mark.parametrize(
    ("variant", "control", "value"),
    [
        (Sums(), Sums(), None),
        (Sums(2, 9, 1, 41, 4, 1), Sums(2, 9, 0, 41, 0, 0), None),
        (Sums(2, 9, 0, 41, 0, 0), Sums(2, 9, 1, 41, 4, 1), -1),
        (Sums(1, 9, 2, 81, 18, 4), Sums(1, 9, 1, 81, 9, 1), 1),
    ],
)
def test_too_little_data_gives_no_interval(variant, control, value):
    assert dict(statistics.lift(variant, control)) == {"value": value, "low": None, "high": None}
