"""GateFormer, and the rows that change one part of it and train the rest in the same way."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gateformer.errors import InputError
from model_store.networks.gate import Gate
from model_store.networks.transformer import Transformer
from training.corpus import INFERENCE_BATCH
from training.data.dataset import Rows
from training.experiments.contender import Contender, Row, Scored
from training.experiments.faithfulness import muting_effects
from training.experiments.filters import Filter, restricted
from training.experiments.gates import Unlearned, two_tower_task
from training.experiments.personal import agreement, other_readers, own_lead
from training.experiments.recall import Query, recalls
from training.experiments.study import Study
from training.runner.run import Run
from training.stages.selection import select
from training.stages.skip_path import fill_with_means
from training.stages.stages import Stages


class Absent(Transformer):
    """Its output is zero, so that only the skip path reaches the head."""

    def forward(self, words: Tensor, positions: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        return torch.zeros_like(words)


@dataclass(frozen=True, kw_only=True)
class Gated(Row):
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

    def build(self, study: Study, run: Run) -> Contender:
        return GatedContender(self, study, run)


class GatedContender(Contender):
    def __init__(self, row: Gated, study: Study, run: Run) -> None:
        self._row, self._study, recipe = row, study, study.recipe
        architecture = replace(recipe.model, keywords=row.keywords or recipe.model.keywords)
        if row.end_to_end and not architecture.end_to_end:
            architecture = replace(architecture, end_to_end=True, keyword_gain=1)
            recipe = replace(recipe, gateformer=recipe.finetune)
        if architecture.end_to_end and row.transformer:
            raise InputError("a model that is trained end to end has only its transformer")
        corpora = (
            study.fresh(architecture)
            if architecture.end_to_end
            else study.frozen("mft", architecture)
        )
        known, self._corpus = corpora
        self._unfiltered = self._corpus.read_by(known.model)
        self._stages = Stages(run, recipe, known, study.fitted, study.valid)
        self._reader, config = known.model.gateformer, known.model.config
        self._reader.gate = (Unlearned if row.filter else row.gate)(config).to(known.device)
        if row.transformer:
            kind, layers = row.transformer
            self._reader.transformer = kind(config.backbone, layers, config.reader_share).to(
                known.device
            )

    def train(self) -> None:
        stages, row, skip, worth = self._stages, self._row, self._reader.skip, None
        metric, whole = stages.fit_pooled() if skip else None, replace(stages)
        if row.unseen:
            self._hide(self._study.unseen())
        known = stages.corpus
        if skip and (row.filter or row.two_tower):
            fill_with_means(skip, known)
        elif skip and metric:
            worth = stages.fit_gate(skip, metric)
        if row.two_tower:
            negatives = self._study.recipe.head.negatives
            stages.learn("head", two_tower_task(known, negatives, stages.fitted, stages.valid))
        if row.filter:
            stages.run.reseed("filter")
            scores, keywords = row.filter(self._study, self._corpus), known.model.config.keywords
            for corpus in (self._corpus, known):
                rows = corpus.gate_input
                corpus.gate_input = restricted(rows, scores[: len(rows)], keywords)
        if row.filter or row.two_tower:
            self._reader.gate.requires_grad_(False)
        if metric:
            stages.distil(metric, worth)
            whole.catch_up()
        else:
            stages.fit_end_to_end()
            self._corpus.encode(np.arange(len(self._corpus.vectors)), progress=True)

    def _hide(self, articles: NDArray[np.bool_]) -> None:
        """From the gate, the skip path and the transformer, which could memorise them."""
        stages = self._stages
        stages.corpus = stages.corpus.without(articles)
        left = stages.corpus.has_history()
        stages.fitted, stages.valid = (rows[left[rows]] for rows in (stages.fitted, stages.valid))
        if not len(stages.fitted) or not len(stages.valid):
            raise InputError("too few histories are left without the tests' articles")

    def score(self, impressions: Rows) -> Scored:
        corpus = self._corpus
        histories = [*map(corpus.history, impressions)]
        scored = self._scored(impressions, histories, histories)
        if self._row.explained:
            lent = self._scored(impressions, histories, other_readers(histories))
            scored.measures |= own_lead(corpus.data, impressions, scored, lent)
            scored.measures |= agreement(corpus, histories)
            scored.measures |= muting_effects(corpus, impressions, self._study.recipe.sampled)
        return scored

    def _scored(self, impressions: Rows, histories: list[Rows], judges: list[Rows]) -> Scored:
        """Each history's keywords are chosen by its judge's interest."""
        corpus = self._corpus
        readers = corpus.vectors.new_zeros(len(histories), corpus.model.config.width)
        queries: list[Query] = [(torch.zeros(1, dtype=torch.long), torch.zeros(1))] * len(histories)
        order = [int(n) for n in np.argsort([*map(len, histories)]) if len(histories[n])]
        for start in range(0, len(order), INFERENCE_BATCH):
            batch = order[start : start + INFERENCE_BATCH]
            own = [histories[n] for n in batch]
            inputs = corpus.history_batch(own)
            with self._study.accelerator.autocast():
                _, places, kept, beta = select(corpus, own, [judges[n] for n in batch])
                readers[batch] = self._reader.read(inputs, places, kept, beta).vector.float()
            tokens = inputs.tokens.gather(-1, places).flatten(1).cpu()
            for n, words, weights in zip(batch, tokens, beta.flatten(1).float().cpu(), strict=True):
                queries[n] = words, weights
        measures = recalls(self._unfiltered, impressions, readers, corpus.vectors, queries)
        return Scored(corpus.slate_scores(readers, impressions), measures)

    def infer(self, history: Rows) -> object:
        return self._corpus.gateformer([history])

    def illustrate(self, impressions: Rows) -> dict[str, Any]:
        """The share of keywords at each place, and the keywords of one longer article."""
        corpus, counts = self._corpus, np.zeros(self._corpus.model.config.tokens)
        sample = impressions[:: math.ceil(len(impressions) / 200)]
        histories = [history for history in map(corpus.history, sample) if len(history)]
        if not histories:
            return {}
        for history in histories:
            _, places, kept, _ = self._reader.select(corpus.history_batch([history]))
            np.add.at(counts, places[kept].cpu().numpy(), 1)
        shown = corpus.documents.lengths[history].argmax()
        article = corpus.data.articles[history[shown]]
        spans = corpus.tokenizer.spans(article)
        chosen = (spans[place] for place in sorted(places[0, shown][kept[0, shown]].tolist()))
        return {
            "places": (counts / counts.sum()).tolist(),
            "article": " ".join(filter(None, [article.title, article.abstract])),
            "keywords": [getattr(article, field)[start:end] for field, start, end in chosen],
        }


@dataclass(frozen=True, kw_only=True)
class WholeArticles(Row):
    """The product's encoders over frozen vectors: `pooled`, or the untrained `mean`."""

    encoder: str

    def build(self, study: Study, run: Run) -> Contender:
        return WholeArticlesContender(self.encoder, study, run)


class WholeArticlesContender(Contender):
    def __init__(self, encoder: str, study: Study, run: Run) -> None:
        known, self._corpus = study.frozen("mft")
        self._stages = Stages(run, study.recipe, known, study.fitted, study.valid)
        self._name, self._encoder = encoder, getattr(self._corpus, encoder)

    def train(self) -> None:
        if self._name == "pooled":
            self._stages.fit_pooled()
            self._stages.catch_up()

    def score(self, impressions: Rows) -> Scored:
        corpus = self._corpus
        readers = corpus.readers(self._encoder, impressions)
        measures = recalls(corpus, impressions, readers, corpus.vectors)
        return Scored(corpus.slate_scores(readers, impressions), measures)

    def infer(self, history: Rows) -> object:
        return self._encoder([history])
