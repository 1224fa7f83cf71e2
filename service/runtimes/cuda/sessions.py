"""ONNX Runtime sessions that run wholly on one device, with I/O binding."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from gateformer.errors import InputError
from service.runtimes.cuda.requirements import PROVIDER, starting

ADVICE = "check that nvidia-smi shows a GPU and driver 580 or later; a container needs --gpus"

CUDA_OPTIONS = {
    "use_tf32": "0",  # the gate, the MFT and the scores need all of float32's digits
    # Older releases otherwise sum a variance in float16, which can overflow. Newer ones ignore it.
    "enable_skip_layer_norm_strict_mode": "1",
}


class RowRange(NamedTuple):
    """Consecutive rows of a float32 matrix on the device, bound without a copy."""

    matrix: OrtValue
    start: int
    stop: int

    def binding(self, device: str) -> tuple[Any, ...]:
        width = self.matrix.shape()[1]
        address = self.matrix.data_ptr() + self.start * width * np.float32().itemsize
        return device, 0, np.float32, [self.stop - self.start, width], address


class Session:
    """Any thread may run it: each call has a binding of its own."""

    def __init__(self, path: Path, device: str) -> None:
        if not path.is_file():
            raise InputError(f"--device cuda: {path} is missing; write the bundle again")
        self._device = device
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        provider, settings = "CPUExecutionProvider", {}
        if device == "cuda":
            provider, settings = PROVIDER, CUDA_OPTIONS
            # Otherwise an operator that has no CUDA kernel would quietly run on the CPU.
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        with starting(f"{provider} for {path.name}", ADVICE):
            self._session = onnxruntime.InferenceSession(
                path, options, [provider], [settings], enable_fallback=False
            )
        self._session.disable_fallback()
        if provider not in self._session.get_providers():
            raise InputError(f"--device cuda: onnxruntime could not load {provider}; {ADVICE}")

    def run(
        self, inputs: Mapping[str, Any], to_host: Sequence[str], on_device: Sequence[str] = ()
    ) -> list[Any]:
        """Inputs are arrays or values on the device. Returns `to_host`, then `on_device`."""
        binding = self._bind(inputs)
        for name in to_host:
            binding.bind_output(name, "cpu")
        for name in on_device:
            binding.bind_output(name, self._device)
        self._session.run_with_iobinding(binding)
        values = binding.get_outputs()
        return [value.numpy().copy() for value in values[: len(to_host)]] + values[len(to_host) :]

    def run_into(self, inputs: Mapping[str, Any], output: str, target: RowRange) -> None:
        binding = self._bind(inputs)
        binding.bind_output(output, *target.binding(self._device))
        self._session.run_with_iobinding(binding)

    def _bind(self, inputs: Mapping[str, Any]) -> onnxruntime.IOBinding:
        binding = self._session.io_binding()
        for name, value in inputs.items():
            if isinstance(value, RowRange):
                binding.bind_input(name, *value.binding(self._device))
            elif isinstance(value, OrtValue):
                binding.bind_ortvalue_input(name, value)
            else:
                binding.bind_cpu_input(name, np.ascontiguousarray(value))
        return binding


def upload(array: np.ndarray, device: str) -> OrtValue:
    """A copy of the array in the device's memory."""
    value = OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype.type, device, 0)
    value.update_inplace(np.ascontiguousarray(array))
    return value
