"""The OLEO paper's estimate of emissions (eq. 3 and 4). Power is stated, not measured."""

import time
from typing import NamedTuple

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


def busy_clock(device: str) -> float:
    """On a CPU, the time of this process's busy cores, to which other programs add nothing."""
    return time.process_time() if device == "cpu" else time.perf_counter()
