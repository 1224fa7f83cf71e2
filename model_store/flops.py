"""The cost of a request from its real shapes.

As in PyTorch's FLOP counter, only matrix products count, and a multiply-add is two operations.
"""

import operator
from collections.abc import Sequence

from model_store.config import ModelConfig


def gate(config: ModelConfig, articles: int, tokens: int, folded: bool) -> int:
    """Eq. 1 to 4. Folded into tables, the convolution is two additions per channel."""
    channels = config.channels
    convolution = 2 * channels if folded else 2 * 3 * config.width * channels
    pooling_and_importance = 3 * 2 * channels
    lstm = 2 * 2 * channels * 4 * channels
    return tokens * (convolution + pooling_and_importance) + articles * lstm


def transformer(config: ModelConfig, tokens: int) -> int:
    """Eq. 7 and 8 over one sequence, and the head."""
    return _layers(config, tokens, tokens * tokens) + _pooling(config, tokens)


def ungated(config: ModelConfig, lengths: Sequence[int]) -> int:
    """The same transformer over every token, one article at a time, as in the paper's EBNR."""
    tokens, pairs = sum(lengths), sum(map(operator.mul, lengths, lengths))
    return _layers(config, tokens, pairs) + _pooling(config, tokens)


def pooled(config: ModelConfig, articles: int) -> int:
    width, hidden = config.width, config.attention
    return 2 * articles * (width * hidden + hidden + width) + 2 * width * width


def scoring(config: ModelConfig, candidates: int) -> int:
    return 2 * candidates * config.width


def _layers(config: ModelConfig, tokens: int, pairs: int) -> int:
    layer = config.reader_layer
    projections = 2 * tokens * config.width * (4 * layer.attention + 2 * layer.inner)
    attention = 2 * 2 * pairs * layer.attention
    return config.reader_depth * (projections + attention)


def _pooling(config: ModelConfig, tokens: int) -> int:
    return 2 * (tokens * (config.width + config.features) + config.features * config.width)
