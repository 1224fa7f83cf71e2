"""Numbers by key, in memory that the workers of an instance share, and for a day at most.

A key is kept only as a short hash, under the site's secret and a salt that goes with the day.
"""

import hashlib
import mmap
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import orjson

from model_store.feed.counts import DAY
from service.stores.locks import locked

PLACES = 2**21
"""Each holds 32 bits of a hash, and a number. The day ends early once most are taken."""
BEGAN, SALT, TAKEN, FIRST_PLACE = range(4)


class DayTable:
    def __init__(self, secret: bytes, clock: Callable[[], float], shared: Path | None) -> None:
        self._secret, self.clock, self._threads = secret, clock, threading.RLock()
        self._workers = shared and shared / "addresses.lock"
        self._has_turn = False
        length = 8 * (FIRST_PLACE + PLACES)
        if shared is None:
            self._memory = mmap.mmap(-1, length)
        else:
            with locked(shared / "addresses.lock"), (shared / "addresses").open("a+b") as file:
                file.write(bytes(length - file.tell()))  # now, so that a full disk is an error
                file.flush()
                self._memory = mmap.mmap(file.fileno(), length)
        self._words = memoryview(self._memory).cast("Q")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Write only within it. A thread that has it can take it again at next to no cost."""
        with self._threads:
            if self._has_turn:
                yield
                return
            with locked(self._workers) if self._workers else nullcontext():
                words = self._words
                if abs(self.clock() - words[BEGAN]) >= DAY or words[TAKEN] > 0.75 * PLACES:
                    self._memory[:] = bytes(len(self._memory))
                    words[BEGAN], words[SALT] = int(self.clock()), secrets.randbits(64)
                self._has_turn = True
                try:
                    yield
                finally:
                    self._has_turn = False

    def hashed(self, *key: str | int) -> int:
        """A key that cannot be foreseen. The few that follow it are as good, and lie near it."""
        text = orjson.dumps([self._words[SALT], key])
        return int.from_bytes(hashlib.blake2s(text, digest_size=8, key=self._secret).digest())

    def __getitem__(self, key: int) -> int:
        """0 if it has none."""
        return self._words[self._find(key)] % 2**32

    def __setitem__(self, key: int, number: int) -> None:
        self._words[TAKEN] += not self._words[place := self._find(key)]
        self._words[place] = key % 2**32 << 32 | number

    def _find(self, key: int) -> int:
        start, tag = divmod(key, 2**32)
        while (word := self._words[place := FIRST_PLACE + start % PLACES]) and word >> 32 != tag:
            start += 1
        return place
