"""Errors that are the user's to fix, and the way a command reports them."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# Control characters, and those that turn the direction of the rest of the line.
UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class InputError(Exception):
    """A file, flag or setting is wrong. The message says which, where, and what to do."""


class TooFewClicks(InputError):
    """A model cannot be learned from them."""


def harmless(text: str) -> str:
    """Of the same length, so that a keyword's offsets still hold."""
    return UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def warn(message: str) -> None:
    print(f"warning: {harmless(message)}", file=sys.stderr)


def describe(error: "ValidationError") -> str:
    """Pydantic's findings on one line, each after the name of its field."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, finding["loc"])), finding["msg"]]))
        for finding in error.errors()
    )


@contextmanager
def naming_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        from gateformer.extras import EXTRA_OF, advice

        if (module := str(error.name).partition(".")[0]) not in EXTRA_OF:
            raise
        raise InputError(advice(module)) from error


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End a command with one line and no traceback when the fault is not the program's."""
    from pydantic import ValidationError  # late, so that `InputError` needs no pydantic

    try:
        with naming_the_extra():
            yield
    except ValidationError as error:
        sys.exit(f"error: {describe(error)}")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
