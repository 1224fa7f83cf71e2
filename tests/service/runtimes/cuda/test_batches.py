"""Histories are sorted into a few fixed shapes and padded."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from loadtest.gpu.workload import PRESETS, full_history, shrunk
from model_store.tokens import SELECTABLE
from service.runtimes.cuda.batches import Batch, Buckets, Shape


@given(st.lists(st.integers(1, 50), max_size=200))
def test_each_history_goes_once_into_the_smallest_shape_that_holds_its_batch(lengths):
    buckets = Buckets(50)
    plan = list(buckets.plan(lengths))
    assert sorted(member for _, members in plan for member in members) == [*range(len(lengths))]
    for shape, members in plan:
        longest = max(lengths[member] for member in members)
        fitting = [
            s for s in buckets.shapes() if s.readers >= len(members) and s.articles >= longest
        ]
        assert shape == min(fitting)


def test_short_histories_are_not_padded_to_the_long_ones_of_another_batch():
    shapes = [shape for shape, _ in Buckets(50).plan([3, 50] * 64)]
    assert shapes == [Shape(64, 50), Shape(64, 8)]


def test_a_refilled_batch_keeps_nothing_of_the_last_and_gives_spare_rows_a_keyword():
    config = shrunk(PRESETS["small"])
    history = full_history(config, np.random.default_rng(0))
    batch = Batch.blank(Shape(3, 9), config).fill([history] * 3).fill([history[:2]])
    assert batch.lengths.tolist() == [2, 1, 1]
    assert (batch.roles == SELECTABLE).sum((1, 2)).tolist() == [2 * config.tokens, 1, 1]
    assert batch.tokens.sum() == history.tokens[:2].sum()
    assert all((field.ctypes.data - batch.buffer.ctypes.data) % 16 == 0 for field in batch)
