"""A ranker is a set of weights for the terms. A bundle's manifest holds the fitted ones."""

from dataclasses import dataclass, field

from model_store.config import Section
from model_store.feed.counts import HALF_LIVES
from model_store.feed.terms import TERMS

RELEVANCE = "relevance"
ALWAYS_SHOWN = ("trend", "freshness")
FEED = {RELEVANCE: 0.8} | {name: term.feed for name, term in TERMS.items() if term.feed}
SLATE = {RELEVANCE: 1.0} | {name: term.slate for name, term in TERMS.items() if term.slate}


@dataclass(frozen=True, kw_only=True)
class Weights(Section):
    """By term, in log-odds of a click. A term that is not named has its default."""

    feed: dict[str, float] = field(default_factory=dict)
    slate: dict[str, float] = field(default_factory=dict)
    most_read: str = "2h"
    """The half-life of the box."""

    def __post_init__(self) -> None:
        for name, weight in [*self.feed.items(), *self.slate.items()]:
            if name not in TERMS and name != RELEVANCE:
                raise ValueError(f"there is no term {name!r}")
            if weight < 0 or (name == RELEVANCE and not weight):
                raise ValueError(f"{name} cannot weigh {weight}")
        if self.most_read not in HALF_LIVES:
            raise ValueError(f"most_read must be one of {', '.join(HALF_LIVES)}")

    def of(self, ranker: str, slate: bool = False) -> dict[str, float]:
        """The terms that are in use."""
        chosen = {
            "feed": SLATE | self.slate if slate else FEED | self.feed,
            "relevance": {RELEVANCE: 1.0},
            "most_read": {f"most_read_{self.most_read}": 1.0},
            "newest": {"age": 1.0},
        }[ranker]
        return {name: weight for name, weight in chosen.items() if weight}
