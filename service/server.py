"""Serve recommendations over HTTP. Each flag is also a GATEFORMER_* variable."""

import argparse
import gc
import ipaddress
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from gateformer.errors import InputError, one_line_errors
from gateformer.scratch import scratch_folder
from model_store.bundle import Bundle
from service.flags import add_flags, from_flags
from service.settings import Settings
from service.stores import open_store
from service.stores.base import StoreError
from service.telemetry.logs import flush_log, log_as_json

DRAIN_SECONDS, ACCEPTS_PER_TURN = 25, 8
log = logging.getLogger("gateformer")


def main(argv: Sequence[str] | None = None, prog: str = "python -m service") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add_flags(parser, Settings)
    args = parser.parse_args(argv)
    with one_line_errors():
        serve(from_flags(args, Settings))


def serve(settings: Settings, beside: AbstractContextManager[object] | None = None) -> None:
    """What runs `beside` it begins once the port and the store are ours."""
    # Late, so that an install with no extra has --help and is told which one it lacks.
    import uvicorn.supervisors

    from service.api.http.protocol import LimitedConnection, allow_more_files

    # Find what is wrong once, here, and not once in every worker.
    Bundle.open(settings.model)
    allow_more_files()
    listener = bind(settings)
    log_as_json()
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback and not settings.keys:
        if not settings.no_auth:
            listener.close()
            raise InputError(
                f"--host {settings.host} is beyond loopback: set GATEFORMER_WRITE_KEY, or give"
                " --no-auth"
            )
        log.warning("anyone who reaches %s can read and write", settings.host)

    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # uvicorn drains and then raises the signal again, which would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack:
        # Only now, since an older release that still has the port still needs its store.
        stack.enter_context(listener)
        open_store(settings.state, settings.redis, settings.namespace).close()
        shared = stack.enter_context(scratch_folder())
        (shared / "started").touch()
        stack.enter_context(beside or nullcontext())
        config = uvicorn.Config(
            Worker(settings, shared, os.getpid()),
            factory=True,
            workers=settings.worker_count,
            access_log=False,
            log_config=None,
            log_level="warning",
            http=LimitedConnection,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_lame_duck=settings.linger_seconds,
            timeout_keep_alive=75,
            timeout_worker_healthcheck=10,
            proxy_headers=False,  # the application reads them, by --trusted-proxies
            ws="none",
        )
        # uvloop takes one connection a turn from each socket, and in a flood turns are long.
        copies = [listener.dup() for _ in range(ACCEPTS_PER_TURN - 1)]
        listeners = [listener, *map(stack.enter_context, copies)]
        if config.workers == 1:
            uvicorn.Server(config).run(listeners)
        else:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)
            uvicorn.supervisors.Multiprocess(config, sockets=listeners).run()
        if (shared / "failed").exists():
            sys.exit(1)


def bind(settings: Settings) -> socket.socket:
    """Bound but not listening: a caller is refused until a worker is ready."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        where = f"--host {settings.host} --port {settings.port}"
        raise InputError(f"cannot listen on {where}: {error.strerror}") from None
    return listener


@dataclass(frozen=True)
class Worker:
    """Builds the application inside a worker's process."""

    settings: Settings
    shared: Path
    supervisor: int

    def __call__(self) -> Any:
        log_as_json()
        gc.disable()  # starting makes many objects and next to no garbage
        try:
            with one_line_errors():
                from service.api.app import create_app
                from service.engine.engine import Engine
                from service.engine.watchdog import Watchdog
                from service.telemetry.metrics import forget_dead_workers

                forget_dead_workers(self.shared)
                engine = Engine(self.settings, self.shared, workers=self.settings.worker_count)
                if self.settings.jobs:
                    engine.add_first_rails()
                engine.run_upkeep(self.settings.retention)
                engine.upkeep.repeat(1, Watchdog(engine.queue))
        except (SystemExit, Exception) as stop:
            self._give_up(stop)
        if os.getpid() != self.supervisor:
            engine.upkeep.repeat(0.2, self._stop_if_orphaned)
        app = create_app(engine, self.settings, self.shared)
        gc.freeze()  # a full collection would otherwise walk every imported module, mid-request
        gc.set_threshold(50_000)  # a call of events makes as many objects, and no cycles
        gc.enable()
        with (self.shared / "started").open("ab") as started:
            started.write(b".")
        address = f"http://{self.settings.host}:{self.settings.port}"
        log.info("serving %s at %s/docs", engine.version, address)
        return app

    def _give_up(self, stop: BaseException) -> NoReturn:
        """A service that cannot start stops. One that runs keeps trying to replace a worker."""
        from uvicorn.config import STARTUP_FAILURE

        if isinstance(stop, SystemExit) and not stop.code:  # SIGTERM
            raise stop
        reason = stop.code if isinstance(stop, SystemExit) else f"error: {stop!r}"
        log.error("%s", reason, exc_info=None if isinstance(stop, SystemExit) else stop)
        flush_log()
        started = (self.shared / "started").stat().st_size  # a byte for each worker that has
        store_failed = isinstance(stop.__context__, StoreError)
        if started >= (1 if store_failed else self.settings.worker_count):
            time.sleep(2)
            sys.exit(1)
        (self.shared / "failed").touch()
        sys.exit(STARTUP_FAILURE)  # uvicorn stops, and starts no other worker

    def _stop_if_orphaned(self) -> None:
        """Or the port would stay taken after the supervisor was killed."""
        if os.getppid() != self.supervisor:
            os.kill(os.getpid(), signal.SIGTERM)
