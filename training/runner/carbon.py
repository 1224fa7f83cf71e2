"""The OLEO paper's estimate of emissions (eq. 3 and 4). Power is stated, not measured."""

import time
from collections.abc import Callable
from typing import NamedTuple

from training.recipe import Recipe

CORE_WATTS = 10.0
GPU_WATTS = 350.0


class Footprint(NamedTuple):
    seconds: float
    """Of busy cores added together, or of the GPUs."""
    watts: float
    intensity: float
    """Grams of CO₂E per kWh."""

    @property
    def grams(self) -> float:
        return self.watts * self.seconds / 3_600_000 * self.intensity

    def __str__(self) -> str:
        return (
            f"about {self.grams:.3g} g, from {self.seconds:.0f} s of computing at"
            f" {self.watts:g} W and {self.intensity:g} g/kWh"
        )


class Meter:
    """Counts from when it is made."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        watts = recipe.watts or (CORE_WATTS if device == "cpu" else GPU_WATTS)
        self._clock, self._rates = clock_for(device), (watts, recipe.carbon_intensity)
        self._began = self._clock()

    def read(self, processes: int = 1) -> Footprint:
        return Footprint(processes * (self._clock() - self._began), *self._rates)


def clock_for(device: str) -> Callable[[], float]:
    """On a CPU, the time of this process's busy cores, to which other programs add nothing."""
    return time.process_time if device == "cpu" else time.perf_counter
