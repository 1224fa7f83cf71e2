"""Readers' states and batches in Redis, and the commit that changes them."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from service.stores.base import CHUNK, Commit, Found, State, Store, chunks, logged
from service.stores.batches import event_ids
from service.stores.redis import keys
from service.stores.redis.connection import PATIENT_SECONDS, Connection, Step

TURN_SECONDS = 30
READERS_PER_STEP, BATCHES_PER_STEP = 50, 10


class RedisReaders(Store):
    tries_without_turn = 3
    _redis: Connection
    _own: threading.local
    """The `turn` that this thread has."""

    def look_up(
        self, user_ids: Sequence[str], event_ids: Sequence[str] = (), articles: Sequence[str] = ()
    ) -> Found:
        reads: list[Step] = [("GET", f"reader:{id_}") for id_ in user_ids]
        reads += (("SISMEMBER", *keys.place_of(id_)) for id_ in event_ids)
        for some in chunks(articles):
            reads += ("ZMSCORE", "stored", *some), ("ZMSCORE", "awaited", *some)
        replies = iter(self._redis.read(*reads, ("ZCARD", "awaited")))
        states = {id_: keys.unpack_state(next(replies)) for id_ in user_ids}
        known, unknown = {id_ for id_ in event_ids if next(replies)}, dict[str, object]()
        for some in chunks(articles):
            found = zip(some, next(replies), next(replies), strict=True)
            unknown |= {id_: awaited for id_, stored, awaited in found if stored is None}
        unawaited = {id_ for id_, awaited in unknown.items() if awaited is None}
        return Found(states, known, set(unknown), unawaited, next(replies))

    def commit(self, commit: Commit, now: float) -> bool:
        ours, deadline = getattr(self._own, "turn", ""), time.monotonic() + PATIENT_SECONDS
        steps = [("IF", "GET", "turn", ours), *_committing(commit, now)]
        while not self._redis.write(steps, (logged(commit), now)):
            if not self._waited_for_turn(ours.encode(), deadline):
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
        return keys.unpack_state(self._redis.read(("GET", f"reader:{user_id}"), quick=True)[0])

    def batches(self, user_id: str) -> Iterator[tuple[float, bytes]]:
        return map(keys.unpack_batch, self._redis.read(("LRANGE", f"batches:{user_id}", 0, -1))[0])

    def delete_reader(self, user_id: str, *, scrub: bool = True) -> bool:
        """In steps, since all the events of a crawler would block Redis for seconds."""
        found, state, batches = False, f"reader:{user_id}", f"batches:{user_id}"
        while True:
            oldest = "LRANGE", batches, 0, BATCHES_PER_STEP - 1
            some, has_state = self._redis.read(oldest, ("EXISTS", state))
            found = found or bool(some or has_state)
            steps = [*_removing(user_id, some), ("DEL", state), ("ZREM", "readers", user_id)]
            steps.append(("HDEL", "aside", state, batches))
            if scrub and found:
                steps.append(("SET", "soiled", 1))
            if not some:
                steps += ("IF", "EXISTS", batches, 0), ("ZREM", "oldest", user_id)
            if self._redis.write(steps, erases=True) and not some:
                return found

    def _prune_readers(self, before: float) -> int:
        gone = 0
        for ids, steps in self._redis.removals("readers", before):
            steps += (("DEL", f"reader:{id_}") for id_ in ids)
            gone += len(ids) * self._redis.write(steps, removes=True)
        return gone

    def _prune_batches(self, before: float) -> None:
        while ids := self._redis.below("oldest", before, READERS_PER_STEP):
            firsts = (("LRANGE", f"batches:{id_}", 0, BATCHES_PER_STEP) for id_ in ids)
            replies = self._redis.read(*firsts, *(("GET", f"reader:{id_}") for id_ in ids))
            steps: list[Step] = []
            for reader in zip(ids, replies[: len(ids)], replies[len(ids) :], strict=True):
                if len(steps) < 4 * CHUNK:
                    steps += _expiring(*reader, before)
            self._redis.write(steps, removes=True)

    def _waited_for_turn(self, ours: bytes, deadline: float) -> bool:
        """False if nobody else had it."""
        waited = False
        while (self._redis.read(("GET", "turn"))[0] or ours) != ours:
            if time.monotonic() > deadline:
                return False
            waited = True
            time.sleep(0.005)
        return waited


def touching(family: str, bucket: int, now: float) -> list[Step]:
    return [("SADD", "families", family), ("ZADD", f"buckets:{family}", "GT", now, bucket)]


def _committing(commit: Commit, now: float) -> Iterator[Step]:
    for id_, state in commit.states.items():
        yield _is_unchanged(id_, state)
        yield "SET", f"reader:{id_}", keys.pack_state(state.lasting, state.recent)
    for batch in commit.batches:
        yield "RPUSH", f"batches:{batch.user_id}", keys.pack_batch(now, batch.body)
        for place in map(keys.place_of, batch.event_ids):
            yield from (("IF", "SISMEMBER", *place, 0), ("SADD", *place))
    yield from _scoring("readers", "NX" if commit.idle else "CH", commit.states, now)
    yield from _scoring("oldest", "LT", {batch.user_id for batch in commit.batches}, now)
    yield from _scoring("awaited", "NX", commit.awaited, now)
    for family, start, _ in commit.increments:
        yield from touching(family, start, now)
    if commit.latest is not None:
        yield "ZADD", "latest", "GT", commit.latest, ""


def _expiring(user_id: str, first: list[bytes], packed: bytes, before: float) -> Iterator[Step]:
    """The old among a reader's first few batches. With the last goes the state's recent half."""
    old, left = [], []
    for place, batch in enumerate(first):
        if (at := keys.received_at(batch)) < before and place < BATCHES_PER_STEP:
            old.append(batch)
        else:
            left.append(at)
    yield from _removing(user_id, old)
    if left:
        # If a wrong clock dated these ahead, none went, and the reader must not stay due.
        yield "ZADD", "oldest", "XX", min(left) if old else max(min(left), before), user_id
        return
    state = keys.unpack_state(packed)
    yield from (_is_unchanged(user_id, state), ("ZREM", "oldest", user_id))
    if state.lasting:
        yield "SET", f"reader:{user_id}", keys.pack_state(state.lasting, b"")
    else:
        yield from (("DEL", f"reader:{user_id}"), ("ZREM", "readers", user_id))


def _is_unchanged(user_id: str, state: State) -> Step:
    return "IF", "GETRANGE", f"reader:{user_id}", 0, keys.STAMP_BYTES - 1, state.version or ""


def _scoring(key: str, option: str, members: Iterable[str], score: float) -> Iterator[Step]:
    for some in chunks(members):
        yield "ZADD", key, option, *chain.from_iterable((score, member) for member in some)


def _removing(user_id: str, batches: list[bytes]) -> Iterator[Step]:
    for batch in batches:
        yield "LREM", f"batches:{user_id}", 1, batch
        yield from (("SREM", *keys.place_of(id_)) for id_ in event_ids(keys.unpack_batch(batch)[1]))
