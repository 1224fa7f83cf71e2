"""How many requests may wait for inference."""

import time
from collections.abc import Callable

WAIT_SECONDS, WINDOW_SECONDS, CALM_SECONDS = 0.05, 0.25, 1.0


class QueueLimit:
    """A burst or a stall gets all of `most`. A flood gets what the worker clears in 50 ms.

    In a flood the queue is always full, so a longer one would only make each answer later. How
    many that is depends on the machine and the model, so it is measured.
    """

    def __init__(self, least: int, most: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._least, self._most, self._clock = min(least, most), most, clock
        self._size, self._entered = most, 0
        self._window_began = self._refused_at = -CALM_SECONDS

    @property
    def flooded(self) -> bool:
        return self._clock() - self._refused_at < CALM_SECONDS

    def enter(self) -> None:
        self._entered += 1

    def is_full(self, depth: int) -> bool:
        if depth < self._size:
            return False
        now = self._clock()
        if not self.flooded:
            self._size, self._entered, self._window_began = self._most, 0, now
            if depth < self._size:
                return False
        elif (elapsed := now - self._window_began) >= WINDOW_SECONDS:
            # What a full queue let in is what it cleared.
            cleared = int(self._entered / elapsed * WAIT_SECONDS)
            self._size = max(self._least, min(cleared, self._most))
            self._entered, self._window_began = 0, now
        self._refused_at = now
        return True
