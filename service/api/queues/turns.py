"""The event loop hands over all its waiting work at once, and stands aside while that is done.

Threads that share a core empty each other's processor caches, and Python runs several times slower
from cold. In turns, a busy worker does each step for many requests running. No timer waits for
more, so a lone request goes straight through.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any


class Turns:
    def __init__(self, seconds: float, needed: Callable[[], bool] = lambda: False) -> None:
        """The loop stands aside for at most so long, and not at all while it is `needed`."""
        self._seconds, self._needed = seconds, needed
        self._waiting: list[tuple[Callable[[], Future[Any]], asyncio.Future[Future[Any]]]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def start(self, submit: Callable[[], Future[Any]]) -> asyncio.Future[Future[Any]]:
        """What `submit` returns, after its turn. It is then most often done."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._take_turn)
        self._waiting.append((submit, started := loop.create_future()))
        return started

    def _take_turn(self) -> None:
        waiting, self._waiting, last = self._waiting, [], None
        for submit, started in waiting:
            if not started.cancelled():
                try:
                    started.set_result(last := submit())
                except Exception as error:
                    started.set_exception(error)
        if last and self._seconds and not self._needed():
            with suppress(TimeoutError):
                last.exception(self._seconds)
