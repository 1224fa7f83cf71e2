"""Which version in a models folder is current, and which were current before it."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from gateformer.errors import InputError
from model_store.files import written_whole

CURRENT, EARLIER, LOCK = "CURRENT", "EARLIER", ".lock"
DATED = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


def current(models: Path) -> str | None:
    return next(iter(_names(models / CURRENT)), None)


def earlier(models: Path) -> list[str]:
    """The versions that rollbacks would return to, the next one last."""
    names = [name for name in _names(models / EARLIER) if (models / name).is_dir()]
    while names and names[-1] == current(models):  # left by a crash between the two writes
        names.pop()
    return names


def move(models: Path, version: str) -> None:
    with FileLock(models / LOCK):
        if (before := current(models)) and before != version:
            _write(models / EARLIER, [*earlier(models), before])
        _write(models / CURRENT, [version])


def move_back(models: Path, check: Callable[[Path], object]) -> str:
    """To the version that was current before, unless `check` raises for its folder."""
    with FileLock(models / LOCK):
        if not (names := earlier(models)):
            raise InputError(f"{models} has no earlier version to go back to; promote one by name")
        check(models / names[-1])
        _write(models / CURRENT, names[-1:])
        _write(models / EARLIER, names[:-1])
        return names[-1]


def versions(models: Path) -> list[str]:
    """The folders that still have the name that fit gave them, oldest first."""
    folders = (path for path in models.glob("*/") if not path.is_symlink())
    return sorted(path.name for path in folders if DATED.fullmatch(path.name))


def prune(models: Path, keep: int) -> list[str]:
    """Remove all `versions` but the newest, the current, and the one that a rollback needs."""
    with FileLock(models / LOCK):
        needed = {current(models), *earlier(models)[-1:]}
        old = [name for name in versions(models)[:-keep] if name not in needed]
        for name in old:
            # Renamed first, so that a crash leaves no half of a version. Fit clears what is left.
            shutil.rmtree((models / name).rename(models / f".{name}.partial"))
        return old


def _names(path: Path) -> list[str]:
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    return [line.strip() for line in text.replace("\0", "\ufffd").splitlines() if line.strip()]


def _write(path: Path, names: list[str]) -> None:
    with written_whole(path) as file:
        file.writelines(f"{name}\n".encode() for name in names)
