"""The Redis store's keys, and the form of what they hold.

Each starts with the site's prefix and `TAG`, which puts them all in one slot of a proxy or cluster.

| Key | Type | Holds |
|---|---|---|
| `meta` | hash | `format`, `encoder`, the log's `number` and `token`; maybe `unfinished` |
| `marks` | hash | values by name |
| `documents:KIND`, `kinds` | hash, set | bodies by name; each KIND |
| `changes` | stream | the change log; an entry's id is its number |
| `articles`, `texts` | hash | an article's JSON, and the hash of its text, by id |
| `stored`, `deleted`, `awaited` | zset | articles' ids, by when they became so |
| `encodings:ENCODER`, `encoders` | hash, set | encodings by the hash of a text; each ENCODER |
| `uses`, `unused` | hash, set | how many articles have a text; texts that may have none |
| `reader:ID`, `readers` | string, zset | a packed state; each ID, by its last event |
| `batches:ID`, `oldest` | list, zset | a reader's packed batches; each ID, by its oldest |
| `ids:SHARD` | set | hashes of events' ids |
| `counters:FAMILY:BUCKET` | hash | amounts, by JSON of their key and name |
| `buckets:FAMILY`, `families` | zset, set | each BUCKET, by its last increment; each FAMILY |
| `latest` | zset | one member, by the time of the latest event |
| `filling`, `upgrading`, `turn`, `backup` | string | leases |
| `before:LEASE`, `since:LEASE` | hash | in a backup: a reader's state at its start; batches since |
"""

import os
import struct

import orjson
import xxhash
import zstandard

from service.stores.base import State

TAG = "{g}:"
STAMP_BYTES = 8
"""A packed state starts with so many random bytes, which are its version."""
ID_SHARDS = 2**16
"""Redis packs a set of up to `set-max-intset-entries` numbers at a seventh of the usual cost."""
_SIZE, _TIME = struct.Struct(">I"), struct.Struct(">d")


class Packer:
    """For one thread."""

    def __init__(self) -> None:
        self._compress = zstandard.ZstdCompressor(1).compress

    def state(self, lasting: bytes, recent: bytes) -> bytes:
        return os.urandom(STAMP_BYTES) + _SIZE.pack(len(lasting)) + self._compress(lasting + recent)

    def batch(self, received_at: float, body: bytes) -> bytes:
        return _TIME.pack(received_at) + self._compress(body)


class Unpacker:
    """For one thread."""

    def __init__(self) -> None:
        self._decompress = zstandard.ZstdDecompressor().decompress

    def state(self, packed: bytes | None) -> State:
        """Its version is all that was stored, which a backup may need."""
        if not packed:
            return State()
        (size,) = _SIZE.unpack_from(packed, STAMP_BYTES)
        both = self._decompress(packed[STAMP_BYTES + _SIZE.size :])
        return State(packed, both[:size], both[size:])

    def batch(self, packed: bytes) -> tuple[float, bytes]:
        return received_at(packed), self._decompress(packed[_TIME.size :])


def received_at(packed_batch: bytes) -> float:
    return float(_TIME.unpack_from(packed_batch)[0])


def place_of(event_id: str) -> tuple[str, str]:
    """Its shard, and 63 more bits of its hash."""
    shard, member = divmod(xxhash.xxh3_128_intdigest(event_id.encode()), 2**63)
    return f"ids:{shard % ID_SHARDS}", str(member)


def counter(key: str, name: str) -> str:
    return orjson.dumps((key, name)).decode()
