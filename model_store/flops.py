"""The cost of a request from its real shapes.

As in PyTorch's FLOP counter, only matrix products count, and a multiply-add is two operations.
"""

from collections.abc import Iterable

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
    return _layers(config, tokens) + _pooling(config, tokens)


def ungated(config: ModelConfig, lengths: Iterable[int]) -> int:
    """The same transformer over every token, one article at a time, as in the paper's EBNR."""
    lengths = list(lengths)
    return sum(_layers(config, length) for length in lengths) + _pooling(config, sum(lengths))


def pooled(config: ModelConfig, articles: int) -> int:
    width, hidden = config.width, config.attention
    return 2 * articles * (width * hidden + hidden + width) + 2 * width * width


def scoring(config: ModelConfig, candidates: int) -> int:
    return 2 * candidates * config.width


def _layers(config: ModelConfig, tokens: int) -> int:
    layer = config.reader_layer
    projections = 2 * tokens * config.width * (4 * layer.attention + 2 * layer.inner)
    attention = 2 * 2 * tokens * tokens * layer.attention
    return config.reader_depth * (projections + attention)


def _pooling(config: ModelConfig, tokens: int) -> int:
    return 2 * (tokens * (config.width + config.features) + config.features * config.width)
