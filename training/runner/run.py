"""One run of `fit`: the processes that share it, and the progress that lets it resume."""

import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from filelock import FileLock, Timeout

from gateformer.errors import InputError
from model_store.files import written_whole
from training.recipe import Recipe
from training.runner.carbon import CORE_WATTS, GPU_WATTS, Footprint, busy_clock


@dataclass
class Run:
    accelerator: Accelerator
    folder: Path
    seed: int
    recipe: Recipe
    seconds: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.start_meter()

    def start_meter(self) -> None:
        self._began, self._spent_before = busy_clock(self.accelerator.device.type), 0.0

    def footprint(self) -> Footprint:
        """Of all processes, with what went into the progress that this run resumed from."""
        device, recipe = self.accelerator.device.type, self.recipe
        seconds = self.accelerator.num_processes * (busy_clock(device) - self._began)
        watts = recipe.watts or (CORE_WATTS if device == "cpu" else GPU_WATTS)
        return Footprint(self._spent_before + seconds, watts, recipe.carbon_intensity)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage. Its random numbers do not depend on whether earlier ones were resumed."""
        self.reseed(name)
        began = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - began, 1)
        if not sys.stderr.isatty():  # a log has no progress bars
            self.accelerator.print(f"{name}: done in {self.seconds[name]} s", file=sys.stderr)

    def reseed(self, *place: object) -> None:
        torch.manual_seed(self.seed_for(*place))

    def seed_for(self, *place: object) -> int:
        return zlib.crc32(repr((self.seed, *place)).encode())

    def say(self, message: str) -> None:
        self.accelerator.print(message, flush=True)

    def save(self, name: str, state: dict[str, Any]) -> None:
        if self.accelerator.is_main_process:
            with written_whole(self.folder / name) as file:
                torch.save(state | {"spent": self.footprint().seconds}, file)

    def saved(self, name: str) -> dict[str, Any]:
        """Empty if there is none."""
        path, device = self.folder / name, self.accelerator.device
        state = torch.load(path, device, weights_only=True) if path.exists() else {}
        self._spent_before = max(self._spent_before, state.pop("spent", 0))
        self.accelerator.wait_for_everyone()  # so that none reads what this run has just written
        return state

    @contextmanager
    def resumable(self, fingerprint: str) -> Iterator[None]:
        """What is saved here outlives a run that is cut short, for one with its fingerprint."""
        shared, self.folder = self.folder, self.folder / fingerprint
        with ExitStack() as held:
            if self.accelerator.is_main_process:
                shared.mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(FileLock(shared / "lock", timeout=0))
                except Timeout:
                    raise InputError(f"another fit is writing to {shared.parent}") from None
                for stale in {*shared.glob("*/")} - {self.folder}:
                    shutil.rmtree(stale)
                self.folder.mkdir(0o700, exist_ok=True)  # what is saved was learned from readers
            self.accelerator.wait_for_everyone()
            if not self.folder.is_dir():
                raise InputError(f"--out {shared.parent} must be a folder that all machines share")
            yield
            if self.accelerator.is_main_process:
                shutil.rmtree(shared)


def new_accelerator(device: torch.device) -> Accelerator:
    """Mixed precision on a GPU that has bfloat16, which needs no loss scaling."""
    mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    if device.index is not None and device.type == "cuda":
        torch.cuda.set_device(device)
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision="bf16" if mixed else None)
    if accelerator.mixed_precision not in ("no", "bf16"):
        raise InputError("accelerate's mixed precision must be bf16 or no")
    return accelerator


def choose_device(name: str | None) -> torch.device:
    """The named device, checked by using it; by default a GPU where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"--device {name}: {str(error).splitlines()[0]}") from None
    return device
