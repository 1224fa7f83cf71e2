"""What a row of an experiment is, and what its model offers to the measurements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from model_store.tokens import Floats
from training.data.dataset import Rows
from training.experiments.study import Study
from training.runner.run import Run

Measures = dict[str, NDArray[Any]]
"""One value per impression, by name. Rows are paired on these."""


@dataclass
class Scored:
    slates: list[Floats]
    measures: Measures = field(default_factory=dict)
    """Besides those of the slates' ranking."""


class Contender(ABC):
    obstacle: str | None = None
    """Why it cannot be trained, so that its cost is all there is to give."""

    @abstractmethod
    def train(self) -> None: ...

    @abstractmethod
    def score(self, impressions: Rows) -> Scored: ...

    @abstractmethod
    def infer(self, history: Rows) -> object:
        """All the work that one reader's request takes, for measuring its cost."""

    def illustrate(self, impressions: Rows) -> dict[str, Any]:
        """What the figures need."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Row(ABC):
    versus: str = "gateformer"
    """The row that its paired interval compares it with."""

    @abstractmethod
    def build(self, study: Study, run: Run) -> Contender: ...
