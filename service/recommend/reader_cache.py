"""Readers' vectors and keywords, in memory that all the workers of an instance share, with no lock.

A reader is found by a hash of what the gate read, so nothing ever has to be invalidated. Each is
stored with a checksum, so one that another worker is writing just then is merely a miss.
"""

import mmap
import time
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from model_store.config import ModelConfig
from service.runtimes.base import EncodedReader, Keywords

WAYS = 8
"""The places that a key may have. The one that was used longest ago makes room."""


class ReaderCache:
    def __init__(self, size: int, config: ModelConfig, shared: Path | None = None) -> None:
        """Workers that are given one `shared` folder must come one at a time."""
        ways, most = min(size, WAYS), (config.history * config.keywords,)
        keywords = [("beta", "f4", most), ("articles", "i2", most), ("places", "i2", most)]
        self._record = np.dtype([("vector", "f4", (config.width,)), *keywords, ("count", "i4")])
        fields = [("tag", "u8"), ("checksum", "u8"), ("used", "f8")]
        fields += [("record", f"V{self._record.itemsize}")]
        bucket = np.dtype([(*field, (ways,)) for field in fields])
        if not (length := size and size // ways * bucket.itemsize):
            self._buckets = 0
            return
        if shared is None:
            memory = mmap.mmap(-1, length)
        else:
            with (shared / f"readers-{size}-{self._record.itemsize}").open("a+b") as file:
                file.write(bytes(length - file.tell()))  # now, so that a full disk is an error
                file.flush()
                memory = mmap.mmap(file.fileno(), length)
        table = np.frombuffer(memory, bucket)
        np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE].sum()  # or memory would seem to leak
        self._tags, self._checksums, self._used, self._records = (table[f[0]] for f in fields)
        self._buckets = len(table)

    def get(self, key: bytes) -> EncodedReader | None:
        if not self._buckets:
            return None
        tag, bucket = self._address(key)
        if tag not in (tags := self._tags[bucket].tolist()):
            return None
        record = self._records.item(place := (bucket, tags.index(tag)))
        if xxhash.xxh3_64_intdigest(key + record) != self._checksums.item(place):
            return None
        self._used[place] = time.time()
        fields: Any = np.frombuffer(bytearray(record), self._record).item()
        vector, beta, articles, places, count = fields
        keywords = Keywords(
            articles[:count].astype("i4"), places[:count].astype("i4"), beta[:count]
        )
        return EncodedReader(vector, keywords, None, {})

    def put(self, key: bytes, reader: EncodedReader) -> None:
        if not self._buckets or not (keywords := reader.keywords):
            return
        record = np.zeros((), self._record)
        record["vector"], record["count"] = reader.vector, (count := len(keywords.beta))
        for name in ("beta", "articles", "places"):
            record[name][:count] = getattr(keywords, name)
        tag, bucket = self._address(key)
        tags = self._tags[bucket].tolist()
        place = bucket, tags.index(tag) if tag in tags else self._used[bucket].argmin()
        self._tags[place], self._used[place] = tag, time.time()
        self._records[place] = packed = record.tobytes()
        self._checksums[place] = xxhash.xxh3_64_intdigest(key + packed)

    def _address(self, key: bytes) -> tuple[int, int]:
        return (tag := int.from_bytes(key[:8])), tag % self._buckets
