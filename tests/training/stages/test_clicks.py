import numpy as np
import pytest

from training.data.mind import read_split
from training.stages.clicks import click_loss
from training.stages.frozen import encoded_corpus


def test_the_loss_is_minus_the_log_of_the_clicks_share_of_its_slate(bundle, split):
    corpus, impressions = encoded_corpus(bundle, read_split(split)), np.arange(8)
    readers = corpus.readers(corpus.pooled, impressions)
    expected = [
        np.logaddexp.reduce(scores) - scores[corpus.data.labels[row]].item()
        for row, scores in enumerate(corpus.slate_scores(readers, impressions))
    ]
    assert float(click_loss(corpus, readers, impressions)) == pytest.approx(np.mean(expected), 1e-4)
