"""Serve recommendations over HTTP. Each flag is also a GATEFORMER_* variable."""

import argparse
import gc
import ipaddress
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from model_store.bundle import Bundle
from model_store.errors import InputError, one_line_errors
from service.flags import add_flags, from_flags
from service.settings import Settings
from service.stores import open_store


def main(argv: Sequence[str] | None = None, prog: str = "python -m service") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add_flags(parser, Settings)
    args = parser.parse_args(argv)
    with one_line_errors():
        serve(from_flags(args, Settings))


def serve(settings: Settings) -> None:
    # Find what is wrong once, here, and not once in every worker.
    version = Bundle.open(settings.model).path
    open_store(settings.state, settings.redis).close()
    listener = _bind(settings)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback and not settings.keys:
        if not settings.no_auth:
            listener.close()
            raise InputError(
                f"--host {settings.host} is beyond loopback: set GATEFORMER_WRITE_KEY, or give"
                " --no-auth"
            )
        print(f"warning: anyone who reaches {settings.host} can read and write", file=sys.stderr)

    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # uvicorn drains and then raises the signal again, which would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with listener, tempfile.TemporaryDirectory(prefix="gateformer-") as shared:
        config = uvicorn.Config(
            Worker(settings.model_copy(update={"model": version}), Path(shared)),
            factory=True,
            workers=settings.worker_count,
            access_log=False,
            log_level="warning",
            timeout_keep_alive=75,
            timeout_worker_healthcheck=10,
            ws="none",
        )
        if config.workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
            Multiprocess(config, sockets=[listener]).run()
        if (Path(shared) / "failed").exists():
            sys.exit(1)


def _bind(settings: Settings) -> socket.socket:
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

    def __call__(self) -> Any:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        (log := logging.getLogger("gateformer")).setLevel(logging.INFO)
        gc.disable()  # starting makes many objects and next to no garbage
        try:
            with one_line_errors():
                from service.api.app import create_app
                from service.engine import Engine

                engine = Engine(self.settings, self.shared)
        except (SystemExit, Exception) as stop:
            if isinstance(stop, SystemExit):
                print(stop.code, file=sys.stderr)
            else:
                log.exception("the worker could not start")
            (self.shared / "failed").touch()
            sys.exit(STARTUP_FAILURE)  # uvicorn stops, and starts no other worker
        engine.run_upkeep(self.settings.retention)
        app = create_app(engine, self.settings)
        gc.freeze()  # a full collection would otherwise walk every imported module, mid-request
        gc.enable()
        address = f"http://{self.settings.host}:{self.settings.port}"
        log.info("serving %s at %s/docs", engine.version, address)
        return app
