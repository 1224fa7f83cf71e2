"""The connections to Redis, and its errors in the store's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any

import redis

from model_store.feed.events import MOST_PER_READER, VISIT
from service.stores.base import BUCKET, FORMAT, HISTORY_LIMIT, BeingFilled, StoreError

PREFIX = "gateformer:"
META, FILLING = PREFIX + "meta", PREFIX + "filling"
CLICK_NUMBER_DIGITS = 16
COUNT_LETTERS = "icIAC"
"""What starts the field of each of a `Count`'s numbers."""
FENCE = "closed to format 1"
CONSTANTS = f"""
local FORMAT, BUCKET, HISTORY_LIMIT, VISIT = {FORMAT}, {BUCKET}, {HISTORY_LIMIT}, {VISIT}
local CLICK_NUMBER_DIGITS, FENCE = {CLICK_NUMBER_DIGITS}, {FENCE!r}
local MOST_PER_READER = {{{", ".join(map(str, MOST_PER_READER))}}}
local COUNT_LETTERS = {{{", ".join(map(repr, COUNT_LETTERS))}}}
"""
QUICK_SECONDS, PATIENT_SECONDS = 1, 5
FILLED_ELSEWHERE = "Redis is being seeded or restored; if a restore was cut short, run it again"


def as_fields(reply: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(reply[::2], reply[1::2], strict=True))


class Link:
    """Nothing is retried: a write that timed out may have happened, and only its sender knows."""

    def __init__(self, url: str) -> None:
        try:
            self._quick, self._patient = (
                redis.Redis.from_url(url, socket_timeout=timeout, socket_connect_timeout=1)
                for timeout in (QUICK_SECONDS, PATIENT_SECONDS)
            )
        except ValueError as error:
            raise StoreError(f"--redis: {error}") from None
        self._together = self.script("together.lua", flags="no-writes")

    def script(self, *names: str, flags: str = "") -> Any:
        """Without the flag `allow-oom` or `no-writes`, a Redis that is out of memory refuses it."""
        folder = resources.files(__package__) / "scripts"
        source = "".join((folder / name).read_text("utf-8") for name in ("prelude.lua", *names))
        return self._patient.register_script(f"#!lua flags={flags}{CONSTANTS}{source}")

    def together(self, client: Any, *commands: tuple[Any, ...]) -> list[Any]:
        """The raw replies to several reads, with no write between them."""
        words = [word for command in commands for word in (len(command), *command)]
        return self._together(args=words, client=client)

    @contextmanager
    def client(self, *, patient: bool = False) -> Iterator[Any]:
        """Only what no reader waits for is patient."""
        try:
            yield self._patient if patient else self._quick
        except redis.RedisError as error:
            if str(error).startswith("FILLING"):
                raise BeingFilled(FILLED_ELSEWHERE) from None
            if str(error).startswith("EMPTIED"):
                raise StoreError("Redis has lost its data, and is about to be refilled") from None
            if isinstance(error, redis.ReadOnlyError):  # after a failover the name leads elsewhere
                self._patient.connection_pool.disconnect(inuse_connections=False)
            raise StoreError(f"Redis: {error}") from error

    def risks(self) -> list[str]:
        with self.client() as client:
            found = {
                "appendonly": "yes" if client.info("persistence")["aof_enabled"] else "no",
                "maxmemory-policy": client.info("memory")["maxmemory_policy"],
            }
            try:
                found |= client.config_get("appendfsync")
            except redis.ResponseError:  # a hosted Redis often hides CONFIG
                found["appendfsync"] = "hidden"
        safe = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        return [
            f"Redis's {name} is {found[name]}; unless it is {wanted}, Redis can lose a write"
            for name, wanted in safe.items()
            if found[name] != wanted
        ]

    def close(self) -> None:
        self._quick.close()
        self._patient.close()
