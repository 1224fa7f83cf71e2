"""One row with one seed: build it, train it, measure it, and keep what was found."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from filelock import FileLock, Timeout

from training.data.dataset import Rows
from training.experiments.cost import cost
from training.experiments.measures import Measures
from training.experiments.study import Study
from training.runner.run import Run

COST = "cost"


@dataclass
class Contender(ABC):
    """A row's model, for one seed."""

    study: Study
    run: Run
    obstacle: str | None = None
    """Why it cannot be trained, so that its cost is all there is to give."""

    @abstractmethod
    def train(self) -> None: ...

    @abstractmethod
    def score(self, impressions: Rows) -> Measures: ...

    @abstractmethod
    def infer(self, history: Rows) -> object:
        """All the work that one reader's request takes, for measuring its cost."""

    def illustrate(self, impressions: Rows) -> dict[str, Any]:
        """What the figures need."""
        return {}


Row = Callable[[Study, Run], Contender]


def run_trial(study: Study, name: str, row: Row, seed: int | None) -> None:
    """Unless it was done before. With no seed, only the cost is measured."""
    title = f"Row {name}, {COST if seed is None else f'seed {seed}'}"
    try:
        with FileLock(study.folder / "progress" / f"{name}-{seed}.lock", timeout=0):
            done = study.saved(f"rows/{name}/{COST if seed is None else seed}")
            if not done or done.get("obstacle"):
                print(title, flush=True)
                _measure(study, name, row, seed)
    except Timeout:
        print(f"{title}: left to the process that is running it", flush=True)


def _measure(study: Study, name: str, row: Row, seed: int | None) -> None:
    run = study.run(f"{name}-{seed}", seed or 0)
    run.reseed("build")
    contender, device = row(study, run), study.accelerator.device
    known = study.saved(f"rows/{name}/{COST}")
    if not known or (known["obstacle"] and not contender.obstacle):  # that was a stand-in's
        history = study.longest_history()
        figures = cost(lambda: contender.infer(history), device)
        study.save(f"rows/{name}/{COST}", figures | {"obstacle": contender.obstacle})
    if seed is not None and not contender.obstacle:
        run.start_meter()
        contender.train()
        result: dict[str, Any] = {"grams": run.footprint().grams}
        with torch.no_grad():
            result["tests"] = {test: contender.score(rows) for test, rows in study.tests.items()}
            result |= contender.illustrate(next(iter(study.tests.values())))
        study.save(f"rows/{name}/{seed}", result)
    shutil.rmtree(run.folder)
