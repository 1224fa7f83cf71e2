"""All that a worker knows of the site. Only the inference thread reads or changes it."""

from dataclasses import dataclass, field

from gateformer.wire.schemas import Pin
from model_store.feed.learning import Learned
from service.catalogue.catalogue import Catalogue
from service.catalogue.served import Kept
from service.catalogue.traffic import Traffic


@dataclass
class Site:
    catalogue: Catalogue
    traffic: Traffic = field(default_factory=Traffic)
    pins: list[Pin] = field(default_factory=list)
    learned: Learned = field(default_factory=Learned)
    """Replaced and never changed, so any thread may read it."""
    kept: Kept = field(default_factory=Kept)

    def __post_init__(self) -> None:
        self.traffic.trim(self.catalogue)
