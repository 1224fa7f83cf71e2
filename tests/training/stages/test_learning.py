"""What gradient steps add. The closed-form parts alone already rank far above chance."""

import dataclasses

import pytest
import torch

from model_store.bundle import Bundle
from training import fit
from training.runner.loop import train
from training.stages import stages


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
    monkeypatch.setattr(stages, "train", judged_by_loss)
    fit.main(f"--data {split} --out {tmp_path} --config {recipe} --preset {preset}".split())
    checkpoints = Bundle.open(tmp_path).manifest.training["checkpoints"]
    scores = {stage: list(by_step.values()) for stage, by_step in checkpoints.items() if by_step}
    assert {stage for stage, (first, *_, last) in scores.items() if last > first} == trained
