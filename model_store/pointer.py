"""Which version in a models folder is current, and which were current before it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import orjson
from filelock import FileLock

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder
from model_store.files import written_whole

CURRENT, EARLIER, LOCK, MANIFEST = "CURRENT", "EARLIER", ".lock", "manifest.json"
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
    """The names of the folders that hold a version, in the order in which fit made them."""
    folders = (path.parent for path in models.glob(f"[!.]*/{MANIFEST}"))
    return [path.name for path in sorted(folders, key=lambda path: (_made_as(path), path.name))]


def prune(models: Path, keep: int) -> list[str]:
    """Remove all but the newest, the current, the one that a rollback needs, and the renamed."""
    with FileLock(models / LOCK), scratch_folder(models) as discarded:
        needed = {current(models), *earlier(models)[-1:]}
        dated = filter(DATED.fullmatch, versions(models))
        ours = [name for name in dated if not (models / name).is_symlink()]
        old = [name for name in ours[:-keep] if name not in needed]
        for name in old:
            (models / name).rename(discarded / name)  # so that a crash leaves no half of a version
        return old


def _made_as(folder: Path) -> str:
    """The name that fit gave it, which begins with the time."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(orjson.loads((folder / MANIFEST).read_bytes())["version"])
    return folder.name if DATED.fullmatch(folder.name) else ""


def _names(path: Path) -> list[str]:
    """The folders that a file names, as they are called now."""
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    names = [line.strip() for line in text.replace("\0", "\ufffd").splitlines() if line.strip()]
    if gone := {name for name in names if not os.path.isdir(path.parent / name)}:
        now = {_made_as(path.parent / name): name for name in versions(path.parent)}
        return [now.get(name, name) if name in gone else name for name in names]
    return names


def _write(path: Path, names: list[str]) -> None:
    with written_whole(path) as file:
        file.writelines(f"{name}\n".encode() for name in names)
