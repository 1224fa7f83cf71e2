"""What a site has taught the feed, in figures and in plain words."""

from collections.abc import Iterator

import numpy as np

from gateformer.wire.feed import Evidence, FeedAccount, LearnedRail, LearnedWeight
from model_store.feed.counts import CLICKS, DAY, HOUR, OWN_CLICKS, PACE
from model_store.feed.learning import UNUSABLE, Learned
from model_store.feed.signals import Reader, Signals
from model_store.feed.terms import LABELS
from model_store.feed.weights import Weights
from service.catalogue.site import Site

ENOUGH = 100
"""Readers, or clicks on a rail, from which a figure is put into words."""
SPANS = {DAY: "within hours", 10 * DAY: "within days", 60 * DAY: "over weeks", np.inf: "slowly"}
IN_WORDS = {"m": "minute", "h": "hour", "d": "day"}


def account(site: Site, start: Weights) -> FeedAccount:
    learned, in_force = site.learned, site.learned.in_force(start)
    errors = 1.96 * np.linalg.inv(np.add(*learned.precision([*learned.rails]))).diagonal() ** 0.5
    both = zip(in_force.of("feed").items(), start.of("feed").values(), errors, strict=False)
    weights = [
        LearnedWeight(
            name=name, label=LABELS[name][0], weight=now, start=was, moved=now - was, error=error
        )
        for (name, now), was, error in both
    ]
    rails = [LearnedRail(name=name, **dict(rail)) for name, rail in sorted(learned.rails.items())]
    begun = "learning" if learned.clicks + learned.views else "starting"
    return FeedAccount(
        frozen=learned.frozen,
        state="fallback" if learned.fell_back else "frozen" if learned.frozen else begun,
        summary=[_evidence(learned), *_pace(site), *_findings(weights, rails), _box(in_force)],
        warnings=[*_warnings(learned)],
        evidence=Evidence(clicks=learned.clicks, views=learned.views),
        weights=weights,
        rails=rails,
        most_read=in_force.most_read,
    )


def _evidence(learned: Learned) -> str:
    if not learned.clicks + learned.views:
        return (
            "The feed has its starting weights. It learns once its pages' impressions and clicks"
            " are reported with their request_id."
        )
    return (
        f"The feed has learned from {learned.clicks:,} clicks on its own pages, and from"
        f" {learned.views:,} views of others."
    )


def _pace(site: Site) -> Iterator[str]:
    """From the reading itself, since a story's fading is spread over several terms."""
    state = site.traffic.state(site.catalogue)
    if not len(rows := np.flatnonzero((state.slots > 0) & ~np.isnan(state.articles.published))):
        return
    signals = Signals(state, Reader(), rows, site.traffic.latest)
    readers = signals.counts[[CLICKS, OWN_CLICKS]].sum(0)
    if len(paces := np.flatnonzero(readers.sum(1)[: PACE["1d"] + 1] >= ENOUGH)):
        age = np.quantile(signals.age, 0.5, weights=readers[paces[0]], method="inverted_cdf")
        span = next(words for limit, words in SPANS.items() if 2 * age < limit)
        limit = _count(age / HOUR, "hour") if age < 2 * DAY else _count(age / DAY, "day")
        yield f"Your stories fade {span}: half of what is read is at most {limit} old."


def _findings(weights: list[LearnedWeight], rails: list[LearnedRail]) -> Iterator[str]:
    for word, sign in ("more", 1), ("less", -1):
        if labels := [f"“{each.label}”" for each in weights if sign * each.moved > each.error]:
            yield f"These count for {word} here than the feed assumed: {', '.join(labels)}."
    for rail in rails:
        if rail.clicks >= ENOUGH:
            yield (
                f"On {_named(rail.name)}, the fifth place gets {5**-rail.attention:.0%} of the"
                " attention of the first."
            )


def _box(weights: Weights) -> str:
    half_life = _count(int(weights.most_read[:-1]), IN_WORDS[weights.most_read[-1]])
    return f"In the most-read box, a reader counts half as much after {half_life}."


def _warnings(learned: Learned) -> Iterator[str]:
    if learned.fell_back:
        yield (
            "The starting weights predict the latest clicks better than the learned ones, so pages"
            " use them until that changes. Check what is reported, or reset the learning."
        )
    for name, rail in learned.broken_rails.items():
        if rail.unusable >= UNUSABLE:
            fault = "clicks come with no impressions, or with hardly more"
        else:
            fault = f"the last {rail.unclicked:,} impressions brought no click"
        yield f"On {_named(name)}, {fault}, so the feed learns nothing there. Report both."


def _named(rail: str) -> str:
    return f"the rail “{rail}”" if rail else "the pages that name no rail"


def _count(amount: float, unit: str) -> str:
    whole = max(int(np.ceil(amount)), 1)
    return f"{whole} {unit}{'s' * (whole > 1)}"
