"""Work in the background, which must neither die of a fault nor take the core from readers."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from service.stores.base import StoreError

NICENESS = 5
"""Such a thread gets a quarter of a core that inference wants too, and all of an idle one."""
log = logging.getLogger("gateformer")


def yield_to_readers() -> None:
    if sys.platform == "linux":  # elsewhere a priority belongs to the whole process
        with suppress(OSError):
            os.nice(NICENESS)


class Upkeep:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def repeat(self, seconds: float, work: Callable[[], object], *, heavy: bool = False) -> None:
        def loop() -> None:
            if heavy:
                yield_to_readers()
            failing = False
            while not self.stopping.wait(seconds):
                try:
                    work()
                    failing = False
                except Exception as error:
                    if not failing and isinstance(error, StoreError):
                        log.warning("upkeep is put off: %s", error)
                    elif not failing:
                        log.exception("upkeep failed")
                    failing = True

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join()
