"""Servers under test: on loopback, pinned to one core, and frozen while another is measured."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from model_store.errors import InputError

START_TIMEOUT = 180


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float

    def freeze(self) -> None:
        os.killpg(self.pid, signal.SIGSTOP)

    @contextmanager
    def thawed(self) -> Iterator[None]:
        os.killpg(self.pid, signal.SIGCONT)
        try:
            yield
        finally:
            self.freeze()


@contextmanager
def pinned(core: int) -> Iterator[None]:
    """Keep this thread, and the processes that it starts, on the first or the last (-1) core."""
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("the benchmark pins processes to cores, which needs Linux")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(allowed)[core]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def started(module: str, *flags: object, probe: str = "/readyz") -> Iterator[Server]:
    with socket.socket() as finder:
        finder.bind(("127.0.0.1", 0))
        port = finder.getsockname()[1]
    # The user's own settings could point the server under test at a live store.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GATEFORMER_")}
    command = [sys.executable, "-m", module, "--port", str(port), *map(str, flags)]
    with tempfile.TemporaryFile("w+") as log, httpx.Client(trust_env=False) as client:
        with pinned(0):
            began = time.perf_counter()
            process = subprocess.Popen(
                command,
                env=environment | {"OMP_NUM_THREADS": "1"},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            url = f"http://127.0.0.1:{port}"
            while not _answers(client, url + probe):
                if process.poll() is not None or time.perf_counter() - began > START_TIMEOUT:
                    log.seek(0)
                    raise InputError(f"{module} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.05)
            yield Server(url, process.pid, time.perf_counter() - began)
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGCONT)
                process.terminate()
                process.wait(3)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False
