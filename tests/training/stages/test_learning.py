"""What gradient steps add. The closed-form parts alone already rank far above chance."""

import dataclasses

import numpy as np
import pytest
import torch

from model_store.bundle import Bundle
from training import fit
from training.corpus import Corpus
from training.data.mind import read_split
from training.recipe import Recipe, Schedule, load_recipe
from training.runner import loop
from training.runner.loop import Task, Trainer, train
from training.runner.run import Run, new_accelerator
from training.stages.choice import starting_model
from training.stages.gateformer import fit_end_to_end


def judged_by_loss(task, schedule, run):
    """Each checkpoint's score is minus the loss on one batch, with the same random draws."""

    def score():
        torch.manual_seed(0)
        return -float(task.loss(task.examples[:64]))

    return train(dataclasses.replace(task, validate=score, may_stay_untrained=True), schedule, run)


@pytest.mark.parametrize(
    ("preset", "trained"),
    [("small", {"mft", "pooled", "gate", "gateformer"}), ("paper", {"gateformer", "pooled"})],
)
def test_every_stages_steps_lower_its_loss(split, recipe, tmp_path, monkeypatch, preset, trained):
    monkeypatch.setattr(loop, "train", judged_by_loss)
    fit.main(f"--data {split} --out {tmp_path} --config {recipe} --preset {preset}".split())
    checkpoints = Bundle.open(tmp_path).manifest.training["checkpoints"]
    scores = {stage: list(by_step.values()) for stage, by_step in checkpoints.items() if by_step}
    assert {stage for stage, (first, *_, last) in scores.items() if last > first} == trained


def test_the_weight_of_clicks_scales_the_loss_of_end_to_end_training(split, recipe, monkeypatch):
    paper, data = load_recipe(Recipe, "paper", recipe), read_split(split)
    corpus, rows = Corpus(data, *starting_model(paper, data, None)[1:]), np.arange(8)

    def loss(clicks):
        tasks, schedule = [], dataclasses.replace(paper.gateformer, clicks=clicks)
        monkeypatch.setattr(loop, "train", lambda task, *_: tasks.append(task))
        weighted = dataclasses.replace(paper, gateformer=schedule)
        fit_end_to_end(Trainer(None, weighted, corpus, rows, rows))
        torch.manual_seed(0)
        return tasks[0].loss(rows).item()

    assert loss(0.25) == pytest.approx(loss(1) / 4)


@pytest.mark.parametrize(
    ("scores", "checked", "kept"),
    [([5, 4, 9, 9], 2, 0), ([5, 6, 4, 9], 3, 1), ([5, 6, 7, 8], 4, 3)],
)
def test_a_stage_that_does_not_help_stops_and_stays_stopped(tmp_path, scores, checked, kept):
    weight, seen = torch.nn.Parameter(torch.zeros(())), []

    def validate():
        seen.append(weight.item())
        return scores[len(seen) - 1]

    task = Task("t", np.arange(9), lambda _: -weight, validate, {1.0: [weight]}, stops_early=True)
    schedule = Schedule(epochs=1, batch=1, learning_rate=1, checks=3)
    run = Run(new_accelerator(torch.device("cpu")), tmp_path, 0, Recipe())
    for _ in range(2):
        assert train(task, schedule, run) == dict(zip((0, 3, 6, 9), scores[:checked], strict=False))
        assert (len(seen), weight.item()) == (checked, seen[kept])
