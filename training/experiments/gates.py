"""Other ways to judge a token's importance: the paper's variations of the gate."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from model_store.config import ModelConfig
from model_store.networks.gate import Gate
from model_store.networks.pooling import masked_softmax, weighted_sum
from model_store.networks.transformer import Layer
from model_store.tokens import PADDING
from training.corpus import batches
from training.data.dataset import Rows
from training.runner.loop import Task, Trainer
from training.stages.clicks import click_loss


class Unlearned(Gate):
    """Every token ties, so the first K selectable ones are kept, with equal β."""

    def importance(self, words: Tensor, real: Tensor, lengths: Tensor) -> Tensor:
        return words.new_zeros(real.shape)

    def folded_context(self, table: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        return table.new_zeros(*real.shape, len(self.query))


class Trans(Gate):
    """A transformer layer as wide as the convolution reads each article in its place."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        shape = replace(config.backbone, width=config.channels, heads=1, inner=4 * config.channels)
        self.narrow = nn.Linear(config.width, config.channels)
        self.positions = nn.Parameter(torch.zeros(config.tokens, config.channels))
        self.layer = Layer(shape, shape.pruned(1))

    def context(self, words: Tensor, real: Tensor) -> Tensor:
        states = (self.narrow(words) + self.positions[: real.shape[-1]]).flatten(0, 1)
        mask = real.flatten(0, 1)
        mask = mask | ~mask.any(-1, keepdim=True)  # an article of padding alone would give NaN
        return self.layer(states, mask).unflatten(0, real.shape[:2])

    def folded_context(self, table: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        """Attention cannot be folded into tables."""
        return self.context(table[tokens][None], real[None])[0]


class Attn(Gate):
    """Attention pooling in place of the LSTM."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.asks = nn.Parameter(torch.zeros(config.channels))

    def interest(self, articles: Tensor, lengths: Tensor) -> Tensor:
        real = torch.arange(articles.shape[1], device=lengths.device) < lengths[:, None]
        return weighted_sum(masked_softmax(articles @ self.asks, real), articles)


class Global(Gate):
    """One learned query for all readers."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.shared = nn.Parameter(0.1 * torch.randn(config.channels))

    def interest(self, articles: Tensor, lengths: Tensor) -> Tensor:
        return self.shared.expand(len(articles), -1)


def fit_two_towers(trainer: Trainer, negatives: int | None) -> None:
    """TTW, which the paper leaves undefined, read as "two towers": the gate learns clicks alone,
    matching its interest with its own vector of the candidate, and is then frozen."""
    corpus = trainer.corpus
    gate, words = corpus.model.gateformer.gate, corpus.model.mft.words

    def articles(histories: list[Rows]) -> tuple[Tensor, Tensor]:
        batch = corpus.history_batch(histories)
        real = batch.roles != PADDING
        return gate.articles(gate.context(words(batch.tokens), real), real), batch.lengths

    def loss(batch: Rows) -> Tensor:
        readers = gate.interest(*articles([*map(corpus.history, batch)]))
        return click_loss(corpus, readers, batch, negatives, lambda rows: articles([rows])[0][0])

    def validate() -> float:
        return -sum(float(loss(batch)) for batch in batches(trainer.valid))

    parameters = {1.0: gate.parameters()}
    task = Task("fit TTW", trainer.fitted, loss, validate, parameters, may_stay_untrained=False)
    trainer.learn("head", task)
