import numpy as np
import pytest

from model_store.feed import variety
from model_store.feed.counts import CLICKS, HOUR, IMPRESSIONS, KINDS, Counts
from model_store.feed.signals import Articles, Reader, Signals, SiteState
from model_store.feed.terms import TERMS

NOW = 1_800_000_000


def signals(*happenings):
    """Of three articles, after some (kind, article, hours ago, readers)."""
    counts, rows = Counts(4), np.arange(3)
    for kind, row, hours, readers in happenings:
        amounts = readers * np.eye(len(KINDS))[:, [kind]]
        counts.add(np.array([NOW - hours * HOUR]), np.array([row + 1]), amounts)
    articles = Articles(np.full(3, np.nan), rows, np.ones(3, bool), None)
    return Signals(SiteState(articles, counts, rows + 1), Reader(), rows, NOW)


def term(name, site):
    return TERMS[name].of(site)


@pytest.mark.parametrize(("traffic", "leader"), [(1, 0), (100, 1)])
def test_a_quiet_site_leans_on_its_slow_counts_and_a_busy_one_on_its_fast(traffic, leader):
    site = signals((CLICKS, 0, 5, 50 * traffic), (CLICKS, 1, 0, 2 * traffic))
    values = term("readers_10m", site)
    assert values.argmax() == leader
    assert values[2] == 0 < values.min(initial=np.inf, where=[True, True, False])


def test_readers_stand_in_for_impressions_only_as_far_as_those_are_missing():
    def share(impressions):
        site = signals((CLICKS, 0, 0, 99), (IMPRESSIONS, 1, 0, impressions))
        return term("readers_10m", site)[0] / site.readership[0, 0]

    assert [share(n) for n in (0, 100, 2400)] == pytest.approx([1, 0.5, 0.2])


def test_variety_spends_little_on_a_passing_interest():
    read = np.array([0] * 14 + [1] * 5 + [2])
    main, lesser, passing, unread = variety.gains(0.5, read, np.arange(4), np.arange(0))
    assert main > lesser > 0.8
    assert 0.02 > passing > unread == 0


@pytest.mark.parametrize("name", TERMS)
def test_a_term_is_zero_where_nothing_is_known(name):
    assert term(name, signals()).tolist() == [0, 0, 0]
