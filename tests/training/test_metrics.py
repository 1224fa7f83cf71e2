import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from training.metrics import impression_metrics, report


def test_the_worked_example():
    ndcg = (1 + 1 / np.log2(5)) / (1 + 1 / np.log2(3))
    found = impression_metrics(np.array([4.0, 3, 2, 1]), np.array([1, 0, 0, 1], bool))
    assert found == pytest.approx([0.5, 0.625, ndcg, ndcg])


def test_a_click_below_the_cut_adds_nothing_to_ndcg():
    found = impression_metrics(-np.arange(8.0), np.arange(8) == 6)
    assert found == pytest.approx([1 / 7, 1 / 7, 0, 1 / 3])


def test_a_tie_counts_half_in_auc_and_puts_the_click_last():
    found = impression_metrics(np.zeros(3), np.array([1, 0, 0], bool))
    assert found == pytest.approx([0.5, 1 / 3, 0.5, 0.5])


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=12), st.randoms())
def test_the_order_of_a_slate_never_matters_even_with_ties(rest, rng):
    slate = [(1, True), (1, False), *rest]
    first, second = (
        impression_metrics(*map(np.array, zip(*order, strict=True)))
        for order in (slate, rng.sample(slate, len(slate)))
    )
    assert first == pytest.approx(second)


def test_a_slate_with_one_class_is_skipped_and_counted():
    scores = np.array([2.0, 1])
    figures = report(
        (scores, np.array(labels, bool)) for labels in ([1, 0], [0, 1], [1, 1], [0, 0])
    )
    assert (figures["auc"], figures["impressions"], figures["skipped"]) == (50, 2, 2)
    assert figures["auc_ci95"] == pytest.approx(1.96 * 50)
