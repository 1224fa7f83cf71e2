"""What a token is worth as a keyword, to one reader. The gate is taught to predict it."""

import torch
from torch import Tensor
from torch.nn import functional

from model_store.networks.gateformer import SkipPath
from model_store.tokens import SELECTABLE
from training.corpus import Corpus
from training.data.dataset import Rows
from training.stages.coreading import CoReadingMetric

TO_ARTICLE, TO_READER = 0.09, 0.065
"""The spread of each part among an article's tokens. A cosine, as the gate gives, has room."""
SAMPLED_READERS, SAMPLED_ARTICLES = 64, 512


class Worth:
    """The sum of two parts, each from the token's row in the skip path.

    One is how far the row points toward its article, beyond the category. The other is its cosine
    with the reader's whole history, under the co-reading metric.
    """

    @torch.no_grad()
    def __init__(
        self, corpus: Corpus, skip: SkipPath, metric: CoReadingMetric, impressions: Rows
    ) -> None:
        self._corpus, rows, vectors = corpus, corpus.gate_input, corpus.vectors
        tokens, categories, roles = (
            torch.as_tensor(values, dtype=torch.long, device=corpus.device)
            for values in (rows.tokens, rows.categories, rows.roles)
        )
        self.selectable = roles == SELECTABLE
        distinct, self._numbers = tokens.unique(return_inverse=True)
        self._words = functional.normalize(skip.words[distinct] @ metric.axes)
        self._places = functional.normalize((vectors - vectors.mean(0)) @ metric.axes)
        remainders = functional.normalize(vectors - skip.categories[categories])
        self._to_article = torch.stack([(skip.words[t] * remainders).sum(1) for t in tokens.T], 1)

        articles = corpus.shuffled_articles()[:SAMPLED_ARTICLES]
        readers = impressions[:: -(-len(impressions) // SAMPLED_READERS)]
        to_reader = self._to_reader([*map(corpus.history, readers)], articles)
        self._to_article *= TO_ARTICLE / self._spread(self._to_article[articles], articles)
        self._words *= TO_READER / self._spread(to_reader, articles)

    def of(self, histories: list[Rows], articles: Rows) -> Tensor:
        """[B, n, L]: of each token of these articles, to each of these readers."""
        return self._to_article[articles] + self._to_reader(histories, articles)

    def centred(self, values: Tensor, articles: Rows) -> Tensor:
        """[..., n, L], less each article's mean, and 0 at a token that cannot be a keyword."""
        selectable = self.selectable[articles]
        values = values * selectable
        means = values.sum(-1, keepdim=True) / selectable.sum(-1, keepdim=True).clamp_min(1)
        return (values - means) * selectable

    def _to_reader(self, histories: list[Rows], articles: Rows) -> Tensor:
        readers = torch.stack([self._places[rows].sum(0) for rows in histories])
        distinct, numbers = self._numbers[articles].unique(return_inverse=True)
        return (functional.normalize(readers) @ self._words[distinct].T)[:, numbers]

    def _spread(self, values: Tensor, articles: Rows) -> Tensor:
        centred = self.centred(values, articles)[..., self.selectable[articles]]
        return centred.square().mean().sqrt().clamp_min(1e-6)
