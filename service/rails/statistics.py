"""The lift of one variant over another, with an interval that may be looked at every day.

A click rate, like the seconds per reader, is a ratio of two sums over readers, so its variance
comes from the delta method (Deng, Knoblich and Lu, KDD 2018). The interval is an asymptotic
confidence sequence (Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas, Annals of Statistics 2024,
theorem 2.2). Goals are often too rare for that, so they have a sequence that needs no normality.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from gateformer.wire.rails import Lift

METHOD = (
    "95% confidence sequences with readers as the units, and Bonferroni's correction for several"
    " variants: asymptotic (Waudby-Smith et al., 2024) on the log of the ratio of click rates or of"
    " seconds per reader, by the delta method, and a beta-binomial mixture for each goal"
)
ALPHA = 0.05
TIGHTEST_AT = 5000
"""Readers in the two variants. The interval is valid at any number, and narrowest near this."""
WIDEST = 20
MIXED_GOALS = 4
"""The weight of the mixture. More would narrow it for small lifts, and widen it for large ones."""
OFF_FROM = 3.9
"""Standard errors, which a fair split exceeds at one look in 10,000."""


@dataclass
class Sums:
    """Over a variant's readers. `ii`, `ic` and `cc` sum the products of each one's two counts."""

    readers: int = 0
    impressions: int = 0
    clicks: int = 0
    ii: int = 0
    ic: int = 0
    cc: int = 0

    @classmethod
    def per_reader(cls, readers: int, total: int, squares: int) -> Self:
        """Any amount in the place of clicks, as if each reader had one impression."""
        return cls(readers, readers, total, readers, total, squares)

    @property
    def rate(self) -> float:
        return self.clicks / self.impressions

    @property
    def variance_of_log(self) -> float:
        """Never less than independent clicks would have, which a few readers can be by chance."""
        spread = self.cc - 2 * self.rate * self.ic + self.rate**2 * self.ii
        spread *= self.readers / (self.readers - 1)
        return max(spread, self.clicks * (1 - self.rate), 1) / self.clicks**2


class Reached(NamedTuple):
    readers: int
    reached: int
    """Those who reached a goal."""


def lift(variant: Sums, control: Sums, comparisons: int = 1) -> Lift:
    if not (variant.impressions and control.impressions and control.clicks):
        return Lift()
    ratio = variant.rate / control.rate
    if not variant.clicks or min(variant.readers, control.readers) < 2:
        return Lift(value=ratio - 1)
    error = math.sqrt(variant.variance_of_log + control.variance_of_log)
    errors = _standard_errors(variant.readers + control.readers, ALPHA / comparisons)
    factor = math.exp(min(errors * error, WIDEST))
    return Lift(value=ratio - 1, low=ratio / factor - 1, high=ratio * factor - 1)


def lift_of_goal(variant: Reached, control: Reached, comparisons: int = 1) -> Lift:
    """The odds that one who reached it is the variant's are the readers' odds times 1 + the lift.

    The interval holds the lifts whose likelihood is at least alpha times a fixed mixture's. By
    Ville's inequality the true one ever falls short with a chance of at most alpha.
    """
    if not (variant.readers and control.readers and (total := variant.reached + control.reached)):
        return Lift()
    readers, odds = variant.readers + control.readers, variant.readers / control.readers
    # One who never saw the rail may reach a goal too, so the readers have an error of their own.
    ours, theirs = (each.reached * readers / (readers + total) for each in (variant, control))
    a, b = (MIXED_GOALS * each.readers / readers for each in (variant, control))
    least = _log_beta(a + ours, b + theirs) - _log_beta(a, b) + math.log(ALPHA / comparisons)

    def is_likely(log_ratio: float) -> bool:
        its_odds = odds * math.exp(log_ratio)
        return ours * math.log(its_odds) - (ours + theirs) * math.log1p(its_odds) >= least

    if not theirs:
        return Lift(low=_edge(is_likely, WIDEST, -WIDEST))
    ratio = variant.reached / control.reached / odds
    best = math.log(ratio) if ours else -WIDEST
    low = _edge(is_likely, best, -WIDEST) if ours else -1
    return Lift(value=ratio - 1, low=low, high=_edge(is_likely, best, WIDEST))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The lift at which it stops holding, between two logs of a ratio."""
    while abs(inside - outside) > 1e-5:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return math.expm1(outside)


def is_split_off(readers: Sequence[int], shares: Sequence[float]) -> bool:
    total, whole = sum(readers), sum(shares)
    return any(
        abs(found - total * p) - 1 > OFF_FROM * math.sqrt(total * p * (1 - p))
        for found, p in zip(readers, (share / whole for share in shares), strict=True)
    )


def _standard_errors(readers: int, alpha: float) -> float:
    """In place of the 1.96 that holds for a single look."""
    tuned = -2 * math.log(alpha)
    scaled = readers * (tuned + math.log(tuned + 1)) / TIGHTEST_AT
    return math.sqrt(2 * (scaled + 1) / scaled * math.log(math.sqrt(scaled + 1) / alpha))
