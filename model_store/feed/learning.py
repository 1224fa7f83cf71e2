"""What a site has taught, and how one more lesson changes it.

    chance of a click = level(page) × position^−attention(rail) × exp(weights · terms)

A click is a contest that one article won among those shown with it, so a page's level cancels out,
whatever its rail, reader or hour. The weights and the rails' attentions are a normal belief, which
each step updates by Laplace's method.
"""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from model_store.feed.counts import DAY, HALF_LIVES, HOUR, Array
from model_store.feed.softmax import Contest, fit_softmax, log_likelihood
from model_store.feed.weights import FEED, SPREADS, Weights, bounds

ATTENTION, ATTENTION_SPREAD, MOST_ATTENTION = 0.5, 0.3, 3
MOST_RAILS = 30
"""Those that were heard of last keep their attention."""
STEP, MOST_WAITING = 50, 500
"""The most contests in a step, and in a lesson."""
MOST_MOVE = 0.02
"""In spreads, for each contest of a step. So a few odd clicks cannot overturn a young site."""
MEMORY_CLICKS, MEMORY_SECONDS = 3000, 8 * HOUR
"""Evidence fades by a factor of e over whichever of these takes longer."""
ENOUGH_CLICKS, RECENT = 200, 3 * DAY
"""With so many clicks on our own pages, at this half-life, the site's views teach no more."""
LEAD_MEMORY, MOST_LEAD = 400, 20
"""In contests, and in log-likelihood: how far back and how far ahead a lead is counted."""
NO_CLICKS, UNUSABLE = 5000, 20
"""The impressions, or the clicks, in a row that show a rail's reporting to be broken."""


class RailRecord(BaseModel):
    attention: float = ATTENTION
    impressions: int = 0
    clicks: int = 0
    unclicked: int = 0
    """Impressions since the last click."""
    unusable: int = 0
    """Clicks that came with too few impressions, less those that came with enough since."""
    at: float = 0


@dataclass
class Lesson:
    """What one worker has seen since it last shared it."""

    clicks: deque[tuple[str, Contest]] = field(default_factory=lambda: deque(maxlen=MOST_WAITING))
    """On our own pages, by rail. A contest's values are `FEED`'s, and then −ln(position)."""
    views: deque[Contest] = field(default_factory=lambda: deque(maxlen=MOST_WAITING))
    """Won by what a reader opened next, among the candidates for their last page."""
    tallies: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By rail: `impressions`, `clicks` and `unusable` clicks."""
    box_hits: Array = field(default_factory=lambda: np.zeros(len(HALF_LIVES)))
    at: float = 0
    """The time of the latest event."""

    def __bool__(self) -> bool:
        return bool(self.views or self.tallies or self.box_hits.any())


class Learned(BaseModel):
    """All workers share it through the store, and replace it whole."""

    weights: dict[str, float] = {}
    start: dict[str, float] = {}
    """The bundle's weights, which the prior is centred on."""
    rails: dict[str, RailRecord] = {}
    evidence: list[list[float]] = []
    """What the precision of `weights`, and then of the rails' attentions, adds to the prior's."""
    clicks: int = 0
    views: int = 0
    recent_clicks: float = 0
    lead: float = 0
    """Of these weights over the starting ones, on contests that neither had met."""
    fell_back: bool = False
    box_hits: dict[str, float] = {}
    most_read: str | None = None
    at: float = 0
    frozen: bool = False

    @classmethod
    def load(cls, stored: bytes | None) -> Self:
        return cls.model_validate_json(stored) if stored else cls()

    def in_force(self, start: Weights) -> Weights:
        is_used = self.clicks + self.views and not self.fell_back
        feed = start.feed | {n: w for n, w in self.weights.items() if is_used and n in FEED}
        return replace(start, feed=feed, most_read=self.most_read or start.most_read)

    @property
    def worth_of_a_view(self) -> float:
        return max(1 - self.recent_clicks / ENOUGH_CLICKS, 0)

    @property
    def broken_rails(self) -> dict[str, RailRecord]:
        return {
            name: rail
            for name, rail in self.rails.items()
            if (rail.unclicked >= NO_CLICKS or rail.unusable >= UNUSABLE)
            and self.at - rail.at < DAY
        }

    def precision(self, rails: list[str]) -> tuple[Array, Array]:
        """The prior's and the evidence's, over `FEED` and these rails."""
        held = [*self.weights, *(f"rail {name}" for name in self.rails)]
        names = [*FEED, *(f"rail {name}" for name in rails)]
        padded = np.pad(np.reshape(self.evidence, (len(held), len(held))), (0, 1))
        places = [held.index(name) if name in held else -1 for name in names]
        spreads = np.array([SPREADS.get(name, ATTENTION_SPREAD) for name in names])
        return np.diag(spreads**-2), padded[np.ix_(places, places)]


def taught(before: Learned, lesson: Lesson, start: Weights) -> Learned:
    learned, elapsed = before.model_copy(deep=True), max(lesson.at - before.at, 0)
    learned.at, fading = max(lesson.at, before.at), 2 ** (-elapsed / RECENT)
    learned.recent_clicks = fading * before.recent_clicks + len(lesson.clicks)
    _tally(learned, lesson)
    _race(learned, lesson.box_hits, fading, start.most_read)
    rails, worth = [*learned.rails], learned.worth_of_a_view
    contests = [_widened(each, rails, rail) for rail, each in lesson.clicks if rail in rails]
    views = [_widened(Contest(values, worth * won), rails) for values, won in lesson.views if worth]
    learned.clicks, learned.views = before.clicks + len(contests), before.views + len(views)
    contests += views

    prior, evidence = before.precision(rails)
    attentions, learned.start = [r.attention for r in learned.rails.values()], start.of("feed")
    first, former, mean = (
        np.array([weights.get(name, w) for name, w in learned.start.items()] + attentions)
        for weights in (learned.start, before.start, before.weights)
    )
    if (first != former).any():  # a new bundle has its say as far as the evidence leaves room
        mean += np.linalg.solve(prior + evidence, prior @ (first - former))
        mean = mean.clip(*_bounds(len(rails)))
    clicks = sum(contest.clicks.sum() for contest in contests)
    evidence *= math.exp(-min(clicks / MEMORY_CLICKS, elapsed / MEMORY_SECONDS))
    for at in range(0, len(contests), STEP):
        first[len(FEED) :] = mean[len(FEED) :]
        _judge(learned, contests[at : at + STEP], mean, first)
        mean, evidence = _step(contests[at : at + STEP], mean, prior, evidence)

    learned.weights = dict(zip(FEED, mean.tolist(), strict=False))
    learned.evidence = evidence.tolist()
    for rail, attention in zip(learned.rails.values(), mean[len(FEED) :].tolist(), strict=True):
        rail.attention = attention
    return learned


def _step(
    contests: list[Contest], mean: Array, prior: Array, evidence: Array
) -> tuple[Array, Array]:
    reach = MOST_MOVE * len(contests) * prior.diagonal() ** -0.5
    near = (bound.clip(mean - reach, mean + reach) for bound in _bounds(len(mean) - len(FEED)))
    mean, precision = fit_softmax(contests, mean, prior + evidence, *near)
    return mean, (precision + precision.T) / 2 - prior


def _bounds(rails: int) -> tuple[Array, Array]:
    least, most = bounds([*FEED])
    return np.append(least, [0] * rails), np.append(most, [MOST_ATTENTION] * rails)


def _judge(learned: Learned, contests: list[Contest], ours: Array, first: Array) -> None:
    """Pages go back to the starting weights while those predict clicks clearly better."""
    gain = log_likelihood(contests, ours) - log_likelihood(contests, first)
    lead = learned.lead * math.exp(-len(contests) / LEAD_MEMORY) + gain
    learned.lead = min(max(lead, -MOST_LEAD), MOST_LEAD)
    learned.fell_back = lead < (0 if learned.fell_back else -MOST_LEAD)


def _widened(contest: Contest, rails: list[str], rail: str | None = None) -> Contest:
    """With a column for each rail, of which its own has the positions."""
    values = np.zeros((len(contest.clicks), len(FEED) + len(rails)))
    values[:, : len(FEED)] = contest.values[:, : len(FEED)]
    if rail is not None:
        values[:, len(FEED) + rails.index(rail)] = contest.values[:, -1]
    return Contest(values, contest.clicks)


def _tally(learned: Learned, lesson: Lesson) -> None:
    for name, new in lesson.tallies.items():
        rail = learned.rails[name] = learned.rails.pop(name, RailRecord())
        rail.impressions += new["impressions"]
        rail.clicks += new["clicks"]
        rail.unclicked = 0 if new["clicks"] else rail.unclicked + new["impressions"]
        rail.unusable = min(max(rail.unusable + new["unusable"] - new["clicks"], 0), 2 * UNUSABLE)
        rail.at = learned.at
    learned.rails = dict([*learned.rails.items()][-MOST_RAILS:])


def _race(learned: Learned, new_hits: Array, fading: float, first: str) -> None:
    """The box changes its half-life only for a lead that is not chance."""
    hits = {
        name: fading * learned.box_hits.get(name, 0) + new
        for name, new in zip(HALF_LIVES, new_hits.tolist(), strict=True)
    }
    learned.box_hits, best = hits, max(hits, key=hits.__getitem__)
    if hits[best] - hits[learned.most_read or first] > math.sqrt(hits[best]) + 3:
        learned.most_read = best
