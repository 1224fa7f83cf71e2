"""How this Redis is set up, and how much room it has. A hosted one may hide any of that."""

import logging
import math
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import redis

from service.stores.base import CHUNK, Full, Store, chunks
from service.stores.redis.connection import Connection, Step

SAFE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
ENTRY_BYTES = {"HSET": 64, "HSETNX": 64, "ZINCRBY": 56, "ZADD": 112, "SADD": 16, "RPUSH": 8}
KEY_BYTES, ROUNDING, BUFFER_BYTES = 80, 1.15, 2**21
"""What Redis spends beside the bytes that it is given, on the safe side."""
REWRITE_SECONDS = 50 * 60
"""Between two rewrites of the append-only file for the sake of erased readers."""
log = logging.getLogger("gateformer")


class RedisServer(Store):
    _redis: Connection
    _hidden: Sequence[str] = ()
    """The settings that the log has said cannot be seen."""

    def check_writable(self) -> None:
        """It also asks whether Sentinel has a replica to promote, and one that is in step."""
        with self._redis.client(quick=True) as client:
            pool = client.connection_pool
            for sentinel in getattr(getattr(pool, "sentinel_manager", None), "sentinels", ()):
                with suppress(redis.RedisError):
                    self._redis.awaits_replica = any(
                        replica.get("master-link-status") == "ok" and not replica["is_sdown"]
                        for replica in sentinel.sentinel_slaves(pool.service_name)
                    )
                    break
        self._redis.write([])

    def risks(self) -> list[str]:
        """Only a setting that is seen to be unsafe is a risk."""
        found = self._settings()
        if (hidden := [name for name in SAFE if not found.get(name)]) != [*self._hidden]:
            self._hidden, wanted = hidden, ", ".join(f"{name} {SAFE[name]}" for name in hidden)
            log.info("Redis hides settings; see that it has %s", wanted)
        return [
            f"Redis's {name} is {found[name]}; unless it is {wanted}, Redis can lose a write"
            for name, wanted in SAFE.items()
            if name not in hidden and found[name] != wanted
        ]

    def scrub(self) -> None:
        """The append-only file holds every write since it was last rewritten."""
        steps: list[Step] = [("IF", "EXISTS", "soiled", 1), ("IF", "EXISTS", "rewritten", 0)]
        steps += ("DEL", "soiled"), ("SET", "rewritten", 1, "EX", REWRITE_SECONDS)
        if not self._redis.write(steps, removes=True) or self._settings()["appendonly"] == "no":
            return
        with self._redis.client() as client:
            try:
                client.bgrewriteaof()
            except redis.ResponseError as error:
                if "in progress" in str(error):  # that one may have begun before the erasure
                    self._redis.write([("SET", "soiled", 1), ("DEL", "rewritten")], removes=True)
                else:
                    log.warning("Redis's files may still have traces of erased readers: %s", error)

    def _check_room(self, commands: Iterable[Step], freed: str) -> None:
        """By an estimate. The keys that start with `freed` will have made room."""
        if (limit := (found := self._settings()).get("maxmemory")) == 0:
            return
        needed, names = float(BUFFER_BYTES), set[int]()
        for name, key, *values in commands:
            size = sum(len(value) for value in values if isinstance(value, str | bytes))
            needed += ENTRY_BYTES.get(name, 0) + ROUNDING * size
            needed += (KEY_BYTES + len(key)) * (hash(key) not in names)
            names.add(hash(key))
        more = needed - self._size(freed)
        if not (found["used_memory"] + more <= limit if limit else self._takes(more)):
            raise Full(
                f"Redis has no room for about {needed / 2**20:.0f} MiB of data, so nothing was"
                " changed; raise its maxmemory"
            )

    def _settings(self) -> dict[str, Any]:
        """All that INFO says, and `SAFE`'s by their own names, which CONFIG knows best."""
        found: dict[str, Any] = {}
        with self._redis.client() as client:
            with suppress(redis.ResponseError):
                found = client.info()
            found["appendonly"] = {0: "no", 1: "yes"}.get(found.get("aof_enabled", -1))
            found["maxmemory-policy"] = found.get("maxmemory_policy")
            with suppress(redis.ResponseError):
                found |= client.config_get(*SAFE)
        return found

    def _size(self, prefix: str) -> int:
        total = 0
        with self._redis.client() as client, suppress(redis.ResponseError):
            for names in self._redis.keys(prefix + "*"):
                pipeline = client.pipeline(transaction=False)
                for name in names:
                    pipeline.memory_usage(name, CHUNK)
                total += sum(filter(None, pipeline.execute()))
        return total

    def _takes(self, size: float) -> bool:
        """Where Redis hides its limit, try it."""
        step, name = 2**20, f"{self._redis.prefix}trial:{secrets.token_hex(4)}"
        trials = [f"{name}:{number}" for number in range(math.ceil(size / step))]
        with self._redis.client() as client:
            try:
                return all(client.set(trial, bytes(step), ex=600) for trial in trials)
            except redis.OutOfMemoryError:
                return False
            finally:
                for some in chunks(trials):
                    client.delete(*some)
