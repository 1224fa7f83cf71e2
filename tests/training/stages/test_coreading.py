"""What histories teach, and the projection that article vectors come from."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from model_store.bundle import WEIGHTS
from model_store.networks.networks import Networks
from training.corpus import encoded_corpus
from training.data.dataset import Dataset, Ragged
from training.data.mind import read_split
from training.projection import fit_projection
from training.stages.coreading import CoReadingMetric, covariances, learn_metric
from training.stages.pooled import start_head


def test_covariances_are_those_of_all_pairs_in_a_history():
    torch.manual_seed(0)
    vectors, histories = torch.randn(6, 3), [[0, 1, 2, 3], [3, 5]]
    rows = torch.tensor([[0, 1, 2, 3], [3, 5, 0, 0]])
    between, total = covariances(vectors, rows, torch.arange(4) < torch.tensor([[4], [2]]))
    shares = [len(history) ** 0.5 / (2 + 2**0.5) for history in histories]
    centred = vectors - sum(s * vectors[h].mean(0) for s, h in zip(shares, histories, strict=True))
    for found, same in ((between, False), (total, True)):
        expected = sum(
            share
            * torch.stack(
                [centred[a].outer(centred[b]) for a in h for b in h if (a == b) == same]
            ).mean(0)
            for share, h in zip(shares, histories, strict=True)
        )
        assert torch.allclose(found.float(), expected, atol=1e-5)


def test_the_direction_that_readers_keep_to_is_stretched(bundle, split):
    corpus, rng = encoded_corpus(bundle, read_split(split)), np.random.default_rng(0)
    corpus.vectors = functional.normalize(torch.tensor(rng.normal(size=(400, 64))).float())
    sides = [np.flatnonzero(sign * corpus.vectors[:, 7] > 0) for sign in (1, -1)]
    histories = Ragged.of([rng.choice(sides[n % 2], 20, replace=False) for n in range(300)])
    data = corpus.data
    corpus.data = Dataset(data.articles, data.times, histories, data.slates, data.labels)
    axes = learn_metric(corpus, np.arange(300)).axes
    weights = (axes @ axes.T).diagonal()
    assert weights[7] > 3 * np.delete(weights.numpy(), 7).max()


def test_repeats_of_one_story_count_less_and_padding_not_at_all():
    vectors = torch.eye(3)[[0, 0, 0, 0, 1, 2]][None]
    weights = CoReadingMetric.neutral(torch.eye(3)).without_redundancy(
        vectors, torch.tensor([[0.2] * 5 + [0]])
    )
    assert weights[0].tolist() == pytest.approx([4 / 23] * 4 + [7 / 23, 0])


@pytest.mark.parametrize("articles", [1, 5, 500])
def test_the_projection_keeps_every_dimension_however_few_the_articles(bundle, articles):
    torch.manual_seed(0)
    mft = Networks.load(bundle.config, bundle.path / WEIGHTS).mft
    fit_projection(mft, torch.randn(articles, 192), [1, 0.7, 0.7])
    spread = torch.linalg.svdvals(mft.projection)
    assert spread.min() > 0.5 * spread.max()


def test_a_first_category_does_not_outweigh_the_text_of_a_site_that_had_none(bundle):
    torch.manual_seed(0)
    mft = Networks.load(bundle.config, bundle.path / WEIGHTS).mft
    pooled = torch.cat([torch.randn(20, 128), 1 + 1e-7 * torch.randn(20, 64)], 1)
    fit_projection(mft, pooled, [1, 0.7, 0.7])
    other = torch.cat([pooled[:, :128], torch.randn(20, 64)], 1)
    assert torch.cosine_similarity(mft.finish(pooled), mft.finish(other)).min() > 0.9


@pytest.mark.parametrize(("clicks", "stretch"), [(300, 4), (30_000, 2.5), (3_000_000, 1)])
def test_the_pooled_head_starts_from_the_metric_only_while_clicks_are_few(
    bundle, split, clicks, stretch
):
    corpus, plain = encoded_corpus(bundle, read_split(split)), torch.eye(bundle.config.width)
    start_head(corpus, CoReadingMetric(2 * plain, 0 * plain[0]), np.arange(clicks) % 300)
    assert torch.allclose(corpus.model.pooled.head.weight, stretch * plain, atol=0.01)
