from types import SimpleNamespace

import numpy as np
import torch

from gateformer.wire.article import Article
from training.baseline import baselines
from training.data.dataset import Dataset, Ragged


def figures(sections, vectors, histories, slates):
    """The first of each slate is its click."""
    articles = [Article(id=str(n), title="t", category=name) for n, name in enumerate(sections)]
    labels = Ragged.of([[n == 0 for n in range(len(slate))] for slate in slates], bool)
    data = Dataset(articles, np.zeros(len(slates)), Ragged.of(histories), Ragged.of(slates), labels)
    model = SimpleNamespace(config=SimpleNamespace(history=50))
    corpus = SimpleNamespace(data=data, vectors=vectors, model=model)
    return {name: row["auc"] for name, row in baselines(corpus, np.arange(len(data))).items()}


def test_a_section_counts_by_its_share_of_a_history_over_its_share_of_the_site():
    # The first reader reads more news than chess, but is the only one to read chess at all.
    histories, slates = [[0, 0, 1], [0] * 9], [[3, 2], [2, 3]]
    found = figures(["news", "chess"] * 2, torch.zeros(4, 2), histories, slates)
    assert found == {"sections": 100, "simple": 100}


def test_the_text_counts_by_how_a_history_differs_from_what_all_read():
    vectors = torch.eye(2).repeat(2, 1)
    found = figures([""] * 4, vectors, [[0, 0, 1], [0] * 9], [[3, 2], [2, 3]])
    assert found == {"sections": 50, "simple": 100}
