"""Write a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gateformer.scratch import scratch_folder


@contextmanager
def written_whole(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that tells of readers is `private`: only its owner can open it."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = Path(os.path.realpath(path))  # or a link, even /dev/stdout, would itself be replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        (aside := folder / path.name).touch(0o600 if private else 0o666)
        with aside.open("wb") as file:
            yield file
        publish(aside, path)


def publish(aside: Path, path: Path) -> None:
    """Rename a file or folder so that, after a power cut too, `path` is the old or all the new."""
    for part in (*aside.iterdir(), aside) if aside.is_dir() else (aside,):
        _sync(part)
    aside.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
