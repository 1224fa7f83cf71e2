import pytest
import torch

from gateformer.errors import InputError
from training.recipe import Recipe
from training.runner.run import Run, new_accelerator


def new_run(folder):
    return Run(new_accelerator(torch.device("cpu")), folder, 0, Recipe())


def test_a_resumed_run_counts_the_computing_that_its_progress_took(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr("training.runner.run.busy_clock", lambda device: now)
    first = new_run(tmp_path)
    now = 10
    first.save("mft", {"step": 1})
    now = 30
    first.save("gate", {"step": 2})
    now = 1000
    second = new_run(tmp_path)
    assert [*map(second.saved, ["mft", "gate", "pooled"])] == [{"step": 1}, {"step": 2}, {}]
    now = 1005
    assert second.footprint().seconds == 35


def test_a_second_fit_is_refused_and_leaves_the_firsts_progress(tmp_path):
    first, second = new_run(tmp_path / ".resume"), new_run(tmp_path / ".resume")
    with first.resumable("one"):
        first.save("mft", {"step": 1})
        with pytest.raises(InputError, match="another fit"), second.resumable("another"):
            pass
        assert first.saved("mft") == {"step": 1}
