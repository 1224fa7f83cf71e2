"""A model with no gate: one kind of article input under one head, trained on clicks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from training import metrics
from training.corpus import INFERENCE_BATCH
from training.data.dataset import Rows
from training.experiments import heads, inputs
from training.experiments.backbones import TunedBackbone
from training.experiments.contender import Contender, Row, Scored
from training.experiments.recall import recalls
from training.experiments.study import Study, Vectors
from training.runner.loop import Task, train
from training.runner.run import Run
from training.stages.clicks import contests_of

HEADS: dict[str, tuple[Callable[[int], heads.ClickPredictor], type[nn.Module]]] = {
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


@dataclass(frozen=True, kw_only=True)
class Baseline(Row):
    head: str
    input: Literal["id", "text"] | Vectors | TunedBackbone
    width: int = 64

    def build(self, study: Study, run: Run) -> Contender:
        return BaselineContender(self, study, run)


class BaselineContender(Contender):
    def __init__(self, row: Baseline, study: Study, run: Run) -> None:
        self._study, self._run = study, run
        head, pool = HEADS[row.head]
        self._articles: nn.Module
        if isinstance(row.input, TunedBackbone) or row.input in ("id", "text"):
            self._corpus = study.fresh(study.recipe.model).whole
        else:
            self._corpus = study.frozen(row.input).whole
        if isinstance(row.input, TunedBackbone):
            *parts, self.obstacle = row.input.load(study)
            self._articles = inputs.Tuned(self._corpus, row.width, *parts)
        else:
            kinds: dict[str, Callable[..., nn.Module]] = {
                "id": inputs.Ids,
                "text": partial(inputs.Text, pool=pool),
            }
            self._articles = kinds.get(row.input, inputs.Frozen)(self._corpus, row.width)
        self._width, self._head = row.width, head(row.width).to(self._corpus.device)
        self._articles.to(self._corpus.device)

    def train(self) -> None:
        study, corpus, articles = self._study, self._corpus, self._articles
        schedule, new = study.recipe.head, [*self._head.parameters()]
        parameters = {1.0: [*new, *articles.parameters()]}
        if isinstance(articles, inputs.Tuned):
            schedule, new = study.recipe.finetune, [*new, *articles.top.parameters()]
            parameters = {1.0: [*articles.network.parameters()], NEW_PARTS_RATE: new}

        def loss(batch: Rows) -> Tensor:
            contests = contests_of(corpus, batch, schedule.negatives)
            histories, mask = corpus.padded([*map(corpus.history, batch)])
            used = torch.cat([histories[mask], contests.rows[contests.mask]]).unique()
            vectors = articles(used.cpu().numpy())
            history, candidates = (
                vectors[torch.searchsorted(used, rows)] for rows in (histories, contests.rows)
            )
            owners = contests.owners
            return contests.loss(self._head(history[owners], mask[owners], candidates).float())

        def validate() -> float:
            slates = self._slates(self._vectors(study.valid), study.valid)
            labels = (corpus.data.labels[impression] for impression in study.valid)
            return metrics.report(zip(slates, labels, strict=True))["auc"]

        task = Task(
            "fit baseline", study.fitted, loss, validate, parameters, may_stay_untrained=False
        )
        train(task, schedule, self._run)

    def score(self, impressions: Rows) -> Scored:
        vectors = self._vectors(impressions)
        scored = Scored(self._slates(vectors, impressions))
        if isinstance(head := self._head, heads.Matching):
            readers = vectors.new_zeros(len(impressions), self._width)
            for reader, history in zip(
                readers, map(self._corpus.history, impressions), strict=True
            ):
                if len(history):
                    reader[:] = head.reader(*_alone(vectors[history]))[0]
            scored.measures = recalls(self._corpus, impressions, readers, vectors)
        return scored

    def infer(self, history: Rows) -> object:
        vectors = self._articles(history)
        return self._head(*_alone(vectors), vectors[None, :1])

    def _vectors(self, impressions: Rows) -> Tensor:
        """A row for every article, filled for those that these impressions hold."""
        corpus = self._corpus
        rows = corpus.data.articles_of(impressions, corpus.model.config.history)
        rows = rows[corpus.documents.lengths[rows].argsort(kind="stable")]
        vectors = corpus.vectors.new_zeros(len(corpus.vectors), self._width)
        with self._study.accelerator.autocast():
            for batch in np.array_split(rows, math.ceil(len(rows) / INFERENCE_BATCH)):
                vectors[batch] = self._articles(batch).float()
        return vectors

    def _slates(self, vectors: Tensor, impressions: Rows) -> list[np.ndarray]:
        """As in `evaluate`, every article ties for a reader with no history."""
        slates = []
        for impression in impressions:
            history, slate = self._corpus.history(impression), self._corpus.data.slates[impression]
            scores = torch.zeros(len(slate))
            if len(history):
                scores = self._head(*_alone(vectors[history]), vectors[slate][None])[0]
            slates.append(scores.cpu().numpy())
        return slates


def _alone(history: Tensor) -> tuple[Tensor, Tensor]:
    """One history [N, w] as a batch, and its mask."""
    return history[None], history.new_ones(1, len(history), dtype=torch.bool)
