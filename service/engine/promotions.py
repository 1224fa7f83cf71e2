"""Notice that another version has been made current, and have the worker go over to it."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from gateformer.errors import InputError
from model_store import pointer
from service.stores.base import StoreError
from service.telemetry.metrics import Metrics

RETRY_SECONDS = 5
log = logging.getLogger("gateformer")


class Promotions:
    def __init__(
        self, models: Path, serving: Path, switch: Callable[[Path], bool], metrics: Metrics
    ) -> None:
        self._models, self._serving, self._switch = models, serving, switch
        self._metrics = metrics
        self.refused: tuple[str, int] | None = None
        """The promotion that could not be followed: its version, and when it was made."""
        self._retry_at = 0.0

    def follow(self) -> None:
        """A version that is itself at fault is not tried until it is promoted again."""
        name = pointer.current(self._models)
        if name is None or self._models / name == self._serving:
            self.refused = None
            return
        promotion = name, (self._models / pointer.CURRENT).stat().st_mtime_ns
        if promotion == self.refused and time.monotonic() < self._retry_at:
            return
        try:
            switched = self._switch(self._models / name)
        except Exception as error:
            reason = error if isinstance(error, InputError) else repr(error)
            log.error("still serving %s, as %s failed: %s", self._serving.name, name, reason)
            wait = RETRY_SECONDS if isinstance(error, StoreError) else math.inf
            self.refused, self._retry_at = promotion, time.monotonic() + wait
            self._metrics.switches.labels("refused").inc()
            return
        if switched:
            self._serving, self.refused = self._models / name, None
            self._metrics.switches.labels("done").inc()
            log.info("now serving %s", name)
