"""`--runtime torch`: the fused gate and a half-precision transformer, one CUDA graph per shape."""

import copy
import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gateformer.errors import InputError
from model_store.networks.gateformer import GateFormer, Histories
from model_store.networks.networks import Networks
from model_store.networks.pooling import Pooled
from model_store.tokens import Floats, GateInput, Ints
from service.runtimes.base import Outputs, Terms
from service.runtimes.cuda.batches import BATCH_SIZES, Batch, Shape, buffer_size, views
from service.runtimes.cuda.fused_gate import FusedGate
from service.runtimes.cuda.graphs import Recorder
from service.runtimes.cuda.requirements import starting
from service.runtimes.cuda.runtime import CudaRuntime
from service.runtimes.cuda.torch_index import TorchIndex
from service.runtimes.index import Index


class Slot(NamedTuple):
    """All that belongs to one shape. `batch` is a view of `host_input`."""

    batch: Batch
    host_input: Tensor
    device_input: Tensor
    forward: Callable[[], tuple[Tensor, Pooled]]
    host_output: Tensor


class TorchBackend(CudaRuntime):
    def __init__(
        self, model: Networks, device: str = "cuda", sizes: Sequence[int] = BATCH_SIZES
    ) -> None:
        """The model moves to the device. With `cpu`, Triton must be in its interpreter mode."""
        super().__init__(model.config, sizes)
        head = model.config.width // model.config.backbone.heads
        if head % 8:
            raise InputError(
                f"--device cuda: fused attention needs heads whose width is a multiple of 8, and"
                f" this model's is {head}; use --runtime onnx"
            )
        self._device = torch.device(device)
        self._streams = torch.get_device_module(self._device)
        advice = "it needs free GPU memory, and a C compiler and Python's headers for Triton"
        with starting("the torch runtime", advice):
            self._reader = _in_half_precision(model.gateformer).to(device)
            self._mft = model.mft.to(device)
            self._mft_stream = self._streams.Stream()
            self._gate = FusedGate(self._reader.gate, self._reader.words.weight)
            gc.collect()  # freeing an earlier backend's graphs would spoil a recording
            recorder = Recorder() if self._device.type == "cuda" else None
            self._slots = {shape: self._slot(shape, recorder) for shape in self.buckets.shapes()}

    @torch.inference_mode()
    def run(self, shape: Shape, histories: Sequence[GateInput], split: bool) -> Outputs:
        slot = self._slots[shape]
        slot.batch.fill(histories)
        slot.device_input.copy_(slot.host_input, non_blocking=True)
        packed, pooled = slot.forward()
        # This copy waits for the stream, after which the host's input may be written again.
        rows = slot.host_output.copy_(packed).numpy()[: len(histories)].copy()

        width, grid = self.config.width, (len(histories), 2, shape.articles, self.config.keywords)
        selection, terms = rows[:, width:].reshape(grid), None
        places, beta = selection[:, 0].astype(np.int32), selection[:, 1]
        if split:
            weights, features, gain = (part[: len(rows)].cpu().numpy() for part in pooled[1:])
            terms = Terms(weights, features, gain, beta.reshape(len(rows), -1) > 0)
        return Outputs(rows[:, :width], places, beta, terms)

    @torch.inference_mode()
    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        # On a stream of its own, so that readers do not queue behind an upload of articles.
        with self._streams.stream(self._mft_stream):
            ids, field_of = torch.from_numpy(np.stack([tokens, fields])).to(self._device)
            return self._mft(ids, field_of, ids >= 0).cpu().numpy()

    def new_index(self) -> Index:
        return TorchIndex(self.config.width, self._device)

    @torch.inference_mode()
    def _slot(self, shape: Shape, recorder: Recorder | None) -> Slot:
        config, pinned = self.config, self._device.type == "cuda"
        host_input = torch.empty(buffer_size(shape, config), dtype=torch.int32, pin_memory=pinned)
        batch = Batch.over(host_input.numpy(), shape, config).fill([])
        device_input = host_input.to(self._device, copy=True)
        histories = Histories(*views(device_input, shape, config))
        forward = partial(_forward, self._gate, self._reader, histories)
        columns = config.width + 2 * shape.articles * config.keywords
        host_output = torch.empty(shape.readers, columns, pin_memory=pinned)
        replay = recorder.record(forward) if recorder else forward
        return Slot(batch, host_input, device_input, replay, host_output)


def _forward(gate: FusedGate, reader: GateFormer, histories: Histories) -> tuple[Tensor, Pooled]:
    """Each reader's vector, places and β side by side [B, d + 2·N·K], and all of `Pooled`."""
    places, kept, beta = gate(histories.tokens, histories.roles, histories.lengths)
    pooled = reader.read(histories, places, kept, beta)
    return torch.cat([pooled.vector, places.flatten(1).float(), beta.flatten(1)], dim=1), pooled


class HalfLayers(nn.Module):
    """Transformer layers in float16, between embeddings and pooling that stay in float32."""

    def __init__(self, layers: nn.ModuleList) -> None:
        super().__init__()
        self.layers = layers.half()

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """states [B, T, d], mask [B, T] → [B, T, d]."""
        states = states.half()
        for layer in self.layers:
            states = layer(states, mask)
        return states.float()


def _in_half_precision(network: GateFormer) -> GateFormer:
    """A copy, since the MFT may share these layers and stays in float32. The words are shared."""
    reader = copy.deepcopy(network, {id(network.words): network.words})
    reader.transformer.layers = nn.ModuleList([HalfLayers(reader.transformer.layers)])
    return reader
