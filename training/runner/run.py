"""One run of `fit`: the processes that share it, and the progress that lets it resume."""

import os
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


@dataclass
class Run:
    accelerator: Accelerator
    folder: Path
    seed: int
    save_seconds: float
    seconds: dict[str, float] = field(default_factory=dict)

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
            with (self.folder / "partial").open("wb") as file:
                torch.save(state, file)
                file.flush()
                os.fsync(file.fileno())
            (self.folder / "partial").replace(self.folder / name)

    def saved(self, name: str) -> dict[str, Any] | None:
        path, device = self.folder / name, self.accelerator.device
        state = torch.load(path, device, weights_only=True) if path.exists() else None
        self.accelerator.wait_for_everyone()  # so that none reads what this run has just written
        return state


def new_accelerator(device: torch.device) -> Accelerator:
    """Mixed precision on a GPU that has bfloat16, which needs no loss scaling."""
    mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    if device.index is not None and device.type == "cuda":
        torch.cuda.set_device(device)
    accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision="bf16" if mixed else None)
    if accelerator.mixed_precision not in ("no", "bf16"):
        raise InputError("accelerate's mixed precision must be bf16 or no")
    return accelerator


@contextmanager
def progress_folder(accelerator: Accelerator, models: Path, fingerprint: str) -> Iterator[Path]:
    """Kept if the run is cut short, and used again only by a run with the same fingerprint."""
    folder = models / ".resume" / fingerprint
    with ExitStack() as held:
        if accelerator.is_main_process:
            folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder.parent / "lock", timeout=0))
            except Timeout:
                raise InputError(f"another fit is writing to {models}") from None
            for stale in {*models.glob(".resume/*/")} - {folder}:
                shutil.rmtree(stale)
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)  # what is saved was learned from readers
            held.callback(_remove_unless_saved, folder)
        accelerator.wait_for_everyone()
        if not folder.is_dir():
            raise InputError(f"--out {models} must be a folder that all machines share")
        yield folder
        if accelerator.is_main_process:
            shutil.rmtree(folder)


def _remove_unless_saved(folder: Path) -> None:
    if not any(folder.glob("*")):
        shutil.rmtree(folder.parent)
