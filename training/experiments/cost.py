"""What one reader's inference takes, in eager PyTorch for every row alike."""

import itertools
import statistics
from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

from training.runner.carbon import busy_clock

REPEATS = 3


@torch.no_grad()
def cost(work: Callable[[], object], device: torch.device) -> dict[str, float]:
    """Milliseconds, the peak of memory besides the weights in MB, and billions of FLOPs."""
    return {"gflops": flops(work) / 1e9, "mb": _peak(work, device) / 1e6, "ms": _ms(work, device)}


def flops(work: Callable[[], object]) -> int:
    """Fused kernels for attention and recurrence would hide their products from the counter."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        work()
    return counter.get_total_flops()


def _peak(work: Callable[[], object], device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        work()
    events = sorted(profiler.events(), key=lambda event: event.time_range.start)
    return max(itertools.accumulate(event.self_cpu_memory_usage for event in events))


def _ms(work: Callable[[], object], device: torch.device) -> float:
    times = []
    for _ in range(REPEATS):
        began = busy_clock(device.type)
        work()
        torch.get_device_module(device).synchronize()
        times.append(1000 * (busy_clock(device.type) - began))
    return statistics.median(times)
