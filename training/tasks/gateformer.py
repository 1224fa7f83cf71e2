"""Fit GateFormer: against frozen vectors with a teacher, or end to end as in its paper."""

import torch
from torch import Tensor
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
        clicks = click_loss(corpus, pooled.vector, batch, schedule.negatives)
        distillation = 1 - functional.cosine_similarity(pooled.vector, taught).mean()
        supervision = gate_loss(selection, worth[corpus.padded(histories)[0]], inputs)
        return (
            schedule.clicks * clicks
            + schedule.distillation * distillation
            + schedule.supervision * supervision
        )

    return Task(
        "fit GateFormer",
        train,
        loss,
        lambda: corpus.report(corpus.gateformer, valid)["auc"],
        {1.0: [parameter for parameter in reader.parameters() if parameter.requires_grad]},
        corpus.data.histories.lengths[train].clip(max=model.config.history),
    )


def end_to_end_task(corpus: Corpus, schedule: ReaderSchedule, train: Rows, valid: Rows) -> Task:
    """One transformer learns to read both the keywords and the candidates (eq. 9 to 11)."""
    model = corpus.model
    valid_articles = corpus.data.articles_of(valid, model.config.history)

    def encode(articles: Rows) -> Tensor:
        return model.mft(*corpus.document_batch(articles))

    def loss(batch: Rows) -> Tensor:
        readers = corpus.gateformer([corpus.history(impression) for impression in batch])
        return schedule.clicks * click_loss(corpus, readers, batch, schedule.negatives, encode)

    def validate() -> float:
        corpus.encode(valid_articles)
        return corpus.report(corpus.gateformer, valid)["auc"]

    model.mft.words.requires_grad_(True)
    return Task("fit GateFormer", train, loss, validate, {1.0: model.gateformer.parameters()})
