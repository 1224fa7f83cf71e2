"""From a data set to a bundle, one stage after another."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from model_store.bundle import Bundle
from model_store.config import label_key
from model_store.errors import InputError
from model_store.tokens import encodings
from model_store.writer import write_bundle
from training.backbone import pretrained
from training.corpus import Corpus
from training.data.dataset import Dataset, Rows
from training.live_weights import fit_live_weights
from training.loop import train
from training.recipe import Recipe
from training.skip_path import fill_with_means, fit_to_keywords
from training.tasks.gate import gate_task
from training.tasks.gateformer import distilled_task, end_to_end_task
from training.tasks.mft import mft_task
from training.tasks.pooled import pooled_task


def fit(
    data: Dataset,
    recipe: Recipe,
    models: Path,
    *,
    held_out: Dataset | None = None,
    device: torch.device | str = "cpu",
    seed: int = 0,
) -> Bundle:
    """Validation is `held_out`, or else the latest impressions of `data`."""
    torch.manual_seed(seed)
    seconds: dict[str, float] = {}
    checkpoints: dict[str, dict[int, float]] = {}
    summary = data.summary()

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds[name] = round(time.perf_counter() - began, 1)

    with stage("prepare"):
        categories = sorted({label_key(article.category) for article in data.articles} - {""})
        model, tokenizer = pretrained(recipe.backbone, recipe.model, tuple(categories))
        model.to(device).mft.words.requires_grad_(False)
        corpus = Corpus(data.followed_by(held_out) if held_out else data, model, tokenizer)
        fitted, valid = split(corpus, recipe, len(data))
    with stage("mft"):
        task = mft_task(corpus, tokenizer, np.arange(len(data.articles)), valid)
        checkpoints["mft"] = train(task, recipe.mft)
    if recipe.model.end_to_end:
        with stage("gateformer"):
            task = end_to_end_task(corpus, recipe.gateformer, fitted, valid)
            checkpoints["gateformer"] = train(task, recipe.gateformer)
    with stage("encode"):
        model.mft.requires_grad_(False)
        corpus.encode(np.arange(len(corpus.data.articles)), recentre=True, progress=True)
    with stage("pooled"):
        checkpoints["pooled"] = train(pooled_task(corpus, fitted, valid), recipe.pooled)
    if skip := model.gateformer.skip:
        with stage("gate"):
            worth = fill_with_means(skip, corpus)
            checkpoints["gate"] = train(gate_task(corpus, worth), recipe.gate)
            fit_to_keywords(skip, corpus)
        with stage("gateformer"):
            task = distilled_task(corpus, recipe.gateformer, worth, fitted, valid)
            checkpoints["gateformer"] = train(task, recipe.gateformer)
    with stage("validate"):
        encoders = {"gateformer": corpus.gateformer, "pooled": corpus.pooled, "mean": corpus.mean}
        validation = {name: corpus.report(encoder, valid) for name, encoder in encoders.items()}
        live = fit_live_weights(corpus.data, valid, corpus.relevance(corpus.gateformer, valid))

    record = {
        "recipe": asdict(recipe),
        "seed": seed,
        "data": summary,
        "checkpoints": checkpoints,
        "validation": validation,
        "seconds": seconds,
    }
    encoded = encodings(model.config, corpus.vectors.cpu().numpy(), corpus.gate_input)
    encoded = encoded[: len(data.articles)]
    return write_bundle(models, model, tokenizer, data.articles, encoded, live, record)


def split(corpus: Corpus, recipe: Recipe, own: int) -> tuple[Rows, Rows]:
    """The impressions to fit and to validate on, in time order. Those from `own` on are given."""
    data = corpus.data
    usable = np.flatnonzero(data.rankable() & corpus.has_history())
    usable = usable[data.times[usable].argsort(kind="stable")]
    if own < len(data):
        fitted, valid = usable[usable < own], usable[usable >= own]
    else:
        held = min(math.ceil(recipe.validation_share * len(usable)), recipe.validation_limit)
        fitted, valid = usable[: len(usable) - held], usable[len(usable) - held :]
    if not len(fitted) or not len(valid):
        raise InputError(
            f"too little data: {len(fitted)} impressions to train on and {len(valid)} to validate"
            " on have a history, a click and an unclicked article"
        )
    return fitted, valid
