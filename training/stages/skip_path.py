"""Fill the skip path, so that a category and a few keywords add up to their article's vector."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from model_store.networks.gateformer import SkipPath
from model_store.tokens import SELECTABLE
from training.corpus import Corpus
from training.data.dataset import Rows
from training.stages.gate import GROUP, grouped

SHRINKAGE = 2.0
"""How many articles' worth of evidence a word's prior counts for."""
PRIOR_RIDGE = 3.0
ROW_RIDGE = 0.1
ITERATIONS = 30
COUNTED_HISTORIES = 5000


@torch.no_grad()
def fill_with_means(skip: SkipPath, corpus: Corpus) -> None:
    """A category's row is its mean vector, and a word's the mean remainder of its articles.

    A rare word shrinks to a prior that is linear in its word vector, so one that no article
    holds still gets a useful row.
    """
    categories = _column(corpus, corpus.gate_input.categories)
    sizes = categories.bincount(minlength=len(skip.categories))[:, None]
    skip.categories.zero_().index_add_(0, categories, corpus.vectors).div_(sizes + 1)
    remainders = corpus.vectors - skip.categories[categories]

    tokens = _column(corpus, corpus.gate_input.tokens)
    selectable = _column(corpus, corpus.gate_input.roles) == SELECTABLE
    bags = _bags(tokens, selectable.float(), len(skip.words))
    sums, counts = bags.T @ remainders, bags.T @ remainders.new_ones(len(remainders), 1)
    words = corpus.model.mft.words.weight
    words = words - words.mean(0)
    weighted = words * counts / (counts + SHRINKAGE)
    gram = weighted.T @ words + PRIOR_RIDGE * torch.eye(words.shape[1], device=corpus.device)
    prior = words @ torch.linalg.solve(gram, weighted.T @ (sums / counts.clamp_min(1)))
    skip.words.copy_((sums + SHRINKAGE * prior) / (counts + SHRINKAGE))


@torch.no_grad()
def token_worth(skip: SkipPath, corpus: Corpus) -> Tensor:
    """[articles, L]: how far a token's row points toward its article's remainder; at most 1."""
    categories = _column(corpus, corpus.gate_input.categories)
    tokens = _column(corpus, corpus.gate_input.tokens)
    selectable = _column(corpus, corpus.gate_input.roles) == SELECTABLE
    directions = functional.normalize(corpus.vectors - skip.categories[categories])
    worth = torch.stack([(skip.words[column] * directions).sum(1) for column in tokens.T], 1)
    return worth / worth[selectable].max().clamp_min(1e-6)


@torch.no_grad()
def fit_to_keywords(skip: SkipPath, corpus: Corpus, impressions: Rows) -> None:
    """Ridge-regress each article's remainder on the rows of the keywords that the gate chooses.

    The rows shrink toward their scaled means, which is all that an unchosen word has. An article
    counts by the root of how often these impressions' histories hold it.
    """
    articles = corpus.shuffled_articles()
    tokens, weights = [], []
    for start in range(0, len(articles), 32 * GROUP):
        inputs = corpus.history_batch(grouped(articles[start : start + 32 * GROUP]))
        _, places, kept, beta = corpus.model.gateformer.select(inputs)
        real = kept.any(-1)
        tokens.append(inputs.tokens.gather(-1, places)[real])
        weights.append(beta[real] / kept[real].sum(-1, keepdim=True))
    sample = impressions[:: -(-len(impressions) // COUNTED_HISTORIES)]
    reads = np.bincount(np.concatenate([*map(corpus.history, sample)]), None, len(corpus.vectors))
    emphasis = (1 + _column(corpus, reads[articles, None])) ** 0.25
    chosen, numbers = torch.cat(tokens).unique(return_inverse=True)
    bags = _bags(numbers, emphasis * torch.cat(weights), len(chosen))
    categories = _column(corpus, corpus.gate_input.categories[articles])
    remainders = emphasis * (corpus.vectors[articles] - skip.categories[categories])

    guess = bags @ skip.words[chosen]
    skip.words.mul_((guess * remainders).sum() / guess.square().sum().clamp_min(1e-12))
    start_rows = skip.words[chosen]
    # Jacobi steps, each row's scaled by its sum in the normal equations, which always converge.
    ridge = ROW_RIDGE / corpus.model.config.keywords**2
    scale = bags.T @ (bags @ start_rows.new_ones(len(start_rows), 1)) + ridge
    rows = start_rows.clone()
    for _ in range(ITERATIONS):
        rows += (bags.T @ (remainders - bags @ rows) - ridge * (rows - start_rows)) / scale
    skip.words[chosen] = rows


def _bags(tokens: Tensor, weights: Tensor, vocabulary: int) -> Tensor:
    """Tokens and their weights [articles, n] as a sparse matrix [articles, vocabulary]."""
    real = weights > 0
    places = torch.stack([real.nonzero()[:, 0], tokens[real]])
    shape = (len(tokens), vocabulary)
    return torch.sparse_coo_tensor(places, weights[real], shape, check_invariants=True).coalesce()


def _column(corpus: Corpus, values: object) -> Tensor:
    return torch.as_tensor(values, dtype=torch.long, device=corpus.device)
