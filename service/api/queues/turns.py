"""The two ways in which the event loop hands work to a thread, many requests at a time.

Threads that share a core empty each other's processor caches, and Python runs several times slower
from cold. So a busy worker does each step for many requests running. A lone request never waits.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

Call = TypeVar("Call")
Result = TypeVar("Result")


class Turns:
    """For what a reader waits for. The loop hands over all that it has, and stands aside."""

    def __init__(self, seconds: float, needed: Callable[[], bool] = lambda: False) -> None:
        """It stands aside for at most so long, and not at all while it is `needed`."""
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


class Groups(Generic[Call, Result]):
    """For writes. The calls that arrive during one commit make up the next, and share its fate."""

    def __init__(
        self, commit: Callable[[list[Call]], Awaitable[Sequence[Result]]], most: int, pause: float
    ) -> None:
        """A group holds calls up to the size `most`. One of several calls is followed by a `pause`,
        in which more gather."""
        self._commit, self._most, self._pause = commit, most, pause
        self._waiting: deque[tuple[Call, int, asyncio.Future[Result]]] = deque()
        self._running: asyncio.Task[None] | None = None
        self.last: asyncio.Future[Result] | None = None
        """Once it is done, so are all that joined before it."""

    def __len__(self) -> int:
        return len(self._waiting)

    def join(self, call: Call, size: int) -> asyncio.Future[Result]:
        self.last = done = asyncio.get_running_loop().create_future()
        self._waiting.append((call, size, done))
        if not self._running or self._running.done():
            self._running = asyncio.create_task(self._run())
        return done

    async def _run(self) -> None:
        while self._waiting:
            group = [self._waiting.popleft()]
            room = self._most - group[0][1]
            while self._waiting and (room := room - self._waiting[0][1]) >= 0:
                group.append(self._waiting.popleft())
            try:
                results: Sequence[Any] = await self._commit([call for call, _, _ in group])
            except Exception as error:
                results = [error] * len(group)
            for (_, _, done), result in zip(group, results, strict=True):
                if not done.cancelled():
                    (done.set_exception if isinstance(result, Exception) else done.set_result)(
                        result
                    )
            if len(group) > 1 and room >= 0:
                await asyncio.sleep(self._pause)
