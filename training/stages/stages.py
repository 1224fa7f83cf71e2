"""The stages of training. `fit` runs them in order, and each experiment those that it needs."""

from dataclasses import dataclass, field

import numpy as np

from model_store.bundle import Bundle
from model_store.networks.gateformer import SkipPath
from model_store.networks.networks import round_to_half
from training.corpus import Corpus
from training.data.dataset import Rows
from training.recipe import Recipe
from training.runner.loop import Task, train
from training.runner.run import Run
from training.stages.appeal import add_appeal, appeal
from training.stages.coreading import CoReadingMetric, learn_metric
from training.stages.distilled import distilled_task
from training.stages.end_to_end import end_to_end_task
from training.stages.frozen import encode_unseen
from training.stages.gate import gate_task
from training.stages.mft import mft_task
from training.stages.pooled import pooled_task
from training.stages.skip_path import fill_with_means, fit_to_keywords
from training.stages.worth import Worth


@dataclass
class Stages:
    run: Run
    recipe: Recipe
    corpus: Corpus
    fitted: Rows
    valid: Rows
    checkpoints: dict[str, dict[int, float]] = field(default_factory=dict)
    """Each stage's validation scores, by step."""

    def learn(self, name: str, task: Task) -> None:
        """On the recipe's schedule of that name."""
        self.checkpoints[name] = train(task, getattr(self.recipe, name), self.run)

    def adapt_mft(self, articles: Rows) -> None:
        # With no clicks to validate on, nothing could tell whether adapting helped.
        if self.corpus.is_labelled(self.valid):
            with self.run.stage("mft"):
                self.learn("mft", mft_task(self.corpus, articles, self.valid))

    def encode(self, previous: Bundle | None = None) -> None:
        """Freeze the MFT, and read each article that the previous bundle lacks."""
        corpus, mft = self.corpus, self.corpus.model.mft.requires_grad_(False)
        with self.run.stage("encode"):
            if saved := self.run.saved("vectors"):
                corpus.vectors = saved.pop("vectors")
                mft.load_state_dict(saved, strict=False)
                return
            if previous:
                encode_unseen(corpus, previous)
            else:
                corpus.encode(np.arange(len(corpus.vectors)), recentre=True, progress=True)
            self.run.save("vectors", {"vectors": corpus.vectors, **dict(mft.named_buffers())})

    def fit_pooled(self) -> CoReadingMetric:
        corpus, metric = self.corpus, CoReadingMetric.neutral(self.corpus.vectors)
        if corpus.is_labelled(self.fitted):
            with self.run.stage("pooled"):
                metric = learn_metric(corpus, self.fitted)
                self.learn("pooled", pooled_task(corpus, metric, self.fitted, self.valid))
        return metric

    def fit_gate(self, skip: SkipPath, metric: CoReadingMetric) -> Worth:
        """Returns each token's worth, which the gate was taught."""
        with self.run.stage("gate"):
            fill_with_means(skip, self.corpus)
            worth = Worth(self.corpus, skip, metric, self.fitted)
            self.learn("gate", gate_task(self.corpus, worth, self.fitted, self.valid))
        return worth

    def distil(self, metric: CoReadingMetric, worth: Worth | None) -> None:
        """Fit the skip path, and then the transformer, to the keywords that the gate chooses."""
        corpus, schedule = self.corpus, self.recipe.gateformer
        assert corpus.model.gateformer.skip
        with self.run.stage("gateformer"):
            fit_to_keywords(corpus.model.gateformer.skip, corpus, self.fitted)
            task = distilled_task(corpus, schedule, metric, worth, self.fitted, self.valid)
            self.learn("gateformer", task)

    def catch_up(self) -> list[float]:
        """Add the appeal of the validation days, which are the nearest to tomorrow, and return it.

        From here on, those days cannot judge the model.
        """
        corpus, fitted = self.corpus, self.fitted
        if not corpus.is_labelled(fitted):
            return []
        change = appeal(corpus, np.append(fitted, self.valid)) - appeal(corpus, fitted)
        add_appeal(corpus.model, change)
        return change.tolist()

    def fit_end_to_end(self) -> None:
        with self.run.stage("gateformer"):
            task = end_to_end_task(self.corpus, self.recipe.gateformer, self.fitted, self.valid)
            self.learn("gateformer", task)
            round_to_half(self.corpus.model.mft.words.weight)
