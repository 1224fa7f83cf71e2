"""The Redis store's keys, and the form of what they hold.

Each starts with the site's prefix and `TAG`, which puts them all in one slot of a proxy or cluster.

| Key | Type | Holds |
|---|---|---|
| `meta` | hash | `format`, `encoder`, the log's `number` and `token`; maybe `unfinished` |
| `marks` | hash | values by name |
| `documents:KIND`, `kinds` | hash, set | bodies by name; each KIND |
| `changes` | stream | the change log, compressed; an entry's id is its number |
| `articles`, `texts` | hash | an article's JSON, and the hash of its text, by id |
| `stored`, `deleted`, `awaited` | zset | articles' ids, by when they became so |
| `encodings:ENCODER`, `encoders` | hash, set | encodings by the hash of a text; each ENCODER |
| `uses` | zset | the hash of each text, by how many articles have it |
| `reader:ID`, `readers` | string, zset | a packed state; each ID, by its last event |
| `batches:ID`, `oldest` | list, zset | a reader's packed batches; each ID, by its oldest |
| `ids:SHARD` | set | hashes of events' ids |
| `counters:FAMILY:BUCKET` | hash | amounts, by their key's size, key and name |
| `buckets:FAMILY`, `families` | zset, set | each BUCKET, by its last increment; each FAMILY |
| `latest` | zset | one member, by the time of the latest event |
| `filling`, `upgrading`, `turn`, `backup` | string | leases |
| `aside` | hash | in a backup, by a reader's key: their state at its start, or the batches since |
| `soiled`, `rewritten` | string | a reader was erased; the append-only file was lately rewritten |
"""

import os
import struct
import threading

import xxhash
import zstandard

from service.stores.base import State

TAG = "{g}:"
STAMP_BYTES = 8
"""A packed state starts with so many random bytes, which are its version."""
ID_SHARDS = 2**16
"""Redis packs a set of up to `set-max-intset-entries` numbers at a seventh of the usual cost."""
_SIZE, _TIME = struct.Struct(">I"), struct.Struct(">d")


class _Codec(threading.local):
    """Making one costs more than a call's work does, and threads cannot share one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


CODEC = _Codec()


def pack_state(lasting: bytes, recent: bytes) -> bytes:
    return os.urandom(STAMP_BYTES) + _SIZE.pack(len(lasting)) + CODEC.compress(lasting + recent)


def unpack_state(packed: bytes | None) -> State:
    if not packed:
        return State()
    (size,) = _SIZE.unpack_from(packed, STAMP_BYTES)
    both = CODEC.decompress(packed[STAMP_BYTES + _SIZE.size :])
    return State(packed[:STAMP_BYTES], both[:size], both[size:])


def pack_batch(received_at: float, body: bytes) -> bytes:
    return _TIME.pack(received_at) + CODEC.compress(body)


def unpack_batch(packed: bytes) -> tuple[float, bytes]:
    return received_at(packed), CODEC.decompress(packed[_TIME.size :])


def received_at(packed_batch: bytes) -> float:
    return float(_TIME.unpack_from(packed_batch)[0])


def place_of(event_id: str) -> tuple[str, str]:
    """Its shard, and 63 more bits of its hash."""
    shard, member = divmod(xxhash.xxh3_128_intdigest(event_id.encode()), 2**63)
    return f"ids:{shard % ID_SHARDS}", str(member)


def field_of(key: str, name: str) -> str:
    """Of a counter, as `script.lua` writes it."""
    return f"{len(key.encode())} {key}{name}"


def counter_of(field: bytes, amount: bytes) -> tuple[str, str, int]:
    size, both = field.split(b" ", 1)
    return both[: int(size)].decode(), both[int(size) :].decode(), int(amount)
