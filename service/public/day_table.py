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
from filelock import FileLock

from model_store.feed.counts import DAY

PLACES = 2**21
"""Each holds 32 bits of a hash, and a number. The day ends early once most are taken."""
BEGAN, SALT, TAKEN, FIRST_PLACE = range(4)
Key = tuple[str | int, ...]


class DayTable:
    def __init__(self, secret: bytes, clock: Callable[[], float], shared: Path | None) -> None:
        self._secret, self.clock, self._threads = secret, clock, threading.Lock()
        self._workers = shared and FileLock(shared / "addresses.lock", thread_local=False)
        length = 8 * (FIRST_PLACE + PLACES)
        if shared is None:
            self._memory = mmap.mmap(-1, length)
        else:
            with FileLock(shared / "addresses.lock"), (shared / "addresses").open("a+b") as file:
                file.write(bytes(length - file.tell()))  # now, so that a full disk is an error
                file.flush()
                self._memory = mmap.mmap(file.fileno(), length)
        self._words = memoryview(self._memory).cast("Q")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Write only within it."""
        workers, words = self._workers, self._words
        with self._threads, workers.acquire(poll_interval=0.001) if workers else nullcontext():
            if abs(self.clock() - words[BEGAN]) >= DAY or words[TAKEN] > 0.75 * PLACES:
                self._memory[:] = bytes(len(self._memory))
                words[BEGAN], words[SALT] = int(self.clock()), secrets.randbits(64)
            yield

    def __getitem__(self, key: Key) -> int:
        """0 if it has none."""
        return self._words[self._find(key)[0]] % 2**32

    def __setitem__(self, key: Key, number: int) -> None:
        place, tag = self._find(key)
        self._words[TAKEN] += not self._words[place]
        self._words[place] = tag << 32 | number

    def number_for(self, *key: str | int) -> int:
        """It is never 0, and cannot be foreseen."""
        return self._hash(key) % 2**32 | 1

    def _find(self, key: Key) -> tuple[int, int]:
        tag, start = divmod(self._hash(key), 2**32)
        while (word := self._words[place := FIRST_PLACE + start % PLACES]) and word >> 32 != tag:
            start += 1
        return place, tag

    def _hash(self, key: Key) -> int:
        text = orjson.dumps([self._words[SALT], *key])
        return int.from_bytes(hashlib.blake2s(text, digest_size=8, key=self._secret).digest())
