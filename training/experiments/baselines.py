"""A model with no gate: one kind of article input under one head, trained on clicks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from model_store.tokens import Floats
from training.corpus import batches
from training.data.dataset import Rows
from training.experiments import heads, inputs
from training.experiments.backbones import TunedBackbone
from training.experiments.measures import Measures, recalls, slate_measures
from training.experiments.study import Vectors
from training.experiments.trial import Contender
from training.runner.loop import Task
from training.stages.clicks import contests_of

HEADS: dict[str, tuple[Callable[[int], nn.Module], type[nn.Module]]] = {
    # name: the head, and how its paper reads an article's words
    "naml": (partial(heads.Matching, heads.Additive), inputs.Convolved),
    "lstur": (partial(heads.Matching, heads.Recurrent), inputs.Convolved),
    "nrms": (partial(heads.Matching, heads.SelfAttentive), heads.SelfAttentive),
    "bst": (partial(heads.Matching, heads.Sequential), heads.Mean),
    "dcn": (heads.DCN, heads.Mean),
    "din": (heads.DIN, heads.Mean),
}
NEW_PARTS_RATE = 50.0
"""Beside a pretrained transformer, the parts that start from nothing learn this much faster."""


@dataclass(kw_only=True)
class Baseline(Contender):
    head: str
    input: Literal["id", "text"] | Vectors | TunedBackbone
    width: int = 64

    def __post_init__(self) -> None:
        study, (head, pool) = self.study, HEADS[self.head]
        self._articles: nn.Module
        if isinstance(self.input, TunedBackbone):
            self._corpus = study.fresh(study.recipe.model).whole
            network, tokenizer, self.obstacle = self.input.load(study)
            self._articles = inputs.Tuned(self._corpus, self.width, network, tokenizer)
        elif self.input in ("id", "text"):
            self._corpus = study.fresh(study.recipe.model).whole
            kind = inputs.Ids if self.input == "id" else partial(inputs.Text, pool=pool)
            self._articles = kind(self._corpus, self.width)
        else:
            self._corpus = study.frozen(self.input).whole
            self._articles = inputs.Frozen(self._corpus, self.width)
        self._head = head(self.width).to(self._corpus.device)
        self._articles.to(self._corpus.device)

    def train(self) -> None:
        study, corpus, articles = self.study, self._corpus, self._articles
        schedule, new = "head", [*self._head.parameters()]
        parameters = {1.0: [*new, *articles.parameters()]}
        if isinstance(articles, inputs.Tuned):
            schedule, new = "finetune", [*new, *articles.top.parameters()]
            parameters = {1.0: [*articles.network.parameters()], NEW_PARTS_RATE: new}

        def loss(batch: Rows) -> Tensor:
            contests = contests_of(corpus, batch, getattr(study.recipe, schedule).negatives)
            histories, mask = corpus.padded([*map(corpus.history, batch)])
            used = torch.cat([histories[mask], contests.rows[contests.mask]]).unique()
            vectors = articles(used.cpu().numpy())
            history, candidates = (
                vectors[torch.searchsorted(used, rows)] for rows in (histories, contests.rows)
            )
            owners = contests.owners
            return contests.loss(self._head(history[owners], mask[owners], candidates).float())

        def validate() -> float:
            return slate_measures(corpus, study.valid, self._slates(study.valid))["auc"].mean()

        task = Task(
            "fit baseline", study.fitted, loss, validate, parameters, may_stay_untrained=False
        )
        study.trainer(self.run, corpus).learn(schedule, task)

    def score(self, impressions: Rows) -> Measures:
        corpus, head = self._corpus, self._head
        measures = slate_measures(corpus, impressions, self._slates(impressions))
        if isinstance(head, heads.Matching):
            readers = corpus.readers(lambda h: head.reader(*corpus.history_vectors(h)), impressions)
            measures |= recalls(corpus, impressions, readers)
        return measures

    def infer(self, history: Rows) -> object:
        vectors = self._articles(history)[None]
        return self._head(vectors, self._corpus.padded([history])[1], vectors[:, :1])

    def _slates(self, impressions: Rows) -> list[Floats]:
        """It leaves in the corpus the present vectors of the articles that these hold."""
        corpus, slates = self._corpus, []
        rows = corpus.data.articles_of(impressions, corpus.model.config.history)
        corpus.vectors = corpus.vectors.new_zeros(len(corpus.vectors), self.width)
        with self.study.accelerator.autocast():
            for batch in batches(corpus.by_length(rows)):
                corpus.vectors[batch] = self._articles(batch).float()
        for impression in impressions:
            history, slate = corpus.history(impression), corpus.data.slates[impression]
            scores = torch.zeros(len(slate))  # as in `evaluate`, all tie if there is no history
            if len(history):
                scores = self._head(*corpus.history_vectors([history]), corpus.vectors[slate][None])
            slates.append(scores.flatten().cpu().numpy())
        return slates
