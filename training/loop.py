"""The one training loop. Validation chooses the checkpoint that it leaves in place."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from tqdm import tqdm

from model_store.errors import InputError
from training.data.dataset import Rows
from training.recipe import Schedule


@dataclass(frozen=True)
class Task:
    name: str
    examples: Rows
    loss: Callable[[Rows], Tensor]
    validate: Callable[[], float]
    """Higher is better."""
    parameters: dict[float, Iterable[nn.Parameter]]
    """By their multiple of the learning rate."""
    sizes: Rows | None = None
    """Of each example. Similar sizes share a batch, which saves work on padding."""
    metric: str = "AUC"


def train(task: Task, schedule: Schedule) -> dict[int, float]:
    """Fit the task's parameters. Returns the validation score by step, from step 0."""
    steps = math.ceil(schedule.epochs * math.ceil(len(task.examples) / schedule.batch))
    steps = max(steps, schedule.min_steps)
    if schedule.max_steps is not None:
        steps = min(steps, schedule.max_steps)
    if steps == 0:
        return {}
    optimiser = torch.optim.Adam(
        [
            {"params": list(group), "lr": multiple * schedule.learning_rate}
            for multiple, group in task.parameters.items()
        ],
        fused=True,
    )
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    warmup = min(schedule.warmup_steps, steps // 2)
    rate = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (warmup + 1), (steps - step) / (steps - warmup))
    )
    checks = {math.ceil(steps * (check + 1) / schedule.checks) for check in range(schedule.checks)}
    scores: dict[int, float] = {}
    best: list[Tensor] = []
    batches = _batches(task, schedule.batch)

    with tqdm(total=steps, desc=task.name, unit="step", mininterval=1) as bar:
        for step in range(steps + 1):
            if step:
                loss = task.loss(next(batches))
                if not loss.isfinite():
                    raise InputError(f"{task.name}: training diverged; lower its learning_rate")
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(parameters, 1.0)
                optimiser.step()
                rate.step()
                bar.update()
            if step == 0 or step in checks:
                with torch.no_grad():
                    scores[step] = task.validate()
                if scores[step] == max(scores.values()):
                    best = [parameter.detach().clone() for parameter in parameters]
                bar.set_postfix_str(f"best validation {task.metric} {max(scores.values()):.4g}")
    for parameter, value in zip(parameters, best, strict=True):
        parameter.data.copy_(value)
    return scores


def _batches(task: Task, size: int) -> Iterator[Rows]:
    while True:
        batches = []
        for pool in torch.randperm(len(task.examples)).split(8 * size):
            order = pool.numpy()
            if task.sizes is not None:
                order = order[task.sizes[order].argsort(kind="stable")]
            batches += [order[start : start + size] for start in range(0, len(order), size)]
        for index in torch.randperm(len(batches)):
            yield task.examples[batches[index]]
