"""How the workers of an instance tell each other that the store has changed."""

import mmap
import os
from pathlib import Path


class WriteSignal:
    """Eight shared bytes that change with every write.

    They are random, not a count, so two writers need no lock.
    """

    def __init__(self, path: Path | None = None) -> None:
        if path is None:
            self._memory = mmap.mmap(-1, 8)
        else:
            with path.open("a+b") as file:
                file.truncate(8)
                self._memory = mmap.mmap(file.fileno(), 8)

    def change(self) -> None:
        self._memory[:] = os.urandom(8)

    def value(self) -> bytes:
        return self._memory[:]
