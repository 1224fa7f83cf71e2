from dataclasses import replace

import numpy as np
import torch

from gateformer.wire.article import Article
from model_store.bundle import WEIGHTS
from model_store.networks.networks import Networks
from training.corpus import Corpus
from training.data.mind import read_split


def test_padding_reaches_no_article_vector(bundle):
    torch.manual_seed(0)
    mft, tokens = (
        Networks.load(bundle.config, bundle.path / WEIGHTS).mft,
        torch.randint(5, 99, (1, 9)),
    )
    alone = mft(tokens[:, :4], tokens[:, :4] % 3, tokens[:, :4] > 0)
    assert torch.allclose(mft(tokens, tokens % 3, torch.arange(9)[None] < 4), alone, atol=1e-5)


def test_a_long_abstract_does_not_drown_the_category(bundle, split):
    data = read_split(split)
    titles = [article.title for article in data.articles]
    articles = [
        Article(
            id=str(n),
            title=titles[n],
            category=("sport", "food")[n % 2],
            abstract=" ".join(titles[n::40]),
        )
        for n in range(200)
    ]
    model = Networks.load(bundle.config, bundle.path / WEIGHTS)
    corpus = Corpus(replace(data, articles=articles), model, bundle.tokenizer)
    corpus.encode(np.arange(200), recentre=True)
    cosines = corpus.vectors @ corpus.vectors.T
    assert cosines[::2, ::2].mean() - cosines[::2, 1::2].mean() > 0.2
