"""The log: one JSON object a line on standard error, written where it holds up no request."""

import logging
import os
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
MOST_WAITING = 10_000
WHOLE_WRITE = 4096
"""The bytes that a pipe takes in one piece, so that the workers' lines do not mix."""


def log_as_json() -> None:
    root = logging.getLogger()
    if not any(isinstance(handler, JsonLines) for handler in root.handlers):
        root.addHandler(JsonLines())
    logging.getLogger("gateformer").setLevel(logging.INFO)
    logging.captureWarnings(True)


def log_request(facts: dict[str, Any]) -> None:
    """Straight to the lines, since `logging` takes longer over a record than a shared page does."""
    for handler in (*logging.getLogger("gateformer").handlers, *logging.root.handlers):
        if isinstance(handler, JsonLines):
            handler.add("info", "request", facts)


def flush_log() -> None:
    for handler in logging.getLogger().handlers:
        handler.flush()


class JsonLines(logging.Handler):
    """If nobody reads the log, lines are dropped and counted, and the service goes on."""

    def __init__(self, descriptor: int = 2) -> None:
        super().__init__()
        self._descriptor, self._dropped, self._pid = descriptor, 0, os.getpid()
        self._waiting: deque[dict[str, Any]] = deque()
        self._writing = threading.Lock()
        threading.Thread(target=self._write_for_ever, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        facts = dict(getattr(record, "facts", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # Not the error's own text, which may quote a history.
            frames = traceback.extract_tb(error.__traceback__)
            facts["error"] = type(error).__name__
            facts["stack"] = [f"{f.filename}:{f.lineno} in {f.name}" for f in frames]
        self.add(
            record.levelname.lower(), record.getMessage().encode(errors="replace").decode(), facts
        )

    def add(self, level: str, message: str, facts: dict[str, Any]) -> None:
        if len(self._waiting) >= MOST_WAITING:
            self._dropped += 1
            return
        line = {"time": datetime.now(UTC), "level": level, "message": message, "pid": self._pid}
        line |= {"request_id": REQUEST_ID.get(), **facts}
        if self._dropped:
            line["lines_dropped"], self._dropped = self._dropped, 0
        self._waiting.append(line)

    def flush(self) -> None:
        deadline = time.monotonic() + 2
        while (self._waiting or self._writing.locked()) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _write_for_ever(self) -> None:
        while True:
            time.sleep(0.1)
            with self._writing:
                chunk = b""
                for _ in range(len(self._waiting)):
                    line = orjson.dumps(self._waiting.popleft()) + b"\n"
                    if len(chunk) + len(line) > WHOLE_WRITE:
                        self._write(chunk)
                        chunk = b""
                    chunk += line
                self._write(chunk)

    def _write(self, data: bytes) -> None:
        with suppress(OSError):  # a full disk, or a reader that has gone
            while data:
                data = data[os.write(self._descriptor, data) :]
