import numpy as np
import pytest
import torch

from training.corpus import encoded_corpus
from training.data.mind import read_split
from training.stages.clicks import catalogue_loss, click_loss


def test_the_loss_is_minus_the_log_of_the_clicks_share_of_its_slate(bundle, split):
    corpus, impressions = encoded_corpus(bundle, read_split(split)), np.arange(8)
    readers = corpus.readers(corpus.pooled, impressions)
    expected = [
        np.logaddexp.reduce(scores) - scores[corpus.data.labels[row]].item()
        for row, scores in enumerate(corpus.slate_scores(readers, impressions))
    ]
    assert float(click_loss(corpus, readers, impressions)) == pytest.approx(np.mean(expected), 1e-4)


def test_the_catalogues_rivals_never_include_the_click(bundle, split):
    corpus, impressions = encoded_corpus(bundle, read_split(split)), np.arange(40)
    data = corpus.data
    corpus.vectors = torch.eye(len(corpus.vectors))
    clicks = corpus.vectors[[data.slates[n][data.labels[n]][0] for n in impressions]]
    torch.manual_seed(0)
    assert float(catalogue_loss(corpus, 1000 * clicks, impressions)) == pytest.approx(0, abs=1e-6)
    blind = float(catalogue_loss(corpus, 0 * clicks, impressions))
    assert blind == pytest.approx(np.log(513), abs=0.01)
