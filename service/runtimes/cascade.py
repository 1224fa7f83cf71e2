"""Retrieval by vector on a CPU: two estimates in a row, and then exact scores for the few left.

Vectors are turned onto the catalogue's principal axes, and kept as one byte an axis. Most of an
inner product then lies on a few axes. The first estimate reads, for every article, only those that
matter most to this reader. The second reads many more, for the articles that the first left.

Each estimate keeps whatever could still reach the page, given the spread of what it did not read.
So vectors that have no such axes make a search slower, and not wrong. Unlike a graph, this meets
every article, so filters and live terms apply before anything is cut, and a change is in place.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_store.compiled import compiled
from model_store.tokens import Floats
from service.runtimes.index import Index, Mask, Rows, best

EXACT_UP_TO = 2000
SAMPLE = 8000
"""Articles from which the axes are found."""
SCANNED, COLUMNS, AXES = 16, 64, 128
"""The first estimate reads so many of so many axes. The second reads the last number."""
FIRST_MARGIN, SECOND_MARGIN = 2.0, 2.5
"""In standard deviations of an estimate's error."""
BLOCK, PART, STRIDE = 8192, 1024, 8
"""A block's run of one axis is long enough for the processor to fetch ahead."""

Codes = NDArray[np.int8]


class Plan(NamedTuple):
    """One search."""

    weights: Floats
    """What a step along each axis adds."""
    scanned: Rows
    """The axes of the first estimate."""
    units: NDArray[np.int16]
    """Their weights, as multiples of the `unit`. These are so small that no sum overflows."""
    unit: float
    first_margin: float
    second_margin: float


class Cascade(Index):
    def __init__(self, width: int) -> None:
        self._vectors = np.empty((0, width), np.float32)
        self._size = 0
        self._writes_left = 0
        """Until the axes are found anew, which is when the catalogue has doubled or turned over."""
        self._codes = np.zeros((0, AXES), np.int8)
        self._columns = np.zeros((0, COLUMNS, BLOCK), np.int8)
        """The first codes again, by axis within each block of rows."""

    def update(self, vectors: Floats, rows: Rows) -> None:
        self._vectors, self._size = vectors, max(self._size, int(rows.max(initial=-1)) + 1)
        if self._size <= EXACT_UP_TO:
            return
        if len(vectors) > len(self._codes):
            blocks = math.ceil(len(vectors) / BLOCK)
            self._codes = _grown(self._codes, blocks * BLOCK)
            self._columns = _grown(self._columns, blocks)
        self._writes_left -= len(rows)
        if self._writes_left < 0:
            self._find_axes()
            rows, self._writes_left = np.arange(self._size), self._size
        for start in range(0, len(rows), SAMPLE):
            some = rows[start : start + SAMPLE].astype(np.intp)
            _write((vectors[some] - self._mean) @ self._to_steps, some, self._codes, self._columns)

    def scores(self, query: Floats, rows: Rows) -> Floats:
        return products(self._vectors, np.asarray(rows, np.intp), query)

    def search(self, query: Floats, bias: Floats, count: int, allowed: Mask | None = None) -> Rows:
        allowed = np.ones(len(bias), bool) if allowed is None else allowed
        if self._size <= EXACT_UP_TO:
            values = self._vectors[: len(bias)] @ query + bias
            return best(np.where(allowed, values, -np.inf), count)
        count = max(min(count, len(bias)), 1)
        rows = _shortlist(self._columns, self._codes, self._plan(query), bias, allowed, count)
        return rows[best(products(self._vectors, rows, query) + bias[rows], count)]

    def scan_flops(self, rows: int) -> int:
        """Of the first estimate, which is most of it."""
        return 2 * rows * (self._vectors.shape[1] if rows <= EXACT_UP_TO else SCANNED)

    def warm_up(self) -> None:
        vectors = np.ones((EXACT_UP_TO + 1, 2), np.float32)
        (other := Cascade(2)).update(vectors, np.arange(len(vectors)))
        other.search(vectors[0], vectors[:, 0].copy(), 1)

    def _plan(self, query: Floats) -> Plan:
        along = self._axes @ query
        weights, spreads = along * self._steps, along * along * self._variances
        # The axes with no code, each taken to vary as much as the last that has one; and rounding.
        unread = (
            max(query @ query - along @ along, 0) * self._variances[-1] + weights @ weights / 12
        )
        scanned = spreads[:COLUMNS].argsort()[-SCANNED:]
        spreads[scanned], chosen = 0, weights[scanned]
        unit = max(float(np.abs(chosen).sum()) / (256 - SCANNED), 1e-30)
        first, second = math.sqrt(spreads.sum() + unread), math.sqrt(unread)
        units = np.rint(chosen / unit).astype(np.int16)
        return Plan(weights, scanned, units, unit, FIRST_MARGIN * first, SECOND_MARGIN * second)

    def _find_axes(self) -> None:
        sample = self._vectors[: self._size : 1 + self._size // SAMPLE]
        self._mean = sample.mean(0)
        variances, axes = np.linalg.eigh(np.cov(sample.T))
        axes = axes[:, ::-1][:, :AXES]
        self._axes = np.zeros((AXES, len(axes)), np.float32)
        self._axes[: axes.shape[1]] = axes.T
        reach = np.abs((sample - self._mean) @ self._axes.T).max(0)
        self._steps = np.maximum(reach * 1.25 / 127, 1e-12)
        self._to_steps = self._axes.T / self._steps
        self._variances = np.pad(variances[::-1].clip(0), (0, AXES))[:AXES].astype(np.float32)


def _grown(array: Codes, length: int) -> Codes:
    grown = np.zeros((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


@compiled
def _write(steps: Floats, rows: Rows, codes: Codes, columns: Codes) -> None:
    for n, row in enumerate(rows):
        for axis in range(AXES):
            codes[row, axis] = min(max(np.rint(steps[n, axis]), -127), 127)
        for axis in range(COLUMNS):
            columns[row // BLOCK, axis, row % BLOCK] = codes[row, axis]


@compiled
def _shortlist(
    columns: Codes, codes: Codes, plan: Plan, bias: Floats, allowed: Mask, count: int
) -> Rows:
    """The `highest` second estimates so far say what a row must reach, so the scan speeds up.

    The best rows resemble the query on unread axes too. `gain` follows how much that adds.
    """
    highest, kept, estimates = [-np.inf] * count, [0][:0], [0.0][:0]
    sums, marks, rows = (
        np.empty(BLOCK, np.int16),
        np.empty(PART, np.bool_),
        np.empty(PART + 1, np.intp),
    )
    words, gain = marks.view(np.uint64), 0.0
    # Rows come in order of upload, so the newest go first, and then a sample of every age.
    for start in range(STRIDE):
        for block in range((len(bias) - 1) // BLOCK - start, -1, -STRIDE):
            _first_estimates(columns[block], plan, sums)
            for first in range((block + 1) * BLOCK - PART, block * BLOCK - 1, -PART):
                part, least = slice(first, first + PART), highest[0] - gain - plan.first_margin
                _mark(sums[first % BLOCK :], plan.unit, bias[part], allowed[part], least, marks)
                marked = rows[: _marked(marks, words, first, rows)]
                for n, product in enumerate(products(codes, marked, plan.weights)):
                    estimate = np.float64(product + bias[marked[n]])
                    if estimate > highest[0]:
                        heapq.heapreplace(highest, estimate)
                        gained = product - plan.unit * sums[marked[n] % BLOCK]
                        gain += (max(gained, 0) - gain) * 2 / (count + 1)
                    if estimate >= highest[0] - plan.second_margin:
                        kept.append(marked[n])
                        estimates.append(estimate)
    found, rows = 0, np.empty(len(kept), np.intp)
    for n in range(len(kept)):
        rows[found] = kept[n]
        found += estimates[n] >= highest[0] - plan.second_margin
    return rows[:found]


@compiled
def _first_estimates(columns: Codes, plan: Plan, sums: NDArray[np.int16]) -> None:
    """Of one block, in whole `unit`s. Four axes a pass save loads and stores."""
    sums[:] = 0
    for first in range(0, SCANNED, 4):
        wa, wb, wc, wd = plan.units[first : first + 4]
        a, b, c, d = plan.scanned[first : first + 4]
        ca, cb, cc, cd = columns[a], columns[b], columns[c], columns[d]
        for n in range(BLOCK):
            sums[n] += wa * ca[n] + wb * cb[n] + wc * cc[n] + wd * cd[n]


@compiled
def _mark(
    sums: NDArray[np.int16], unit: float, bias: Floats, allowed: Mask, least: float, passed: Mask
) -> None:
    step, floor = np.float32(unit), np.float32(least)
    for n in range(len(bias)):
        passed[n] = allowed[n] & (np.float32(sums[n]) * step + bias[n] > floor)
    passed[len(bias) :] = False


@compiled
def _marked(passed: Mask, words: Rows, first_row: int, rows: Rows) -> int:
    """Fill in the `rows` that passed, and count them. Few have, so it skips by `words` of eight."""
    found = 0
    for word in range(len(words)):
        if words[word]:
            for n in range(8 * word, 8 * word + 8):
                rows[found] = first_row + n
                found += passed[n]
    return found


@compiled
def products(table: Floats | Codes, rows: Rows, weights: Floats) -> Floats:
    found = np.empty(len(rows), np.float32)
    for n, row in enumerate(rows):
        total = np.float32(0)
        for d in range(len(weights)):
            total += weights[d] * table[row, d]
        found[n] = total
    return found
