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
        self._threads: list[tuple[threading.Thread, threading.Event]] = []

    def repeat(
        self,
        seconds: float,
        work: Callable[[], object],
        *,
        heavy: bool = False,
        woken: threading.Event | None = None,
    ) -> None:
        """Every so many seconds, and whenever it is `woken`."""
        woken = woken or threading.Event()

        def loop() -> None:
            if heavy:
                yield_to_readers()
            failing = False
            while True:
                woken.wait(seconds)
                woken.clear()
                if self.stopping.is_set():
                    return
                try:
                    work()
                    failing = False
                except Exception as error:
                    if not failing and isinstance(error, StoreError):
                        log.warning("upkeep is put off: %s", error)
                    elif not failing:
                        log.exception("upkeep failed")
                    failing = True

        self._threads.append((thread := threading.Thread(target=loop, daemon=True), woken))
        thread.start()

    def stop(self) -> None:
        self.stopping.set()
        for thread, woken in self._threads:
            woken.set()
            thread.join()
