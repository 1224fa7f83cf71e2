"""The catalogue as a tensor on the device."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from model_store.tokens import Floats
from service.runtimes.cuda.index import Places, ResidentIndex


class TorchIndex(ResidentIndex):
    def __init__(self, width: int, device: torch.device) -> None:
        super().__init__(width)
        self._vectors = torch.empty(0, width, device=device)

    def _replace(self, vectors: Floats) -> None:
        self._vectors = torch.from_numpy(vectors).to(self._vectors.device, copy=True)

    @torch.inference_mode()
    def _write(self, vectors: Floats, rows: Places) -> None:
        self._vectors.index_copy_(0, self._upload(rows), self._upload(vectors[rows]))

    def _scores(self, query: Floats, rows: Places) -> Floats:
        chosen = self._vectors.index_select(0, self._upload(rows))
        return (chosen @ self._upload(query)).cpu().numpy()

    def _best(self, query: Floats, bias: Floats, count: int) -> Places:
        offsets = self._upload(bias)
        values = torch.addmv(offsets, self._vectors[: len(bias)], self._upload(query))
        values.masked_fill_(offsets.isneginf(), -torch.inf)
        return values.topk(count, sorted=False).indices.cpu().numpy()

    def _upload(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._vectors.device)
