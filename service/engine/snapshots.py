"""One copy of a catalogue's arrays for all the workers of an instance.

The first worker to load a catalogue saves it, and every worker maps those files copy-on-write. So
each goes on changing its own catalogue, and pays only for the pages that it changes.
"""

import mmap
import pickle
import shutil
from pathlib import Path
from typing import Any

from service.catalogue.catalogue import Catalogue
from service.stores.base import Position

CHUNK = 2**20
STATE = "state.pickle"


class Snapshots:
    """Workers use it one at a time. The folder is the instance's own, so its pickles are safe."""

    def __init__(self, shared: Path) -> None:
        self._folder = shared / "catalogues"

    def save(self, identity: str, catalogue: Catalogue, position: Position) -> None:
        """The catalogue holds every change up to `position`. It replaces any other snapshot."""
        shutil.rmtree(self._folder, ignore_errors=True)  # what is mapped stays until it is let go
        (folder := self._folder / "partial").mkdir(parents=True)
        arrays: list[pickle.PickleBuffer] = []

        def inline(array: pickle.PickleBuffer) -> bool:
            if array.raw().nbytes < mmap.PAGESIZE:
                return True
            arrays.append(array)
            return False

        try:
            with (folder / STATE).open("wb") as file:
                pickle.dump((catalogue, position), file, 5, buffer_callback=inline)
            for number, array in enumerate(arrays):
                _write_sparse(folder / f"{number:03}.array", array.raw())
            folder.rename(self._folder / identity)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def open(self, identity: str) -> tuple[Catalogue, Position] | None:
        if not (folder := self._folder / identity).is_dir():
            return None
        with (folder / STATE).open("rb") as file:
            return pickle.load(file, buffers=map(_mapped, sorted(folder.glob("*.array"))))


def _write_sparse(path: Path, data: memoryview) -> None:
    """A column has room to grow, which takes no space on disk either."""
    with path.open("wb") as file:
        for start in range(0, len(data), CHUNK):
            if (chunk := bytes(data[start : start + CHUNK])) != bytes(len(chunk)):
                file.seek(start)
                file.write(chunk)
        file.truncate(len(data))


def _mapped(path: Path) -> Any:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
