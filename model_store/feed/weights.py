"""A ranker is a set of weights, in log-odds of a click. A bundle holds those that fit found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from model_store.config import Section
from model_store.feed.counts import HALF_LIVES, Array
from model_store.feed.terms import TERMS

RELEVANCE, VARIETY = "relevance", "variety"
ALWAYS_SHOWN = ("trend", "freshness")
FEED = {RELEVANCE: 0.6} | {name: term.feed for name, term in TERMS.items()} | {VARIETY: 1.0}
SLATE = {RELEVANCE: 1.0} | {name: term.slate for name, term in TERMS.items() if term.slate}
SPREADS = {RELEVANCE: 0.4, VARIETY: 0.4} | {name: term.spread for name, term in TERMS.items()}
LEAST = {RELEVANCE: 0.05, VARIETY: 0.2} | dict.fromkeys(("age", *ALWAYS_SHOWN), 0.05)
"""Any other weight may fall to 0. No evidence makes a term count against what its label says."""
MOST_SPREADS = 5
"""Above its default."""


@dataclass(frozen=True, kw_only=True)
class Weights(Section):
    """By term. One that is not named has its default."""

    feed: dict[str, float] = field(default_factory=dict)
    slate: dict[str, float] = field(default_factory=dict)
    most_read: str = "2h"
    """The half-life of the box."""

    def __post_init__(self) -> None:
        for name, weight in [*self.feed.items(), *self.slate.items()]:
            if name not in FEED:
                raise ValueError(f"there is no term {name!r}")
            if weight < 0 or (name == RELEVANCE and not weight):
                raise ValueError(f"{name} cannot weigh {weight}")
        if self.most_read not in HALF_LIVES:
            raise ValueError(f"most_read must be one of {', '.join(HALF_LIVES)}")

    def of(self, ranker: str, slate: bool = False) -> dict[str, float]:
        """Relevance first and variety last. A feed keeps a term of no weight, to learn of it."""
        if ranker == "feed" and not slate:
            return FEED | self.feed
        terms = {
            "feed": SLATE | self.slate,
            "relevance": {},
            "most_read": {"most_read": 1.0},
            "newest": {"age": 1.0},
        }[ranker]
        return {RELEVANCE: 1.0} | {name: w for name, w in terms.items() if w} | {VARIETY: 1.0}


def bounds(names: Sequence[str]) -> tuple[Array, Array]:
    least = [LEAST.get(name, 0.0) for name in names]
    return np.array(least), np.array([FEED[name] + MOST_SPREADS * SPREADS[name] for name in names])
