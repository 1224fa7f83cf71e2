"""What kind of Redis this is, and how it is set up. A hosted one may hide any of that."""

import logging
from contextlib import suppress
from typing import Any

import redis

from service.stores.base import StoreError
from service.stores.redis.connection import Connection, as_fields

SAFE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
log = logging.getLogger("gateformer")


class Server:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._hidden = connection, list[str]()

    def check_kind(self) -> None:
        """By HELLO, which a Redis that hides INFO still answers."""
        with self._connection.client() as client:
            try:
                reply = client.execute_command("HELLO")
            except redis.ResponseError:  # a proxy, or a Redis before 6.2
                reply = {b"version": str(self.info("server").get("redis_version", 7)).encode()}
        hello = reply if isinstance(reply, dict) else as_fields(reply)
        if hello.get(b"mode") == b"sentinel":
            raise StoreError(
                "--redis: this is a Sentinel; give its address as redis+sentinel://HOST,HOST/NAME"
            )
        if int((version := hello[b"version"].decode()).split(".")[0]) < 7:
            raise StoreError(f"Redis {version} is too old; version 7 or later is needed")

    def info(self, section: str) -> dict[str, Any]:
        with self._connection.client() as client, suppress(redis.ResponseError):
            return client.info(section)
        return {}

    def has_replica(self) -> bool:
        """One that Sentinel could promote, and that is in step."""
        with self._connection.client(quick=True) as client:
            pool = client.connection_pool
            for sentinel in getattr(getattr(pool, "sentinel_manager", None), "sentinels", ()):
                with suppress(redis.RedisError):
                    return any(
                        replica.get("master-link-status") == "ok" and not replica["is_sdown"]
                        for replica in sentinel.sentinel_slaves(pool.service_name)
                    )
        return self._connection.awaits_replica

    def risks(self) -> list[str]:
        """Only a setting that is seen to be unsafe is a risk."""
        info = self.info("persistence") | self.info("memory")
        found = {
            "appendonly": {0: "no", 1: "yes"}.get(info.get("aof_enabled", -1)),
            "maxmemory-policy": info.get("maxmemory_policy"),
        }
        with self._connection.client() as client, suppress(redis.ResponseError):
            found |= client.config_get(*SAFE)
        if (hidden := [name for name in SAFE if not found.get(name)]) != self._hidden:
            self._hidden, wanted = hidden, ", ".join(f"{name} {SAFE[name]}" for name in hidden)
            log.info("Redis hides settings; see that it has %s", wanted)
        return [
            f"Redis's {name} is {found[name]}; unless it is {wanted}, Redis can lose a write"
            for name, wanted in SAFE.items()
            if name not in hidden and found[name] != wanted
        ]

    def rewrite_log(self) -> None:
        """The append-only file holds every write since it was last rewritten."""
        if self.info("persistence").get("aof_enabled") != 0:
            with self._connection.client() as client:
                try:
                    client.bgrewriteaof()
                except redis.ResponseError as error:
                    log.warning("Redis's files may still have traces of erased readers: %s", error)
