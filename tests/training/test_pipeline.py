import dataclasses

import numpy as np

from training.corpus import encoded_corpus
from training.data.mind import read_split
from training.pipeline import split as split_impressions
from training.recipe import Recipe


def test_validation_is_the_latest_impressions_and_none_of_them_is_fitted(bundle, split):
    data = read_split(split)
    data = dataclasses.replace(data, times=np.random.default_rng(0).permutation(data.times))
    corpus = encoded_corpus(bundle, data)
    fitted, valid = split_impressions(corpus, Recipe(validation_share=0.2), len(data))
    usable = np.flatnonzero(corpus.has_history())
    assert sorted([*fitted, *valid]) == usable.tolist()
    assert len(valid) == np.ceil(0.2 * len(usable))
    assert data.times[fitted].max() < data.times[valid].min()


def test_a_limited_validation_spans_all_the_days_that_are_held_out(bundle, split):
    corpus = encoded_corpus(bundle, data := read_split(split))
    (fitted, whole), (same, few) = (
        split_impressions(corpus, Recipe(validation_limit=limit), len(data)) for limit in (2000, 5)
    )
    assert same.tolist() == fitted.tolist()
    assert (len(few), few[0], few[-1]) == (5, whole[0], whole[-1])
