"""Servers under test, on loopback: each can be called, measured, frozen or killed."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import httpx
import orjson
import psutil
import redis

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder

Found = TypeVar("Found")
DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
UNLIMITED = "--pooled-from", 10**6, "--queue-limit", 10**6, "--store-wait-ms", 60_000
"""A service with these flags never falls back or refuses, as no baseline does."""


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    output: Path

    @cached_property
    def client(self) -> httpx.Client:
        return httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def call(self, method: str, path: str, /, **body: Any) -> Any:
        content = orjson.dumps(body) if body else None
        return self.client.request(method, path, content=content).raise_for_status().json()

    def report(self, events: Iterable[Mapping[str, Any]]) -> int:
        """In calls of 1,000. Returns how many were stored."""
        rest, stored = iter(events), 0
        while some := [*islice(rest, 1000)]:
            stored += self.call("POST", "/events", events=some)["stored"]
        return stored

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

    @property
    def processes(self) -> list[psutil.Process]:
        first = psutil.Process(self.process.pid)
        return [first, *first.children(True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def mebibytes(self) -> float:
        return round(sum(process.memory_info().rss for process in self.processes) / 2**20, 1)

    def log(self) -> str:
        return self.output.read_text("utf-8", "replace")


def free_port() -> int:
    """Below the range that outgoing connections draw on, so that none takes it meanwhile."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := 20_000 + secrets.randbelow(12_000)))
            return port


def eventually(
    condition: Callable[[], Found | None], *errors: type[Exception], seconds: float = 600
) -> Found:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*errors):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError(f"a condition did not hold within {seconds} seconds")


@contextmanager
def apart(*servers: Server) -> Iterator[None]:
    """They get the first core. Meanwhile this thread, and all that it starts, keep to the last."""
    if not hasattr(os, "sched_setaffinity"):
        raise InputError("this measurement pins processes to cores, which needs Linux")
    cores = os.sched_getaffinity(0)
    for thread in (t for server in servers for p in server.processes for t in p.threads()):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, {min(cores)})
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def service(
    model: Path, state: Path, *flags: object, workers: int = 1, **options: Any
) -> AbstractContextManager[Server]:
    """The real command, once every worker serves. `options` are those of `started`."""

    def ready(server: Server) -> bool:
        return server.log().count('"serving ') >= workers and _is_ready(server)

    # A service on Redis uses the folder too, and takes it only as a variable.
    options["variables"] = {**options.get("variables", {}), "GATEFORMER_STATE": str(state)}
    options.setdefault("ready", ready)
    return started("service", "--model", model, "--workers", workers, *flags, **options)


def _is_ready(server: Server) -> bool:
    return server.client.get("/readyz").is_success


@contextmanager
def started(
    module: str,
    *flags: object,
    ready: Callable[[Server], bool] = _is_ready,
    variables: Mapping[str, str] = {},
) -> Iterator[Server]:
    command = [sys.executable, "-m", module, "--port", port := free_port(), *flags]
    url = f"http://127.0.0.1:{port}"
    with _running(command, url, ready, variables) as server, closing(server.client):
        yield server


@contextmanager
def started_redis(
    folder: Path, port: int, *flags: object, mode: Sequence[object] = ("--save", "")
) -> Iterator[Server]:
    if not shutil.which("redis-server"):
        raise InputError("redis-server is not installed")
    command = ["redis-server", *mode, "--port", port, "--bind", "127.0.0.1", "--dir", folder]
    with (
        redis.Redis.from_url(url := f"redis://127.0.0.1:{port}") as client,
        _running([*command, *flags], url, lambda _: bool(client.ping()), {}) as server,
    ):
        yield server


@contextmanager
def _running(
    command: Sequence[object],
    url: str,
    ready: Callable[[Server], bool],
    variables: Mapping[str, str],
) -> Iterator[Server]:
    # The user's own settings could point the server under test at a live store.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GATEFORMER_")}
    environment = {**inherited, "OMP_NUM_THREADS": "1", **variables}
    with scratch_folder() as folder, (folder / "log").open("ab") as log:
        process = subprocess.Popen(
            [*map(str, command)], env=environment, stdout=log, stderr=log, start_new_session=True
        )
        server, is_ready = Server(url, process, folder / "log"), False
        try:
            not_yet = httpx.TransportError, redis.ConnectionError
            with suppress(TimeoutError):
                is_ready = eventually(lambda: process.poll() is not None or ready(server), *not_yet)
            if process.poll() is not None or not is_ready:
                raise InputError(f"{url} did not start:\n{server.log()[-2000:]}")
            yield server
        finally:
            if process.returncode is None:
                server.thaw()
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            server.kill()
