"""Heavy work in a process of its own, which returns its memory and may crash alone."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar

from gateformer import cli
from gateformer.errors import InputError, TooFewClicks, one_line_errors
from service.engine.upkeep import yield_to_readers

Result = TypeVar("Result")
EXIT_SECONDS = 30


def apart(
    name: str, work: Callable[[], Result], scratch: Path | None = None, *, gently: bool = True
) -> Result:
    """The process never outlives this one. Its `TMPDIR` is `scratch`, for the caller to remove."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    given = work, scratch, gently, sys.stderr is sys.stdout, theirs
    process = context.Process(target=_work, args=given, name=name, daemon=True)
    with theirs:
        process.start()
    try:
        with ours:
            outcome = ours.recv()
        process.join(EXIT_SECONDS)
    except EOFError:
        process.join()
        if (status := process.exitcode or 0) in (-signal.SIGTERM, 128 + signal.SIGINT):
            raise KeyboardInterrupt from None  # it was told to stop, which is no failure
        ending = f"was killed by signal {-status}" if status < 0 else "crashed; see its output"
        raise InputError(f"{name} {ending}") from None
    finally:
        process.kill()
        process.join()
    if isinstance(outcome, InputError):
        raise type(outcome)(f"{name} failed: {outcome}")
    return outcome


def fit(flags: Mapping[str, Any]) -> None:
    """Run that command here. A list repeats its flag, and what is empty is left out."""
    argv = ["fit"]
    for flag, given in flags.items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            argv += [f"--{flag.replace('_', '-')}={value}"]
    cli.main(argv)


def _work(
    work: Callable[[], object], scratch: Path | None, gently: bool, merged: bool, ours: Connection
) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if gently:
        yield_to_readers()
    if merged:  # as its parent does, whose standard error is a log of JSON
        os.dup2(1, 2)
    if scratch:
        os.environ["TMPDIR"] = str(scratch)
    try:
        with one_line_errors():
            outcome = work()
    except SystemExit as stop:
        if not isinstance(stop.code, str):
            raise
        kind = TooFewClicks if isinstance(stop.__context__, TooFewClicks) else InputError
        outcome = kind(stop.code.removeprefix("error: "))
    sys.stdout.flush()
    ours.send(outcome)


def _end_with_parent() -> None:
    """However that ended. An orphan would hold locks that the next start needs."""
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
