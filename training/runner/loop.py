"""The one training loop. Validation chooses the checkpoint that it leaves in place."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast
from torch import Tensor, nn
from tqdm import tqdm

from gateformer.errors import InputError
from training.corpus import Corpus, ReaderEncoder
from training.data.dataset import Rows
from training.recipe import Recipe, Schedule
from training.runner.run import Run


@dataclass(frozen=True)
class Task:
    name: str
    examples: Rows
    loss: Callable[[Rows], Tensor]
    validate: Callable[[], float]
    """Higher is better."""
    parameters: Mapping[float, Iterable[nn.Parameter]]
    """By their multiple of the learning rate. Frozen ones are left out."""
    sizes: Rows | None = None
    """Of each example. Similar sizes share a batch, which saves work on padding."""
    may_stay_untrained: bool = True
    """Whether the starting point is one of the checkpoints."""
    stops_early: bool = False
    """Whether to stop at the first checkpoint that is not the best so far."""


@dataclass
class Trainer:
    """What every stage works with. `fit` runs them all, and an experiment those that it needs."""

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

    def auc(self, encoder: ReaderEncoder) -> float:
        return self.corpus.report(encoder, self.valid)["auc"]


class Objective(nn.Module):
    """A task as one module, which accelerate can run in mixed precision and in parallel."""

    def __init__(self, task: Task, trained: nn.ParameterList) -> None:
        super().__init__()
        self.loss, self.trained = task.loss, trained

    def forward(self, batch: Rows) -> Tensor:
        return self.loss(batch)


def train(task: Task, schedule: Schedule, run: Run) -> dict[int, float]:
    """Fit the task's parameters, from where an earlier run stopped. Returns scores by step."""
    if not (steps := schedule.steps(len(task.examples))):
        return {}
    accelerator = run.accelerator
    groups = [
        {"params": [parameter for parameter in group if parameter.requires_grad], "multiple": m}
        for m, group in task.parameters.items()
    ]
    optimiser = torch.optim.Adam(groups, fused=True)
    trained = nn.ParameterList(p for group in optimiser.param_groups for p in group["params"])
    objective = accelerator.prepare_model(Objective(task, trained))
    state: dict[str, Any] = {"step": 0, "scores": {}, "best": deepcopy(trained.state_dict())}
    if saved := run.saved(task.name):
        state = saved
        run.say(f"{task.name}: resuming at step {state['step']} of {steps}")
        if "parameters" in state:
            trained.load_state_dict(state.pop("parameters"))
            optimiser.load_state_dict(state.pop("optimiser"))

    @torch.no_grad()
    def check(step: int) -> bool:
        """Whether this checkpoint is the best so far."""
        score = torch.tensor(task.validate(), dtype=torch.float32, device=accelerator.device)
        score = round(broadcast(score).item(), 5)  # one process decides for all
        if best := score >= max(state["scores"].values(), default=-math.inf):
            state["best"] = deepcopy(trained.state_dict())
            bar.set_postfix_str(f"best validation score {score:.4g}")
        state["scores"][step] = score
        return best

    checks = {math.ceil(steps * (n + 1) / schedule.checks) for n in range(schedule.checks)}
    batches = _batches(task, schedule.batch, np.random.default_rng(run.seed_for(task.name)))
    last_saved = time.monotonic()
    quiet = None if accelerator.is_main_process else True  # None: a bar on a terminal alone
    with tqdm(
        desc=task.name, total=steps, initial=state["step"], mininterval=1, disable=quiet
    ) as bar:
        if task.may_stay_untrained and not saved:
            check(0)
        for step, batch in islice(enumerate(batches, 1), state["step"], steps):
            run.reseed(task.name, step, accelerator.process_index)
            share = np.array_split(batch, accelerator.num_processes)[accelerator.process_index]
            loss = objective(share if len(share) else batch)
            if not loss.isfinite():
                raise InputError(f"{task.name}: training diverged; lower its learning_rate")
            accelerator.backward(loss)
            nn.utils.clip_grad_norm_(trained, 1.0)
            for group in optimiser.param_groups:
                group["lr"] = group["multiple"] * schedule.rate(step, steps)
            optimiser.step()
            optimiser.zero_grad()
            bar.update()
            state["step"] = step
            stalled = step in checks and not check(step)
            if step == steps or (stalled and task.stops_early):
                run.save(task.name, state | {"step": steps})
                break
            if time.monotonic() - last_saved >= run.recipe.save_seconds:
                latest = {"parameters": trained.state_dict(), "optimiser": optimiser.state_dict()}
                run.save(task.name, state | latest)
                last_saved = time.monotonic()
    trained.load_state_dict(state["best"])
    accelerator.free_memory()
    return state["scores"]


def _batches(task: Task, size: int, rng: np.random.Generator) -> Iterator[Rows]:
    while True:
        shuffled = rng.permutation(len(task.examples))
        for first in range(0, len(shuffled), 8 * size):
            pool = shuffled[first : first + 8 * size]
            if task.sizes is not None:
                pool = pool[task.sizes[pool].argsort(kind="stable")]
            for start in rng.permutation(range(0, len(pool), size)):
                yield task.examples[pool[start : start + size]]
