"""Folders for work in hand, which only their owner can open and which never pile up.

Each has a lock file beside it. The system lets go of a lock when its process dies, however it dies,
so a lock that is free marks a folder that was abandoned.
"""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

DIGITS, WAIT_SECONDS = 16, 60


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `TMPDIR`, or hidden in `parent`. What this user's killed processes left there goes."""
    prefix = ".gateformer-" if parent else "gateformer-"
    parent = parent or Path(tempfile.gettempdir())
    for lock in parent.glob(f"{prefix}{'[0-9a-f]' * DIGITS}.lock"):
        with suppress(OSError):  # it is held, or another process has just removed it
            if os.name == "nt" or lock.lstat().st_uid == os.geteuid():
                with _held_then_removed(lock.with_suffix(""), wait=0):
                    pass
    folder = parent / f"{prefix}{secrets.token_hex(DIGITS // 2)}"
    with _held_then_removed(folder, WAIT_SECONDS):
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _held_then_removed(folder: Path, wait: float) -> Iterator[None]:
    path = folder.with_name(f"{folder.name}.lock")
    lock = FileLock(path, wait, mode=0o600, thread_local=False)
    lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            path.unlink()
