"""Fit GateFormer end to end, as in its paper."""

from torch import Tensor

from training.corpus import Corpus
from training.data.dataset import Rows
from training.recipe import ReaderSchedule
from training.runner.loop import Task, unfrozen
from training.stages.clicks import click_loss


def end_to_end_task(corpus: Corpus, schedule: ReaderSchedule, train: Rows, valid: Rows) -> Task:
    """One transformer learns to read both the keywords and the candidates (eq. 9 to 11).

    If that transformer is already frozen, only the gate learns, against the frozen vectors.
    """
    model = corpus.model
    frozen = not model.mft.query.requires_grad
    valid_articles = corpus.data.articles_of(valid, model.config.history)

    def encode(articles: Rows) -> Tensor:
        return corpus.vectors[articles] if frozen else model.mft(*corpus.document_batch(articles))

    def loss(batch: Rows) -> Tensor:
        readers = corpus.gateformer([corpus.history(impression) for impression in batch])
        return click_loss(corpus, readers, batch, schedule.negatives, encode)

    def validate() -> float:
        if not frozen:
            corpus.encode(valid_articles)
        return corpus.report(corpus.gateformer, valid)["auc"]

    model.mft.words.requires_grad_(not frozen)
    return Task("fit GateFormer", train, loss, validate, {1.0: unfrozen(model.gateformer)})
