"""Readers' states and batches in Redis, and the commit that changes them."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from service.stores.base import CHUNK, Commit, Found, State, Store, chunks, logged
from service.stores.batches import event_ids
from service.stores.redis import keys
from service.stores.redis.connection import PATIENT_SECONDS, Command, Connection
from service.stores.redis.keys import (
    STAMP_BYTES,
    pack_batch,
    pack_state,
    unpack_batch,
    unpack_state,
)

TURN_SECONDS = 30
READERS_PER_STEP, BATCHES_PER_STEP = 50, 10
ASIDE = "before", "since"
BACKUP_SECONDS = 3600
"""How long what a commit sets aside for a backup outlasts that commit, if the backup is killed."""


class RedisReaders(Store):
    tries_without_turn = 3
    _redis: Connection
    _own: threading.local
    """The `turn` that this thread has, and the lease of the `backup` that it last saw."""

    def look_up(
        self, user_ids: Sequence[str], event_ids: Sequence[str] = (), articles: Sequence[str] = ()
    ) -> Found:
        count, self._own.backup, *replies = self._redis.read(
            ("ZCARD", "awaited"),
            ("GET", "backup"),
            *(("GET", f"reader:{id_}") for id_ in user_ids),
            *(("SISMEMBER", *keys.place_of(id_)) for id_ in event_ids),
            *(
                ("ZMSCORE", key, *some)
                for some in chunks(articles)
                for key in ("stored", "awaited")
            ),
        )
        rest = iter(replies)
        states = {id_: unpack_state(next(rest)) for id_ in user_ids}
        known, unknown, unawaited = {id_ for id_ in event_ids if next(rest)}, set(), set()
        for some in chunks(articles):
            for id_, stored, awaited in zip(some, next(rest), next(rest), strict=True):
                if stored is None:
                    unknown.add(id_)
                    unawaited.update([id_] * (awaited is None))
        return Found(states, known, unknown, unawaited, count)

    def commit(self, commit: Commit, now: float) -> bool:
        backup = getattr(self._own, "backup", None)
        checks: list[Command] = [("GET", "turn", getattr(self._own, "turn", ""))]
        checks.append(("GET", "backup", backup or ""))
        commands = _setting_aside(commit, backup.decode()) if backup else []
        for id_, state in commit.states.items():
            checks.append(_is_unchanged(id_, state.version))
            commands.append(("SET", f"reader:{id_}", pack_state(state.lasting, state.recent)))
        for batch in commit.batches:
            commands.append(("RPUSH", f"batches:{batch.user_id}", pack_batch(now, batch.body)))
            for place in map(keys.place_of, batch.event_ids):
                checks.append(("SISMEMBER", *place, 0))
                commands.append(("SADD", *place))
        commands += _scoring("readers", "NX" if commit.idle else "CH", commit.states, now)
        commands += _scoring("oldest", "LT", {batch.user_id for batch in commit.batches}, now)
        commands += _scoring("awaited", "NX", commit.awaited, now)
        for family, start, _ in commit.increments:
            commands += touching(family, start, now)
        if commit.latest is not None:
            commands.append(("ZADD", "latest", "GT", commit.latest, ""))
        deadline = time.monotonic() + PATIENT_SECONDS
        while not self._redis.write(commands, checks, (logged(commit), now)):
            if not self._waited_for_turn(deadline):
                return False
        return True

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._redis.lease("turn", TURN_SECONDS) as (self._own.turn, _):
            try:
                yield
            finally:
                self._own.turn = ""

    def state(self, user_id: str) -> State:
        return unpack_state(self._redis.read(("GET", f"reader:{user_id}"), quick=True)[0])

    def batches(self, user_id: str) -> Iterator[tuple[float, bytes]]:
        return map(unpack_batch, self._redis.read(("LRANGE", f"batches:{user_id}", 0, -1))[0])

    def delete_reader(self, user_id: str, *, scrub: bool = True) -> bool:
        """In steps, since all the events of a crawler would block Redis for seconds."""
        found, oldest = False, ("LRANGE", f"batches:{user_id}", 0, BATCHES_PER_STEP - 1)
        while True:
            has_state = "EXISTS", f"reader:{user_id}"
            some, is_held, backup = self._redis.read(oldest, has_state, ("GET", "backup"))
            found = found or bool(some or is_held)
            commands: list[Command] = [("DEL", f"reader:{user_id}"), ("ZREM", "readers", user_id)]
            commands += _removing(user_id, some)
            if backup:
                commands += (("HDEL", f"{key}:{backup.decode()}", user_id) for key in ASIDE)
            if scrub and found:
                commands.append(("HSET", "marks", "log_soiled", 1))
            checks: list[Command] = []
            if not some:
                commands.append(("ZREM", "oldest", user_id))
                checks.append(("EXISTS", f"batches:{user_id}", 0))
            if self._redis.write(commands, checks, erases=True) and not some:
                return found

    def _prune_readers(self, seen: dict[str, bytes]) -> int:
        """Returns how many went, which is none if one of them has come back meanwhile."""
        commands = [("ZREM", "readers", *seen), *(("DEL", f"reader:{id_}") for id_ in seen)]
        checks = [("ZSCORE", "readers", id_, at) for id_, at in seen.items()]
        return len(seen) * bool(self._redis.write(commands, checks, removes=True))

    def _prune_batches(self, user_ids: Sequence[str], before: float) -> None:
        """The old among each reader's first few. With the last goes the recent half of a state."""
        replies = iter(
            self._redis.read(
                *chain.from_iterable(
                    (("LRANGE", f"batches:{id_}", 0, BATCHES_PER_STEP), ("GET", f"reader:{id_}"))
                    for id_ in user_ids
                )
            )
        )
        commands, checks = list[Command](), list[Command]()
        for id_, first, packed in zip(user_ids, replies, replies, strict=True):
            old, left = [], []
            for place, batch in enumerate(first):
                if (at := keys.received_at(batch)) < before and place < BATCHES_PER_STEP:
                    old.append(batch)
                else:
                    left.append(at)
            commands += _removing(id_, old)
            if left:
                # If a wrong clock dated these ahead, none went, and the reader must not stay due.
                next_due = min(left) if old else max(min(left), before)
                commands.append(("ZADD", "oldest", "XX", next_due, id_))
            else:
                checks.append(_is_unchanged(id_, packed))
                commands.append(("ZREM", "oldest", id_))
                if lasting := unpack_state(packed).lasting:
                    commands.append(("SET", f"reader:{id_}", pack_state(lasting, b"")))
                else:
                    commands += ("DEL", f"reader:{id_}"), ("ZREM", "readers", id_)
            if len(commands) > 4 * CHUNK:
                break
        self._redis.write(commands, checks, removes=True)

    def _waited_for_turn(self, deadline: float) -> bool:
        """False if nobody else had it."""
        waited, ours = False, getattr(self._own, "turn", "").encode()
        while (self._redis.read(("GET", "turn"))[0] or ours) != ours:
            if time.monotonic() > deadline:
                return False
            waited = True
            time.sleep(0.005)
        return waited


def touching(family: str, bucket: int, now: float) -> list[Command]:
    return [("SADD", "families", family), ("ZADD", f"buckets:{family}", "GT", now, bucket)]


def _is_unchanged(user_id: str, packed: bytes | None) -> Command:
    return "GETRANGE", f"reader:{user_id}", 0, STAMP_BYTES - 1, (packed or b"")[:STAMP_BYTES]


def _scoring(key: str, option: str, members: Iterable[str], score: float) -> Iterator[Command]:
    for some in chunks([*members]):
        yield "ZADD", key, option, *chain.from_iterable((score, member) for member in some)


def _setting_aside(commit: Commit, lease: str) -> list[Command]:
    """So that a backup in progress can read each reader as they were at its start."""
    before, since = (f"{key}:{lease}" for key in ASIDE)
    return [
        *(("HSETNX", before, id_, state.version or "") for id_, state in commit.states.items()),
        *(("HINCRBY", since, batch.user_id, 1) for batch in commit.batches),
        *(("EXPIRE", key, BACKUP_SECONDS) for key in (before, since)),
    ]


def _removing(user_id: str, packed: list[bytes]) -> list[Command]:
    ids = (id_ for batch in packed for id_ in event_ids(unpack_batch(batch)[1]))
    return [
        *(("LREM", f"batches:{user_id}", 1, batch) for batch in packed),
        *(("SREM", *keys.place_of(id_)) for id_ in ids),
    ]
