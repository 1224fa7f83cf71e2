"""The one training loop. Validation chooses the checkpoint that it leaves in place."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast
from torch import Tensor, nn
from tqdm import tqdm

from gateformer.errors import InputError
from training.data.dataset import Rows
from training.recipe import Schedule
from training.runner.run import Run


@dataclass(frozen=True)
class Task:
    name: str
    examples: Rows
    loss: Callable[[Rows], Tensor]
    validate: Callable[[], float]
    """Higher is better."""
    parameters: Mapping[float, Iterable[nn.Parameter]]
    """By their multiple of the learning rate."""
    sizes: Rows | None = None
    """Of each example. Similar sizes share a batch, which saves work on padding."""
    metric: str = "AUC"
    may_stay_untrained: bool = True
    """Whether the starting point is one of the checkpoints."""
    stops_early: bool = False
    """Whether to stop at the first checkpoint that is not the best so far."""


class Objective(nn.Module):
    """A task as one module, which accelerate can run in mixed precision and in parallel."""

    def __init__(self, task: Task, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.loss, self.trained = task.loss, nn.ParameterList(parameters)

    def forward(self, batch: Rows) -> Tensor:
        return self.loss(batch)


def train(task: Task, schedule: Schedule, run: Run) -> dict[int, float]:
    """Fit the task's parameters, from where an earlier run stopped. Returns scores by step."""
    if not (steps := schedule.steps(len(task.examples))):
        return {}
    accelerator = run.accelerator
    groups = [{"params": list(group), "multiple": m} for m, group in task.parameters.items()]
    optimiser = torch.optim.Adam(groups, fused=True)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    objective = accelerator.prepare_model(Objective(task, parameters))
    state: dict[str, Any] = {"step": 0, "scores": {}, "best": _copy(parameters)}
    if saved := run.saved(task.name):
        state = saved
        run.say(f"{task.name}: resuming at step {state['step']} of {steps}")
        if "parameters" in state:
            _restore(parameters, state.pop("parameters"))
            optimiser.load_state_dict(state.pop("optimiser"))

    @torch.no_grad()
    def check(step: int) -> bool:
        """Whether this checkpoint is the best so far."""
        score = torch.tensor(task.validate(), dtype=torch.float32, device=accelerator.device)
        score = round(broadcast(score).item(), 5)  # one process decides for all
        if best := score >= max(state["scores"].values(), default=-math.inf):
            state["best"] = _copy(parameters)
            bar.set_postfix_str(f"best validation {task.metric} {score:.4g}")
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
            nn.utils.clip_grad_norm_(parameters, 1.0)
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
            if time.monotonic() - last_saved >= run.save_seconds:
                unfinished = {"parameters": _copy(parameters), "optimiser": optimiser.state_dict()}
                run.save(task.name, state | unfinished)
                last_saved = time.monotonic()
    _restore(parameters, state["best"])
    accelerator.free_memory()
    return state["scores"]


def unfrozen(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def _batches(task: Task, size: int, rng: np.random.Generator) -> Iterator[Rows]:
    while True:
        shuffled = rng.permutation(len(task.examples))
        for first in range(0, len(shuffled), 8 * size):
            pool = shuffled[first : first + 8 * size]
            if task.sizes is not None:
                pool = pool[task.sizes[pool].argsort(kind="stable")]
            for start in rng.permutation(range(0, len(pool), size)):
                yield task.examples[pool[start : start + size]]


def _copy(parameters: list[nn.Parameter]) -> list[Tensor]:
    return [parameter.detach().clone() for parameter in parameters]


def _restore(parameters: list[nn.Parameter], values: list[Tensor]) -> None:
    for parameter, value in zip(parameters, values, strict=True):
        parameter.data.copy_(value)
