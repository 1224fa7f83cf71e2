from collections import Counter

import numpy as np
import pytest

from model_store.feed.counts import DAY, FULL_CLICK, LONGEST, MOST_FOLLOWERS
from model_store.feed.signals import Reader, Signals
from service.catalogue.pairs import Pairs

ROW_OF = {str(row): row for row in range(8)}


@pytest.mark.parametrize("seed", range(3))
def test_a_readers_pairs_are_the_faded_sums_in_any_order(seed):
    rng, pairs, expected = np.random.default_rng(seed), Pairs(), Counter()
    shares, clock = {"0": 1, "1": 1 / 3, "unknown": 1}, 9 * DAY
    for _ in range(300):
        at, won = rng.uniform(0, clock), rng.random() < 0.5
        one, other = map(str, rng.choice(10, 2, replace=False))
        pairs.add(at, [(one, other, 1 if won else FULL_CLICK)], won=won)
        pairs.of(shares, ROW_OF, clock)
        for read, partner in (one, other), (other, one):
            expected[partner, won] += shares.get(read, 0) * 2 ** ((at - clock) / LONGEST)
    signals, rows = Signals.__new__(Signals), rng.permutation(8)[:6]
    signals.reader, signals.rows = Reader(pairs=pairs.of(shares, ROW_OF, clock)), rows
    sums = [[expected[str(row), won] for row in rows] for won in (True, False)]
    assert signals.pairs == pytest.approx(np.array(sums))


def test_an_article_keeps_its_commonest_pairs_until_they_fade():
    pairs, row_of = Pairs(), {str(row): row for row in range(1000)}
    pairs.add(0, [("0", "1", 8), *(("0", str(row), 1) for row in range(2, 1000))], won=True)
    found = pairs.of({"0": 1}, row_of, 0)
    assert len(found) <= 2 * MOST_FOLLOWERS
    assert [1, 8, 0] in found.tolist()
    pairs.add(60 * DAY, [("2", "3", 1)], won=True)
    assert not len(pairs.of({"0": 1}, row_of, 60 * DAY))
