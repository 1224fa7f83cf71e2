"""The connections to Redis, its one script, and its errors in the store's terms."""

import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import resources
from typing import Any, Literal

import orjson
import redis
from redis.sentinel import MasterNotFoundError

from service.stores.base import FORMAT, BeingFilled, Full, ReadOnly, StoreError, check_format
from service.stores.redis.address import connect, name_of
from service.stores.redis.keys import TAG, compress

Command = tuple[Any, ...]
"""Its name, its key without the prefix, and its arguments. A check ends with the expected reply."""
Flag = Literal["", "allow-oom", "no-writes"]
"""A Redis that is out of memory runs a script only with one of the last two."""
QUICK_SECONDS, PATIENT_SECONDS, LEASE_SECONDS = 1, 5, 5
FILLED_ELSEWHERE = (
    "Redis is being seeded, restored or upgraded; if a restore was cut short, run it again"
)


def as_fields(reply: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(reply[::2], reply[1::2], strict=True))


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
        self._scripts = {
            flag: self._patient.register_script(f"#!lua flags={flag}\n{source}")
            for flag in ("", "allow-oom", "no-writes")
        }

    def read(self, *commands: Command, quick: bool = False, if_empty: bool = False) -> list[Any]:
        """The raw replies, of one instant. Only what a reader waits for is `quick`."""
        known = self.holds_data and not if_empty
        return self._run("no-writes", {"commands": commands, "holds_data": known}, quick=quick)

    def write(
        self,
        commands: Sequence[Command],
        checks: Sequence[Command] = (),
        change: tuple[dict[str, Any], float] | None = None,
        *,
        removes: bool = False,
        filler: str = "",
        erases: bool = False,
    ) -> list[Any] | None:
        """None if a check failed. `change` is for the log, with its time."""
        call: dict[str, Any] = {"commands": commands, "checks": checks}
        call |= {"holds_data": self.holds_data, "must_last": bool(change or erases)}
        if filler:
            call["filler"] = filler
        if change:
            payload, call["at"] = change
            call |= {"change": compress(orjson.dumps(payload)), "token": secrets.token_hex(8)}
            call["increments"] = payload.get("increments", ())
        return self._run("allow-oom" if removes or erases else "", call)

    def scan(self, command: str, key: str, count: int) -> Iterator[dict[bytes, bytes]]:
        """Of a hash or a sorted set. A member may come twice."""
        cursor = None
        while cursor != b"0":
            ((cursor, found),) = self.read((command, key, cursor or 0, "COUNT", count))
            if found:
                yield as_fields(found)

    @contextmanager
    def lease(self, name: str, wait: float, *beside: Command) -> Iterator[tuple[str, list[Any]]]:
        """Held by one caller at a time, and for `LEASE_SECONDS` after that caller dies.

        Yields its token, and the replies to the commands that ran as it was taken.
        """
        token, deadline, over = secrets.token_hex(8), time.monotonic() + wait, threading.Event()
        key, lasts = self.prefix + name, int(1000 * LEASE_SECONDS)
        taking = [("SET", name, token, "PX", lasts), *beside]
        while not (replies := self._unguarded(("GET", name, ""), taking)):
            if time.monotonic() > deadline:
                raise BeingFilled(f"another process holds {key} in Redis; try again shortly")
            time.sleep(0.005)

        def renew() -> None:
            while not over.wait(LEASE_SECONDS / 5):
                with suppress(StoreError):
                    self._unguarded(("GET", name, token), [("PEXPIRE", name, lasts)])

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield token, replies[1:]
        finally:
            over.set()
            with suppress(StoreError):
                self._unguarded(("GET", name, token), [("DEL", name)])

    @contextmanager
    def client(self, *, quick: bool = False) -> Iterator[Any]:
        try:
            yield self._quick if quick else self._patient
        except MasterNotFoundError as error:  # its text describes each connection
            raise StoreError("Redis: no Sentinel names a live primary by that name") from error
        except redis.RedisError as error:
            raise self._explained(error) from error

    def close(self) -> None:
        for client in (self._quick, self._patient):
            client.close()
            client.connection_pool.disconnect()

    def _unguarded(self, check: Command, commands: list[Command]) -> list[Any] | None:
        """Also while the store is being filled."""
        return self._run("allow-oom", {"commands": commands, "checks": [check], "is_lease": True})

    def _run(self, flag: Flag, call: dict[str, Any], quick: bool = False) -> Any:
        """As JSON, since redis-py would spend more on each word than Redis does."""
        arguments = [b""]

        def set_apart(value: bytes) -> list[int]:
            arguments.append(value)
            return [len(arguments)]

        arguments[0] = orjson.dumps(call | {"format": FORMAT}, default=set_apart)
        names = {step[1] for steps in (call["commands"], call.get("checks", ())) for step in steps}
        names.update(f"counters:{family}:{at}" for family, at, _ in call.get("increments", ()))
        keys = [self.prefix + name for name in ("meta", "filling", "changes", *names)]
        with self.client(quick=quick) as client:
            if not (call.get("must_last") and self.awaits_replica):
                return self._scripts[flag](keys, arguments, client)
            pipeline = client.pipeline(transaction=False)  # WAIT counts for one connection's writes
            self._scripts[flag](keys, arguments, pipeline)
            replies, copies = pipeline.wait(1, 1000 * QUICK_SECONDS).execute(raise_on_error=False)
            if isinstance(replies, Exception):
                raise replies
        if not copies:
            raise StoreError("Redis: no replica has confirmed the write, so a failover may lose it")
        return replies

    def _explained(self, error: redis.RedisError) -> StoreError:
        word, _, rest = str(error).partition(" ")
        if word == "FORMAT":
            check_format(int(rest), self.name)
        if word == "FILLING":
            return BeingFilled(FILLED_ELSEWHERE)
        if word == "EMPTIED":
            return StoreError("Redis has lost its data")
        if isinstance(error, redis.ReadOnlyError):  # after a failover the name leads elsewhere
            for client in (self._quick, self._patient):
                client.connection_pool.disconnect(inuse_connections=False)
            return ReadOnly("this Redis is a read-only replica; name its primary")
        if isinstance(error, redis.exceptions.AskError | redis.exceptions.ClusterDownError):
            return StoreError(
                "this is a Redis Cluster, and the store needs one address that serves all its keys"
            )
        return (Full if isinstance(error, redis.OutOfMemoryError) else StoreError)(
            f"Redis: {error}"
        )
