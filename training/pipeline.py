"""From a data set to a bundle, one stage after another."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
import xxhash

from gateformer.errors import InputError, TooFewClicks
from model_store.bundle import WEIGHTS, Bundle
from model_store.feed.weights import Weights
from model_store.networks.networks import Networks
from model_store.tokens import encodings
from model_store.writer import write_bundle
from training.baseline import baselines
from training.corpus import Corpus
from training.data.dataset import Dataset, Rows
from training.feed.pages import Comparison, is_behind, judge
from training.feed.replay import Replay, page_views, spread
from training.feed.weights import fit_weights
from training.recipe import Recipe
from training.runner.loop import Trainer
from training.runner.run import Run, new_accelerator
from training.stages.appeal import add_appeal, catch_up
from training.stages.choice import starting_model
from training.stages.coreading import CoReadingMetric
from training.stages.gate import fit_gate
from training.stages.gateformer import distil, fit_end_to_end
from training.stages.mft import mft_task
from training.stages.pooled import fit_pooled
from training.stages.vocabulary import backbone_warning

MOST_HELD_OUT = 40_000
"""Enough to span days on most sites, so that validation meets new articles and every hour."""


@dataclass(frozen=True)
class Plan:
    data: Dataset
    recipe: Recipe
    held_out: Dataset | None = None
    """Without it, validation is the latest impressions of `data`."""
    previous: Bundle | None = None
    """A bundle which the new model must match to be promoted, and whose MFT it may keep."""
    seed: int = 0
    promote: bool = True

    def fingerprint(self, backbone: str, processes: int) -> str:
        held_out = self.held_out and self.held_out.checksum()
        previous = self.previous and self.previous.manifest.version
        parts = [self.data.checksum(), self.recipe, held_out, previous, str(self.seed), processes]
        return xxhash.xxh3_64_hexdigest(orjson.dumps([*parts, backbone]))


def fit(plan: Plan, models: Path, device: torch.device) -> Bundle | None:
    """Of several processes, only the first writes and returns the bundle."""
    data, recipe, accelerator = plan.data, plan.recipe, new_accelerator(device)
    learned = plan.previous.manifest.training.get("data", {}) if plan.previous else {}
    knew_clicks = learned.get("negatives", "none") != "none"
    if data.negatives == "none" and (recipe.model.end_to_end or knew_clicks):
        raise InputError("give --clicks for the paper preset, or with --from a model of clicks")
    run = Run(accelerator, models / ".resume", plan.seed, recipe)
    with run.stage("prepare"):
        (backbone, reason, kept), model, tokenizer = starting_model(recipe, data, plan.previous)
        run.say(f"Backbone: {backbone}, since {reason}.")
        both = data.followed_by(plan.held_out) if plan.held_out else data
        corpus = Corpus(both, model.to(accelerator.device), tokenizer)
        trainer = Trainer(run, recipe, corpus, *split(corpus, recipe, len(data)))
        if warning := backbone_warning(tokenizer, data.articles):
            run.say(f"Warning: {warning}")
    with run.resumable(plan.fingerprint(backbone, accelerator.num_processes)):
        _train(trainer, np.arange(len(data.articles)), kept)
        if not accelerator.is_main_process:
            return None
        with run.stage("validate"):
            before = _previous_corpus(plan.previous, corpus, kept) if plan.previous else None
            validation = _validate(corpus, before, trainer.valid)
        with run.stage("feed"):
            weights, feed = _fit_feed(plan, corpus, before, trainer.valid)
        # A split that was given is never learned, since it may be scored again.
        late_appeal = catch_up(trainer) if validation and not plan.held_out else []
        held_back = _held_back(plan, kept, validation, feed)
        record = {
            "recipe": asdict(recipe),
            "backbone": backbone,
            "backbone_reason": reason,
            "seed": plan.seed,
            "processes": accelerator.num_processes,
            "data": data.summary(),
            "checkpoints": trainer.checkpoints,
            "validation": validation,
            "feed": feed,
            "seconds": run.seconds,
            "carbon": run.footprint()._asdict(),
            "held_back": held_back,
            "backbone_warning": warning,
            "late_appeal": late_appeal,
        }
        encoded = encodings(model.config, corpus.vectors.cpu().numpy(), corpus.gate_input)
        encoded = encoded[: len(data.articles)]
        return write_bundle(
            models, model, tokenizer, data.articles, encoded, weights, record, not held_back
        )


def split(corpus: Corpus, recipe: Recipe, own: int) -> tuple[Rows, Rows]:
    """The impressions to fit and to validate on, in time order. Those from `own` on are given."""
    data = corpus.data
    simulated = (np.arange(len(data)) < own) & (data.negatives == "none")
    usable = np.flatnonzero((data.rankable() | simulated) & corpus.has_history())
    usable = usable[data.times[usable].argsort(kind="stable")]
    valid: Rows
    if own < len(data):
        fitted, valid = usable[usable < own], usable[usable >= own]
    else:
        held = min(math.ceil(recipe.validation_share * len(usable)), MOST_HELD_OUT)
        fitted, valid = np.split(usable, [len(usable) - held])
        valid = spread(valid, recipe.validation_limit)
    if not len(fitted) or not len(valid):
        raise TooFewClicks(
            f"too little data: {len(fitted)} impressions to train on and {len(valid)} to validate"
            " on have earlier clicks, a click and an unclicked article; with --articles alone, fit"
            " needs no clicks"
        )
    return fitted, valid


def _train(trainer: Trainer, articles: Rows, kept: Bundle | None) -> None:
    """`kept` is the bundle whose MFT the model has, and `articles` may teach a new one."""
    run, corpus, end_to_end = trainer.run, trainer.corpus, trainer.recipe.model.end_to_end
    # With no clicks to validate on, nothing could tell whether adapting helped.
    if not kept and corpus.is_labelled(trainer.valid):
        with run.stage("mft"):
            trainer.learn("mft", mft_task(corpus, articles, trainer.valid))
    if end_to_end and not kept:
        with run.stage("gateformer"):
            fit_end_to_end(trainer)
    with run.stage("encode"):
        _encode(run, corpus, kept)
    metric = CoReadingMetric.neutral(corpus.vectors)
    if corpus.is_labelled(trainer.fitted):
        with run.stage("pooled"):
            metric = fit_pooled(trainer)
    if not end_to_end:
        with run.stage("gate"):
            worth = fit_gate(trainer, metric)
        with run.stage("gateformer"):
            distil(trainer, metric, worth)
    elif kept:
        with run.stage("gateformer"):
            fit_end_to_end(trainer)


def _encode(run: Run, corpus: Corpus, kept: Bundle | None) -> None:
    """Freeze the MFT, and read each article that the kept bundle lacks."""
    mft = corpus.model.mft.requires_grad_(False)
    if saved := run.saved("vectors"):
        corpus.vectors = saved.pop("vectors")
        mft.load_state_dict(saved, strict=False)
        return
    if kept:
        corpus.encode_unseen(kept)
    else:
        corpus.encode(np.arange(len(corpus.vectors)), recentre=True, progress=True)
    run.save("vectors", {"vectors": corpus.vectors, **dict(mft.named_buffers())})


def _previous_corpus(previous: Bundle, corpus: Corpus, kept: Bundle | None) -> Corpus:
    """As it was before it caught up with its validation days, which may be among ours."""
    model = Networks.load(previous.config, previous.path / WEIGHTS, corpus.device)
    if late := previous.manifest.training.get("late_appeal"):
        add_appeal(model, -corpus.vectors.new_tensor(late))
    before = Corpus(corpus.data, model, previous.tokenizer)
    if kept:
        before.vectors = corpus.vectors
    else:
        before.encode_unseen(previous)
    return before


def _validate(corpus: Corpus, before: Corpus | None, valid: Rows) -> dict[str, Any]:
    if not corpus.is_labelled(valid):
        return {}
    encoders = {"gateformer": corpus.gateformer, "pooled": corpus.pooled, "mean": corpus.mean}
    validation = {name: corpus.report(encoder, valid) for name, encoder in encoders.items()}
    validation |= baselines(corpus, valid)
    if before:
        validation["previous"] = before.report(before.gateformer, valid)
    return validation


def _held_back(
    plan: Plan, kept: Bundle | None, validation: dict[str, Any], feed: Comparison
) -> str | None:
    """Every reason not to promote the model, the one that readers would feel first."""
    reasons = []
    if is_behind(feed, "previous"):
        reasons.append("its feed is clearly worse than the previous model's")
    if plan.previous and validation:
        # A new backbone must lose by more than the interval, or chance would undo each move.
        new = validation["gateformer"]
        if new["auc"] + (0 if kept else new["auc_ci95"]) < validation["previous"]["auc"]:
            reasons.append("it validates worse than the previous model")
    if not plan.promote:
        reasons.append("--no-promote was given")
    return ", and ".join(reasons) or None


def _fit_feed(
    plan: Plan, corpus: Corpus, before: Corpus | None, valid: Rows
) -> tuple[Weights, Comparison]:
    """The weights, and how the feed did on the validation days with weights fitted before them."""
    data = corpus.data
    if data.negatives in ("none", "batch"):  # no clicks, or none with a time to replay
        return Weights(), {}
    held_out = (
        np.arange(len(data)) >= len(plan.data)
        if plan.held_out
        else data.times >= data.times[valid[0]]
    )
    replay = Replay(corpus, corpus.vectors[: len(plan.data.articles)].cpu().numpy())
    weights, judged = fit_weights(replay, held_out)
    impressions = spread(np.flatnonzero(held_out & page_views(data)), plan.recipe.validation_limit)
    previous = [(before, plan.previous.manifest.weights)] if before and plan.previous else []
    return weights, judge(replay, impressions, judged, previous)
