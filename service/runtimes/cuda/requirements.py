"""What each backend needs, and what to say when it cannot start. This imports neither."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from gateformer.errors import InputError

PROVIDER = "CUDAExecutionProvider"


def require_triton() -> None:
    torch = _require("torch", "in the checkout, run: pip install '.[train]'")
    if not torch.backends.cuda.is_built():
        raise InputError(
            f"--device cuda: torch {torch.__version__} was built without CUDA; install a CUDA"
            " build of torch, or use --device cpu"
        )
    if not torch.cuda.is_available():
        raise InputError(
            "--device cuda: torch finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use"
            " --device cpu"
        )
    triton = _require("triton", "run: pip install triton, or use --runtime onnx")
    if triton.knobs.runtime.interpret:
        raise InputError("--device cuda: TRITON_INTERPRET would run the gate on the CPU; unset it")


def require_provider() -> None:
    install = "pip install '.[gpu]'"
    onnxruntime = _require("onnxruntime", f"in the checkout, run: {install}")
    if PROVIDER not in onnxruntime.get_available_providers():
        raise InputError(
            "--device cuda: this onnxruntime has no CUDA provider; in the checkout, run:"
            f" pip uninstall -y onnxruntime onnxruntime-gpu && {install}"
        )


@contextmanager
def starting(what: str, advice: str) -> Iterator[None]:
    """Drivers, compilers and providers fail in many types and many lines. Make it one of each."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400] or type(error).__name__
        raise InputError(f"--device cuda: {what} failed to start ({reason}); {advice}") from error


def _require(module: str, advice: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"--device cuda: cannot import {module} ({reason}); {advice}") from None
