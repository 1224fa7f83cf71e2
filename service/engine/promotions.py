"""Notice that another bundle is current, and have the worker go over to it once it is whole."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gateformer.errors import InputError
from model_store import pointer
from model_store.bundle import Bundle
from service.stores.base import StoreError
from service.telemetry.metrics import Metrics

RETRY_SECONDS = 5
log = logging.getLogger("gateformer")


class Promotions:
    def __init__(
        self, models: Path, serving: Bundle, switch: Callable[[Bundle], bool], metrics: Metrics
    ) -> None:
        self._models, self._serving, self._switch = models, serving, switch
        self._metrics = metrics
        self.refused = False
        """Whether another bundle is current, and could not be loaded."""
        self._promotion: object = None
        self._files: object = None
        self._try_at = 0.0

    def follow(self) -> None:
        """A bundle at fault is left until it is promoted again, or has changed and come to rest."""
        path = self._models / (pointer.current(self._models) or "")
        promotion, files = (path, _stamp(self._models / pointer.CURRENT)), _stamps(path)
        promoted, changing = promotion != self._promotion, files != self._files
        self._promotion, self._files = promotion, files
        if promoted or changing:
            self._try_at = 0
        if promoted or (not changing and time.monotonic() >= self._try_at):
            self._try_at = time.monotonic() + self._try(path)

    def _try(self, path: Path) -> float:
        """Returns the seconds until it is worth another try with the same files."""
        serving, bundle = self._serving.manifest.version, None
        try:
            bundle = Bundle.open(path)
            if bundle.identity != self._serving.identity:
                if not self._switch(bundle):
                    return 0
                self._metrics.switches.labels("done").inc()
                log.info("now serving %s", bundle.manifest.version)
        except Exception as error:
            reason = error if isinstance(error, InputError) else repr(error)
            log.error("still serving %s, as %s failed: %s", serving, path.name, reason)
            # If our own folder or CURRENT has only gone, there is no other bundle to be behind.
            self.refused = bool(bundle) or path not in (self._serving.path, self._models)
            self._metrics.switches.labels("refused").inc(self.refused)
            return RETRY_SECONDS if isinstance(error, StoreError) else math.inf
        self._serving, self.refused = bundle, False
        return math.inf


def _stamps(folder: Path) -> object:
    with suppress(OSError):
        return {path.name: _stamp(path) for path in folder.iterdir()}
    return None


def _stamp(path: Path) -> object:
    """The time of the last change is one that `cp -p` and rsync cannot set."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None
