"""CUDA graphs: work recorded once, then replayed with a single launch."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

Result = TypeVar("Result")


class Recorder:
    """Its graphs share their memory, so a result is valid only until the next replay of any."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()

    def record(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """`work` reads tensors that stay in place, and its caller keeps them alive."""
        graph = torch.cuda.CUDAGraph()
        # Naming the one fused kernel that takes a mask and needs no plan per shape also makes it an
        # error to fall back to unfused attention.
        with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
            # Compiling kernels and setting up cuBLAS cannot be recorded, so one run comes first.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                work()
            # Other threads may go on using the GPU, as they do while a new bundle is loading.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                result = work()

        def replay() -> Result:
            graph.replay()
            return result

        return replay
