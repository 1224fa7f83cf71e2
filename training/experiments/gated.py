"""GateFormer, and the rows that change one part of it and train the rest in the same way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gateformer.errors import InputError
from model_store.networks.gate import Gate
from model_store.networks.transformer import Transformer
from training.corpus import batches_by_length
from training.data.dataset import Rows
from training.experiments.filters import Filter, restricted
from training.experiments.gates import Unlearned, fit_two_towers
from training.experiments.keywords import agreement, illustration, muting_effects, other_readers
from training.experiments.measures import DEPTHS, Measures, Query, recalls, slate_measures
from training.experiments.trial import Contender
from training.runner.loop import Trainer
from training.stages.appeal import catch_up
from training.stages.gate import fit_gate
from training.stages.gateformer import distil, fit_end_to_end
from training.stages.pooled import fit_pooled
from training.stages.selection import select
from training.stages.skip_path import fill_with_means


class Absent(Transformer):
    """Its output is zero, so that only the skip path reaches the head."""

    def forward(self, words: Tensor, positions: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        return torch.zeros_like(words)


@dataclass(kw_only=True)
class Gated(Contender):
    gate: type[Gate] = Gate
    filter: Filter | None = None
    keywords: int | None = None
    transformer: tuple[type[Transformer], int] | None = None
    """Its class and its number of layers."""
    two_tower: bool = False
    end_to_end: bool = False
    unseen: bool = False
    """Whether most articles of the tests' histories are kept from its training."""
    explained: bool = False

    def __post_init__(self) -> None:
        study, recipe = self.study, self.study.recipe
        architecture = replace(recipe.model, keywords=self.keywords or recipe.model.keywords)
        if self.end_to_end and not architecture.end_to_end:
            architecture = replace(architecture, end_to_end=True, keyword_gain=1)
            recipe = replace(recipe, gateformer=recipe.finetune)
        if not architecture.end_to_end:
            known, self._corpus = study.frozen("mft", architecture)
        elif self.transformer:
            raise InputError("a model that is trained end to end has only its transformer")
        else:
            known, self._corpus = study.fresh(architecture)
        self._unfiltered = self._corpus.read_by(known.model)
        self._trainer = replace(study.trainer(self.run, known), recipe=recipe)
        reader, config = known.model.gateformer, known.model.config
        reader.gate = (Unlearned if self.filter else self.gate)(config)
        if self.transformer:
            kind, layers = self.transformer
            reader.transformer = kind(config.backbone, layers, config.reader_share)
        reader.to(known.device)

    def train(self) -> None:
        trainer = self._without_unseen() if self.unseen else self._trainer
        if trainer.corpus.model.config.end_to_end:
            self._fix_keywords(trainer)
            with self.run.stage("gateformer"):
                fit_end_to_end(trainer)
            self._corpus.encode(np.arange(len(self._corpus.vectors)), progress=True)
            return
        with self.run.stage("pooled"):
            metric, worth = fit_pooled(self._trainer), None
        if self.filter or self.two_tower:
            fill_with_means(trainer.corpus)
            self._fix_keywords(trainer)
        else:
            with self.run.stage("gate"):
                worth = fit_gate(trainer, metric)
        with self.run.stage("gateformer"):
            distil(trainer, metric, worth)
        catch_up(self._trainer)

    def _without_unseen(self) -> Trainer:
        """For the gate, the skip path and the transformer, which could memorise articles."""
        corpus = self._trainer.corpus.without(self.study.unseen())
        left = corpus.has_history()
        fitted, valid = (rows[left[rows]] for rows in (self.study.fitted, self.study.valid))
        if not len(fitted) or not len(valid):
            raise InputError("too few histories are left without the tests' articles")
        return replace(self._trainer, corpus=corpus, fitted=fitted, valid=valid)

    def _fix_keywords(self, trainer: Trainer) -> None:
        """Where the row has a rule for them, or a gate that learns on its own."""
        model = trainer.corpus.model
        if self.two_tower:
            fit_two_towers(trainer, self.study.recipe.head.negatives)
        if self.filter:
            self.run.reseed("filter")
            scores = self.filter(self.study, self._corpus)
            for corpus in (self._corpus, trainer.corpus):
                rows = corpus.gate_input
                corpus.gate_input = restricted(rows, scores[: len(rows)], model.config.keywords)
        model.gateformer.gate.requires_grad_(not (self.filter or self.two_tower))

    def score(self, impressions: Rows) -> Measures:
        corpus = self._corpus
        histories = [*map(corpus.history, impressions)]
        own = self._scored(impressions, histories, histories)
        if not self.explained:
            return own
        # Keywords that varied at random would have no lead over those of another reader's interest.
        lent = self._scored(impressions, histories, other_readers(histories))
        leads = {f"own_{m}": own[m] - lent[m] for m in ("auc", *(f"sparse{k}" for k in DEPTHS))}
        muting = muting_effects(corpus, impressions, self.study.recipe.sampled)
        return own | leads | agreement(corpus, histories) | muting

    def _scored(self, impressions: Rows, histories: list[Rows], judges: list[Rows]) -> Measures:
        """Each history's keywords are chosen by its judge's interest."""
        corpus, reader = self._corpus, self._corpus.model.gateformer
        readers = corpus.vectors.new_zeros(len(histories), corpus.model.config.width)
        queries: list[Query] = [(torch.zeros(1, dtype=torch.long), torch.zeros(1))] * len(histories)
        for batch in batches_by_length(histories):
            own = [histories[n] for n in batch]
            inputs = corpus.history_batch(own)
            with self.study.accelerator.autocast():
                _, places, kept, beta = select(corpus, own, [judges[n] for n in batch])
                readers[batch] = reader.read(inputs, places, kept, beta).vector.float()
            tokens = inputs.tokens.gather(-1, places).flatten(1).cpu()
            for n, words, weights in zip(batch, tokens, beta.flatten(1).float().cpu(), strict=True):
                queries[n] = words, weights
        ranked = slate_measures(corpus, impressions, corpus.slate_scores(readers, impressions))
        return ranked | recalls(self._unfiltered, impressions, readers, queries)

    def infer(self, history: Rows) -> object:
        return self._corpus.gateformer([history])

    def illustrate(self, impressions: Rows) -> dict[str, Any]:
        return illustration(self._corpus, impressions)


@dataclass(kw_only=True)
class WholeArticles(Contender):
    """The product's encoders over frozen vectors: the pooled one, or else the untrained mean."""

    pooled: bool

    def __post_init__(self) -> None:
        self._known, self._corpus = self.study.frozen("mft")
        self._encoder = self._corpus.pooled if self.pooled else self._corpus.mean

    def train(self) -> None:
        if self.pooled:
            with self.run.stage("pooled"):
                fit_pooled(trainer := self.study.trainer(self.run, self._known))
            catch_up(trainer)

    def score(self, impressions: Rows) -> Measures:
        corpus, readers = self._corpus, self._corpus.readers(self._encoder, impressions)
        ranked = slate_measures(corpus, impressions, corpus.slate_scores(readers, impressions))
        return ranked | recalls(corpus, impressions, readers)

    def infer(self, history: Rows) -> object:
        return self._encoder([history])
