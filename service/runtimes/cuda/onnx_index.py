"""The catalogue as an ONNX Runtime value on the device."""

import numpy as np

from model_store.tokens import Floats
from service.runtimes.cuda.index import Places, ResidentIndex
from service.runtimes.cuda.sessions import RowRange, Session, upload

GAP = 64
"""Changed rows this close are sent as one range, which is cheaper than another call."""


class OnnxIndex(ResidentIndex):
    def __init__(self, width: int, graphs: dict[str, Session], device: str) -> None:
        super().__init__(width)
        self._graphs, self._device = graphs, device

    def _replace(self, vectors: Floats) -> None:
        self._vectors = upload(vectors, self._device)

    def _write(self, vectors: Floats, rows: Places) -> None:
        # A value can only be updated whole, but a graph's output can be bound to a part of one.
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > GAP) + 1):
            start, stop = int(run[0]), int(run[-1]) + 1
            target = RowRange(self._vectors, start, stop)
            self._graphs["write"].run_into({"vectors": vectors[start:stop]}, "copy", target)

    def _scores(self, query: Floats, rows: Places) -> Floats:
        inputs = {"vectors": self._vectors, "query": query, "rows": rows}
        return self._graphs["scores"].run(inputs, ["scores"])[0]

    def _best(self, query: Floats, bias: Floats, count: int) -> Places:
        inputs = {
            "vectors": RowRange(self._vectors, 0, len(bias)),
            "query": query,
            "bias": bias,
            "count": np.array([count], np.int64),
        }
        return self._graphs["search"].run(inputs, ["rows"])[0]
