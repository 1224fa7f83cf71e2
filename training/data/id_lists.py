"""Cells of space-separated ids, gathered into one column of numbers."""

from array import array
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from training.data.dataset import Ragged


class IdLists:
    """Ids are matched by 64-bit hash, many at a time: a large dict misses the cache on each."""

    def __init__(self, number_of: Mapping[str, int]) -> None:
        hashes = np.fromiter(map(hash, number_of), np.int64)
        order = hashes.argsort()
        self._hashes = hashes[order]
        self._numbers = np.fromiter(number_of.values(), np.int32)[order]
        self._values, self._ends = array("i"), array("q", [0])

    def extend(self, cells: Sequence[str]) -> tuple[int, str] | None:
        """Add a list for each cell. At an unknown id, add none and return its cell and itself."""
        lists = [cell.split() for cell in cells]
        ids, ends = [*chain.from_iterable(lists)], np.cumsum([*map(len, lists)], dtype=np.int64)
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        order, places = hashes.argsort(), np.empty(len(ids), np.intp)
        places[order] = self._hashes[:-1].searchsorted(hashes[order])  # quicker in order
        if len(unknown := np.flatnonzero(self._hashes[places] != hashes)):
            return int(ends.searchsorted(unknown[0], "right")), ids[unknown[0]]
        self._ends.frombytes((ends + len(self._values)).tobytes())
        self._values.frombytes(self._numbers[places].tobytes())
        return None

    def ragged(self) -> Ragged:
        return Ragged.packed(np.asarray(self._values), np.asarray(self._ends))
