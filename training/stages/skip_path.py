"""Fill the skip path, so that a category and a few keywords add up to their article's vector."""

import numpy as np
import torch
from torch import Tensor

from model_store.networks.networks import round_to_half
from model_store.tokens import SELECTABLE
from training.corpus import Corpus, batches_by_length, thinned
from training.data.dataset import Rows
from training.stages.selection import select

SHRINKAGE = 2.0
"""How many articles' worth of evidence a word's prior counts for."""
PRIOR_RIDGE = 3.0
ROW_RIDGE = 0.1
ITERATIONS = 30
COUNTED_HISTORIES = 5000
HISTORIES_AT_ONCE = 64
STRANGERS = 8
"""Articles that are read together as one made-up history."""


@torch.no_grad()
def fill_with_means(corpus: Corpus) -> None:
    """A category's row is its mean vector, and a word's the mean remainder of its articles.

    A rare word shrinks to a prior that is linear in its word vector, so one that no article
    holds still gets a useful row.
    """
    skip, categories = corpus.skip, corpus.tensor(corpus.gate_input.categories)
    sizes = categories.bincount(minlength=len(skip.categories))[:, None]
    skip.categories.zero_().index_add_(0, categories, corpus.vectors).div_(sizes + 1)
    remainders = corpus.vectors - skip.categories[categories]

    tokens = corpus.tensor(corpus.gate_input.tokens)
    selectable = corpus.tensor(corpus.gate_input.roles) == SELECTABLE
    articles = torch.arange(len(tokens), device=corpus.device)[:, None]
    held, numbers = (tokens * selectable).unique(return_inverse=True)
    holders = _sparse(numbers, articles, selectable.float(), (len(held), len(tokens)))
    sums, counts = holders @ remainders, holders @ remainders.new_ones(len(remainders), 1)
    table = corpus.model.mft.words.weight
    words = table[held] - (centre := table.mean(0))
    weighted = words * counts / (counts + SHRINKAGE)
    gram = weighted.T @ words + PRIOR_RIDGE * torch.eye(words.shape[1], device=corpus.device)
    prior = torch.linalg.solve(gram, weighted.T @ (sums / counts.clamp_min(1)))
    torch.addmm(-centre @ prior, table, prior, out=skip.words)
    skip.words[held] = (sums + SHRINKAGE * skip.words[held]) / (counts + SHRINKAGE)


@torch.no_grad()
def fit_to_keywords(corpus: Corpus, impressions: Rows) -> None:
    """Ridge-regress each article's remainder on the rows of the keywords that the gate chooses.

    Those differ by reader, so an article is an example in each of these impressions' histories
    that holds it, and once among strangers. Its examples count by the root of their number.
    The rows shrink toward their scaled means, which is all that an unchosen word has.
    """
    skip, shuffled = corpus.skip, corpus.shuffled_articles()
    sample = thinned(impressions, COUNTED_HISTORIES)
    histories = np.split(shuffled, range(STRANGERS, len(shuffled), STRANGERS))
    articles, tokens, shares = _keywords(corpus, [*histories, *map(corpus.history, sample)])
    weights = shares * articles.bincount()[articles, None].rsqrt()

    # The normal equations, `gram @ rows = wanted`, over the words that were chosen.
    chosen, numbers = tokens.unique(return_inverse=True)
    size, keywords = len(chosen), numbers.shape[1]
    pairs = numbers.repeat_interleave(keywords, 1), numbers.repeat(1, keywords)
    gram = _sparse(*pairs, (weights[:, :, None] * shares[:, None]).flatten(1), (size, size))
    holders = _sparse(numbers, articles[:, None], weights, (size, len(corpus.vectors)))
    categories = corpus.tensor(corpus.gate_input.categories)
    wanted = holders @ (corpus.vectors - skip.categories[categories])

    means = skip.words[chosen]
    skip.words.mul_((means * wanted).sum() / (means * (gram @ means)).sum().clamp_min(1e-12))
    start_rows = skip.words[chosen]
    # Jacobi steps, each row's scaled by its sum in the normal equations, which always converge.
    ridge = ROW_RIDGE / keywords**2
    scale = gram @ start_rows.new_ones(size, 1) + ridge
    rows = start_rows.clone()
    for _ in range(ITERATIONS):
        rows += (wanted - gram @ rows - ridge * (rows - start_rows)) / scale
    skip.words[chosen] = rows
    round_to_half(skip.words)


def _keywords(corpus: Corpus, histories: list[Rows]) -> tuple[Tensor, Tensor, Tensor]:
    """Every article of these histories [n], its keywords [n, K], and their shares of its vector."""
    all_tokens, found = corpus.tensor(corpus.gate_input.tokens), []
    for numbers in batches_by_length(histories, HISTORIES_AT_ONCE):
        batch = [histories[number] for number in numbers]
        _, places, kept, beta = select(corpus, batch)
        real = kept.any(-1)
        articles = corpus.padded(batch)[0][real]
        shares = beta[real] / kept[real].sum(-1, keepdim=True)
        found.append((articles, all_tokens[articles].gather(-1, places[real]), shares))
    articles, tokens, shares = map(torch.cat, zip(*found, strict=True))
    return articles, tokens, shares


def _sparse(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """The first three broadcast together. Values at one place add up."""
    real = values > 0
    places = torch.stack([rows.expand_as(real)[real], columns.expand_as(real)[real]])
    return torch.sparse_coo_tensor(places, values[real], shape, check_invariants=True).coalesce()
