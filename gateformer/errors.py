"""Errors that are the user's to fix, and the way a command reports them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

EXTRA_OF_MODULE = {
    "onnxruntime": "cpu",
    "torch": "train",
    "transformers": "train",
    "onnx": "train",
    "accelerate": "train",
    "safetensors": "train",
    "litserve": "loadtest",
    "aiohttp": "loadtest",
    "matplotlib": "train",
    "psutil": "loadtest",
}


class InputError(Exception):
    """A file, flag or setting is wrong. The message says which, where, and what to do."""


def describe(error: ValidationError) -> str:
    """Pydantic's findings on one line, each after the name of its field."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, finding["loc"])), finding["msg"]]))
        for finding in error.errors()
    )


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command with one line and no traceback when the fault is not the program's."""
    from pydantic import ValidationError  # late, so that `InputError` needs no pydantic

    try:
        yield
    except ValidationError as error:
        sys.exit(f"error: {describe(error)}")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in EXTRA_OF_MODULE:
            raise
        extra = EXTRA_OF_MODULE[error.name]
        sys.exit(f"error: {error.name} is missing; in the checkout, run: pip install '.[{extra}]'")
    except KeyboardInterrupt:
        sys.exit(130)
