"""A cursor names the articles already served, by a hash of their ids.

The next page is the best of what has not been served. That neither repeats nor skips however
scores and the catalogue change, and any instance can answer it with no stored state. After a `~`, a
passer-by's cursor names their page view, which `service.rails.serving` reads.
"""

import base64

import numpy as np
import xxhash
from numpy.typing import NDArray

from gateformer.wire.schemas import MAX_DEPTH

MAX_LENGTH = 11 * MAX_DEPTH
_SIZE = 8

Keys = NDArray[np.uint64]


def key_of(article_id: str) -> int:
    return xxhash.xxh3_64_intdigest(article_id.encode())


def write_cursor(served: Keys) -> str | None:
    if len(served) >= MAX_DEPTH:
        return None
    data = served.astype("<u8").tobytes()
    return base64.urlsafe_b64encode(xxhash.xxh3_64_digest(data) + data).decode().rstrip("=")


def read_cursor(cursor: str | None) -> Keys:
    if cursor is None:
        return np.empty(0, np.uint64)
    data = base64.urlsafe_b64decode(cursor.partition("~")[0] + "==")
    if xxhash.xxh3_64_digest(data[_SIZE:]) != data[:_SIZE]:
        raise ValueError("the checksum is wrong")
    return np.frombuffer(data[_SIZE:], "<u8")
