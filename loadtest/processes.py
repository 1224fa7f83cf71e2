"""Servers under test, on loopback: each can be pinned to a core, frozen or killed."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx
import psutil
import redis

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder

Found = TypeVar("Found")
START_SECONDS = 600
DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    output: Path

    def signal(self, number: int) -> None:
        """To all of its processes."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.wait(60)

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    @contextmanager
    def thawed(self) -> Iterator[None]:
        self.thaw()
        try:
            yield
        finally:
            self.freeze()

    def mebibytes(self, *, shared_once: bool = False) -> float:
        """Resident, in all of its processes."""
        every = [first := psutil.Process(self.process.pid), *first.children(True)]
        sizes = (p.memory_full_info().pss if shared_once else p.memory_info().rss for p in every)
        return round(sum(sizes) / 2**20, 1)

    def log(self) -> str:
        return self.output.read_text("utf-8", "replace")


def free_port() -> int:
    """Below the range that outgoing connections draw on, so that none takes it meanwhile."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := 20_000 + secrets.randbelow(12_000)))
            return port


def eventually(
    condition: Callable[[], Found | None], *errors: type[Exception], seconds: float = START_SECONDS
) -> Found:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*errors):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError(f"a condition did not hold within {seconds} seconds")


@contextmanager
def pinned(core: int | None) -> Iterator[None]:
    """Keep this thread, and the processes that it starts, on the first or the last (-1) core."""
    if core is None:
        yield
        return
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("the benchmark pins processes to cores, which needs Linux")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(allowed)[core]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def started(
    module: str,
    *flags: object,
    probe: str = "/readyz",
    core: int | None = 0,
    variables: Mapping[str, str] = {},
) -> Iterator[Server]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", module, "--port", port, *flags]
    with (
        httpx.Client(trust_env=False) as client,
        running(
            command, url, lambda: client.get(url + probe).is_success, core, variables
        ) as server,
    ):
        yield server


@contextmanager
def started_redis(folder: Path, port: int, *flags: object) -> Iterator[Server]:
    if not shutil.which("redis-server"):
        raise InputError("redis-server is not installed")
    command = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder]
    url = f"redis://127.0.0.1:{port}"
    with (
        redis.Redis.from_url(url) as client,
        running([*command, *flags], url, client.ping) as server,
    ):
        yield server


@contextmanager
def running(
    command: Sequence[object],
    url: str,
    answers: Callable[[], object],
    core: int | None = None,
    variables: Mapping[str, str] = {},
) -> Iterator[Server]:
    # The user's own settings could point the server under test at a live store.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GATEFORMER_")}
    with scratch_folder() as folder, (folder / "log").open("ab") as log:
        with pinned(core):
            began = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)),
                env={**inherited, "OMP_NUM_THREADS": "1", **variables},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        server = Server(url, process, folder / "log")
        try:
            not_yet = httpx.TransportError, redis.ConnectionError
            with suppress(TimeoutError):
                eventually(lambda: process.poll() is not None or answers(), *not_yet)
            if process.poll() is not None or time.perf_counter() - began > START_SECONDS:
                raise InputError(f"{url} did not start:\n{server.log()[-2000:]}")
            yield server
        finally:
            if process.returncode is None:
                server.thaw()
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            server.kill()
