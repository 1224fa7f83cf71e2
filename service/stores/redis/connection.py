"""The connections to Redis, its one script, and its errors in the store's terms."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import resources
from typing import Any

import orjson
import redis
from redis.exceptions import AskError, ClusterDownError
from redis.sentinel import MasterNotFoundError

from service.stores import base
from service.stores.base import CHUNK, FORMAT, BeingFilled, StoreError, chunks
from service.stores.redis.address import connect, name_of
from service.stores.redis.keys import CODEC, TAG

Step = tuple[Any, ...]
"""A command: its name, its key without the prefix, and its arguments. Or a check, which is a
command between `IF` and the reply that it must get. All checks run before the first command."""
QUICK_SECONDS, PATIENT_SECONDS, LEASE_SECONDS = 1, 5, 5
SCRIPTS_OWN = "meta", "filling", "changes", "backup", "aside"
MEANINGS = {
    "EMPTIED since": "Redis has lost its data",
    "unknown command 'HGET'": "--redis: give a Sentinel as redis+sentinel://HOST,HOST/NAME",
    "Error compiling script": "this Redis is too old; version 7 or later is needed",
}


class Connection:
    """Nothing is retried: a write that timed out may have happened, and only its sender knows."""

    def __init__(self, url: str, namespace: str) -> None:
        self._quick, self._patient = connect(url, QUICK_SECONDS), connect(url, PATIENT_SECONDS)
        self.site = f"gateformer-{namespace}:" if namespace else "gateformer:"
        self.name, self.prefix = f"{name_of(url)} {namespace}".strip(), self.site + TAG
        self.holds_data = False
        self.awaits_replica = False
        """Whether a change or an erasure is acknowledged only once a replica has it."""
        source = resources.files(__package__).joinpath("script.lua").read_text("utf-8")
        self._reading, self._adding, self._removing = (
            self._patient.register_script(f"#!lua flags={flag}\n{source}")
            for flag in ("no-writes", "", "allow-oom")
        )

    def read(self, *commands: Step, quick: bool = False, if_empty: bool = False) -> list[Any]:
        """The raw replies, of one instant. Only what a reader waits for is `quick`."""
        call = {"holds_data": self.holds_data and not if_empty}
        return self._run(self._reading, commands, call, quick=quick)

    def write(
        self,
        steps: Iterable[Step],
        change: tuple[dict[str, Any], float] | None = None,
        *,
        removes: bool = False,
        erases: bool = False,
    ) -> bool:
        """False if a check failed. `change` is for the log, with its time. What `removes` or
        `erases` is taken by a Redis that is out of memory."""
        call: dict[str, Any] = {"holds_data": self.holds_data}
        if change:
            payload, call["at"] = change
            call |= {"change": CODEC.compress(orjson.dumps(payload)), "token": secrets.token_hex(8)}
            call["increments"] = payload.get("increments", ())
        script = self._removing if removes or erases else self._adding
        return self._run(script, steps, call, must_last=bool(change or erases)) is not None

    def under(self, lease: str, token: str, *commands: Step, adds: bool = False) -> Any:
        """The replies, or None unless the lease has this token. It works during a fill."""
        steps = ("IF", "GET", lease, token), *commands
        return self._run(self._adding if adds else self._removing, steps, {"has_lease": True})

    @contextmanager
    def lease(self, name: str, wait: float, *beside: Step) -> Iterator[tuple[str, list[Any]]]:
        """Held by one caller at a time, and for `LEASE_SECONDS` after that caller dies.

        Yields its token, and the replies to the commands that ran as it was taken.
        """
        token, deadline, over = secrets.token_hex(8), time.monotonic() + wait, threading.Event()
        lasts = int(1000 * LEASE_SECONDS)
        while not (replies := self.under(name, "", ("SET", name, token, "PX", lasts), *beside)):
            if time.monotonic() > deadline:
                raise BeingFilled(f"another process holds {self.prefix}{name}; try again shortly")
            time.sleep(0.005)

        def renew() -> None:
            while not over.wait(LEASE_SECONDS / 5):
                with suppress(StoreError):
                    self.under(name, token, ("PEXPIRE", name, lasts))

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield token, replies[1:]
        finally:
            over.set()
            with suppress(StoreError):
                self.under(name, token, ("DEL", name))

    def members(self, key: str) -> list[str]:
        return sorted(map(bytes.decode, self.read(("SMEMBERS", key))[0]))

    def rows(self, names: Sequence[str], *columns: Step) -> Iterator[tuple[Any, ...]]:
        """Each name, with what some hashes and sorted sets hold under it at one instant."""
        for some in chunks(names):
            yield from zip(some, *self.read(*((*each, *some) for each in columns)), strict=True)

    def scan(self, command: str, key: str, count: int = CHUNK) -> Iterator[dict[str, bytes]]:
        """Of a hash or a sorted set. A member may come twice."""
        cursor = None
        while cursor != b"0":
            ((cursor, found),) = self.read((command, key, cursor or 0, "COUNT", count))
            if found:
                yield as_fields(found)

    def below(self, key: str, limit: float, most: int = CHUNK) -> dict[str, bytes]:
        """Members of a sorted set, with their scores as Redis writes them."""
        lowest = "ZRANGE", key, "-inf", f"({limit}", "BYSCORE", "LIMIT", 0, most, "WITHSCORES"
        return as_fields(self.read(lowest)[0])

    def removals(self, key: str, limit: float) -> Iterator[tuple[list[str], list[Step]]]:
        """Until none is left: some members below the limit, and the steps that remove them unless
        one has got another score meanwhile."""
        while scores := self.below(key, limit):
            unchanged = (("IF", "ZSCORE", key, *score) for score in scores.items())
            yield [*scores], [*unchanged, ("ZREM", key, *scores)]

    def keys(self, pattern: str) -> Iterator[list[str]]:
        """Their whole names, a chunk at a time."""
        with self.client() as client:
            yield from chunks(map(bytes.decode, client.scan_iter(pattern, CHUNK)))

    @contextmanager
    def client(self, *, quick: bool = False) -> Iterator[Any]:
        try:
            yield self._quick if quick else self._patient
        except redis.RedisError as error:
            raise self._explained(error) from error

    def disconnect(self, *, in_use: bool) -> None:
        for client in (self._quick, self._patient):
            client.connection_pool.disconnect(inuse_connections=in_use)

    def _run(
        self,
        script: Any,
        steps: Iterable[Step],
        call: dict[str, Any],
        *,
        quick: bool = False,
        must_last: bool = False,
    ) -> Any:
        """As JSON, since redis-py would spend more on each word than Redis does."""
        arguments, every = [b""], [*steps]

        def set_apart(value: bytes) -> list[int]:
            arguments.append(value)
            return [len(arguments)]

        checks = [step[1:] for step in every if step[0] == "IF"]
        commands = [step for step in every if step[0] != "IF"]
        call = call | {"checks": checks, "commands": commands, "format": FORMAT}
        arguments[0] = orjson.dumps(call, default=set_apart)
        names = {step[1] for step in checks + commands}
        names.update(f"counters:{family}:{at}" for family, at, _ in call.get("increments", ()))
        keys = [self.prefix + name for name in (*SCRIPTS_OWN, *names)]
        with self.client(quick=quick) as client:
            if not (must_last and self.awaits_replica):
                return script(keys, arguments, client)
            pipeline = client.pipeline(transaction=False)  # WAIT counts for one connection's writes
            script(keys, arguments, pipeline)
            replies, copies = pipeline.wait(1, 1000 * QUICK_SECONDS).execute(raise_on_error=False)
            if isinstance(replies, Exception):
                raise replies
        if not copies:
            raise StoreError("Redis: no replica has confirmed the write, so a failover may lose it")
        return replies

    def _explained(self, error: redis.RedisError) -> StoreError:
        match error, str(error).split():
            case _, ["FORMAT", number, *_]:
                base.check_format(int(number), self.name)
            case _, ["FILLING", *_]:
                return being_filled()
            case (redis.OutOfMemoryError(), _) | (_, ["MISCONF", *_]):  # its memory, or its disk
                return base.Full(f"Redis: {error}")
            case redis.ReadOnlyError(), _:
                self.disconnect(in_use=False)  # after a failover the name leads elsewhere
                return base.ReadOnly("this Redis is a read-only replica; name its primary")
            case MasterNotFoundError(), _:  # its text describes each connection
                return StoreError("Redis: no Sentinel names a live primary by that name")
            case AskError() | ClusterDownError(), _:
                return StoreError("this is a Redis Cluster; one address must serve all our keys")
        meanings = (meaning for text, meaning in MEANINGS.items() if str(error).startswith(text))
        return StoreError(next(meanings, f"Redis: {error}"))


def being_filled() -> BeingFilled:
    return BeingFilled(
        "Redis is being seeded, restored or upgraded; if a restore was cut short, run it again"
    )


def as_fields(reply: list[bytes]) -> dict[str, bytes]:
    return dict(zip(map(bytes.decode, reply[::2]), reply[1::2], strict=True))
