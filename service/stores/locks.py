"""A lock between processes, for work that is done many times a second.

`filelock` takes longer over each turn than a page view's whole commit does.
"""

import fcntl
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, seconds: float = math.inf) -> Iterator[None]:
    """Raises `TimeoutError` after waiting so long. The lock ends with its process."""
    file, deadline = os.open(path, os.O_RDWR | os.O_CREAT, 0o600), time.monotonic() + seconds
    try:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{path} stayed locked") from None
                time.sleep(0.001)
        yield
    finally:
        os.close(file)
