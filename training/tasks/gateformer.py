"""Fit GateFormer: against frozen vectors with a teacher, or end to end as in its paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.corpus import Corpus
from training.data.dataset import Rows
from training.loop import Task
from training.pruning import copy_pruned
from training.recipe import ReaderSchedule
from training.tasks.clicks import click_loss
from training.tasks.gate import gate_loss


def distilled_task(
    corpus: Corpus, schedule: ReaderSchedule, worth: Tensor, train: Rows, valid: Rows
) -> Task:
    """Starts from the MFT's first layers and the pooled encoder's head, which is the teacher."""
    model = corpus.model
    reader, teacher = model.gateformer, model.pooled
    copy_pruned(model.mft.transformer, reader.transformer)
    with torch.no_grad():
        reader.head.weight[:, -model.config.width :] = teacher.head.weight
        reader.head.bias.copy_(teacher.head.bias)
        reader.head.log_length.copy_(teacher.head.log_length)

    def loss(batch: Rows) -> Tensor:
        histories = [corpus.history(impression) for impression in batch]
        inputs = corpus.history_batch(histories)
        pooled, selection = reader(inputs)
        with torch.no_grad():
            taught = corpus.pooled(histories)
        distillation = 1 - functional.cosine_similarity(pooled.vector, taught).mean()
        supervision = gate_loss(selection, worth[corpus.padded(histories)[0]], inputs)
        total = schedule.distillation * distillation + schedule.supervision * supervision
        if corpus.is_labelled(batch):
            total += schedule.clicks * click_loss(corpus, pooled.vector, batch, schedule.negatives)
        return total

    def validate() -> float:
        if corpus.is_labelled(valid):
            return corpus.report(corpus.gateformer, valid)["auc"]
        ours, taught = (corpus.readers(e, valid) for e in (corpus.gateformer, corpus.pooled))
        return float(functional.cosine_similarity(ours, taught).mean())

    return Task(
        "fit GateFormer",
        train,
        loss,
        validate,
        {1.0: _unfrozen(reader)},
        corpus.data.histories.lengths[train].clip(max=model.config.history),
        "AUC" if corpus.is_labelled(valid) else "cosine to the teacher",
        may_stay_untrained=False,  # the head starts by ignoring the transformer
    )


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
        return schedule.clicks * click_loss(corpus, readers, batch, schedule.negatives, encode)

    def validate() -> float:
        if not frozen:
            corpus.encode(valid_articles)
        return corpus.report(corpus.gateformer, valid)["auc"]

    model.mft.words.requires_grad_(not frozen)
    return Task("fit GateFormer", train, loss, validate, {1.0: _unfrozen(model.gateformer)})


def _unfrozen(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
