"""Keep an eye on the store, whose settings, room and contents can change at any time."""

import logging

from service.stores.base import Full, ReadOnly, Store
from service.stores.folder import StateFolder
from service.telemetry.metrics import Metrics

log = logging.getLogger("gateformer")


class StoreWatch:
    def __init__(self, store: Store, folder: StateFolder | None, metrics: Metrics) -> None:
        """With no folder it is a guest's, and notes nothing."""
        self.store, self._folder, self._metrics = store, folder, metrics
        self._risks: list[str] = []
        self._unnoted: list[str] = []
        self.read_only = self.full = self._holds_data = False

    @property
    def is_guest(self) -> bool:
        return self._folder is None

    def is_new(self) -> bool:
        """Raises for a store that is empty and once was not."""
        # In this order, since another instance may be seeding the store and noting that.
        was_used = self._folder and self._folder.witness(self.store.name).exists()
        is_empty = not self.store.head().number
        if is_empty and was_used and self._folder:
            raise self._folder.lost(self.store.name)
        return is_empty

    def note_data(self) -> None:
        if self._holds_data:
            return
        self._holds_data = True
        self.store.expect_data()
        try:
            if self._folder:
                self._folder.note_use(self.store.name)
        except OSError as error:
            self._unnoted = [f"a restart could not tell that the store has lost its data: {error}"]

    def check_writable(self) -> None:
        try:
            self.store.check_writable()
        except ReadOnly:
            self.read_only = True
            raise
        except Full as error:  # it can still be served from
            if not self.full:
                log.error("the store is full: %s", error)
            self.read_only, self.full = False, True
        else:
            self.read_only = self.full = False
        finally:
            self._metrics.store_read_only.set(self.read_only)
            self._metrics.store_full.set(self.full)

    def check_risks(self) -> None:
        risks = self.store.risks() + self._unnoted
        for risk in risks:
            if risk not in self._risks:
                log.warning("%s", risk)
        self._risks = risks
        self._metrics.store_risks.set(len(risks))
