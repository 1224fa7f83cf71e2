"""Timing calls, and printing what was measured. The GPU's checks need this to import little."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Name = TypeVar("Name")
Figures = dict[Any, Any]


def interleaved(
    runs: Mapping[Name, Callable[[Any], object]], inputs: Sequence[Any], block: int = 10
) -> dict[Name, float]:
    """Each run's median milliseconds. They take turns, so that a slow spell hits all alike."""
    times: dict[Name, list[float]] = {name: [] for name in runs}
    for run in runs.values():
        run(inputs[0])
    for start in range(0, len(inputs), block):
        for name, run in runs.items():
            for value in inputs[start : start + block]:
                began = time.perf_counter()
                run(value)
                times[name].append(time.perf_counter() - began)
    return {name: round(1000 * statistics.median(each), 3) for name, each in times.items()}


def as_lines(figures: Figures, indent: str = "") -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield f"{indent}{name}"
            yield from as_lines(value, indent + "  ")
        else:
            yield f"{indent + str(name):<31} {value}"
