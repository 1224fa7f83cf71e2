import numpy as np
import pytest

from model_store.feed.counts import DAY, HALF_LIVES, KINDS, MOST_FOLLOWERS, Counts, Followers


@pytest.mark.parametrize("seed", range(4))
def test_counts_are_the_faded_sums_whatever_the_order_and_the_span(seed):
    rng, counts, clock = np.random.default_rng(seed), Counts(1), 2e9 + 400 * DAY
    buckets = clock - rng.exponential(DAY, 300) * rng.choice([0.1, 1, 100], 300)
    slots, amounts = rng.integers(0, 20, 300), rng.integers(0, 4, (len(KINDS), 300))
    for batch in np.array_split(np.argsort(buckets + rng.normal(0, DAY, 300)), 40):
        counts.add(buckets[batch], slots[batch], amounts[:, batch])
    faded = 2 ** ((buckets - clock) / np.array([*HALF_LIVES.values()])[:, None])
    expected = np.einsum("ke,he,es->khs", amounts, faded, np.eye(20)[slots])
    assert counts.values[:20] * counts.fading(clock) == pytest.approx(expected.transpose(2, 0, 1))
    assert counts.sums * counts.fading(clock) == pytest.approx(expected.sum(2))


def test_what_is_read_next_stays_bounded_keeps_the_commonest_and_fades():
    followers = Followers()
    followers.add(0, "a", "common", 8)
    for rare in range(10 * MOST_FOLLOWERS):
        followers.add(0, "a", rare, 1)
    assert len(followers.of("a", 0)) <= 2 * MOST_FOLLOWERS
    assert followers.of("a", 3 * DAY)["common"] == pytest.approx(4)
    followers.sweep(60 * DAY)
    assert followers.of("a", 0) == {}
