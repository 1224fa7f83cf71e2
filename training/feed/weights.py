"""Learn the ranker's starting weights from what readers clicked."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from model_store.feed.counts import HALF_LIVES, Array
from model_store.feed.ranker import Ranker
from model_store.feed.signals import Signals
from model_store.feed.softmax import Contest, fit_softmax
from model_store.feed.terms import TERMS
from model_store.feed.weights import FEED, RELEVANCE, SLATE, SPREADS, Weights, bounds
from training.feed.pages import boxes
from training.feed.replay import Moment, Replay, page_views, spread

MOST_MOMENTS = 4000
WARM_UP = 0.1
"""The share of a log that only fills the counts."""
RIVALS, RELEVANT_RIVALS = 150, 30
"""A page is won at the top, so a click competes with the articles that the default weights put
first. The most relevant of any age join them, or nothing would teach that old news is passed by."""
OF_OUR_PAGES = "appeal", "pairing", "most_read", "passed_over"


@dataclass
class Evidence:
    names: list[str]
    """The terms to fit."""
    defaults: dict[str, float]
    floors: dict[str, float] = field(default_factory=dict)
    contests: dict[bool, list[Contest]] = field(default_factory=lambda: {False: [], True: []})
    """By whether the click was held out of the model's training."""

    def add(self, moment: Moment, signals: Signals, won: Array, held_out: bool) -> None:
        if won.any() and not won.all():
            relevance = moment.relevance[0][signals.rows]
            terms = [TERMS[name].of(signals) for name in self.names]
            # The model has seen the other clicks, so its relevance to them has a weight of its own.
            values = np.array([relevance * held_out, relevance * (not held_out), *terms], "f4")
            self.contests[held_out].append(Contest(values.T, won))

    def fitted(self, with_held_out: bool) -> dict[str, float]:
        names = [RELEVANCE, RELEVANCE, *self.names]
        if not (contests := self.contests[False] + self.contests[True] * with_held_out):
            return {}
        prior = np.array([self.defaults.get(name, 0) for name in names])
        precision = np.diag([SPREADS[name] ** -2.0 for name in names])
        least, most = bounds(names)
        least = np.maximum(least, [self.floors.get(name, 0) for name in names])
        weights = fit_softmax(contests, prior, precision, least, most)[0].round(3).tolist()
        return {RELEVANCE: weights[0 if with_held_out else 1]} | dict(
            zip(self.names, weights[2:], strict=True)
        )


def fit_weights(replay: Replay, held_out: Array) -> tuple[Weights, Weights]:
    """From the whole log; and, to be judged by the impressions `held_out`, from the rest alone.

    The terms that read our own pages keep their defaults, until the service learns them.
    """
    data, dates = replay.data, [name for name, term in TERMS.items() if term.group == "newness"]
    feed = Evidence([name for name in TERMS if name not in OF_OUR_PAGES], FEED)
    if not replay.dated:
        # Dates guessed from the log only echo its counts, so they understate what real ones say.
        feed.floors = {"age": FEED["age"]}
    counted = [n for n in feed.names if TERMS[n].group == "readers" and n != "read_next"]
    slate = Evidence(dates * replay.dated + counted, SLATE)
    viewed, shown = page_views(data), data.rankable() & ~data.were_drawn()

    order = data.times.argsort(kind="stable")[int(WARM_UP * len(data)) :]
    parts = [
        order[(kind & part)[order]] for kind in (viewed, shown) for part in (~held_out, held_out)
    ]
    chosen = np.unique(np.concatenate([spread(part, MOST_MOMENTS) for part in parts]))
    hits, ranker = Counter(dict.fromkeys([Weights().most_read, *HALF_LIVES], 0)), Ranker(Weights())
    for moment in replay.moments(chosen):
        impression, is_held_out = moment.impression, bool(held_out[moment.impression])
        if viewed[impression] and len(moment.clicked):
            rows = moment.candidates(ranker, moment.relevance[0], RIVALS)
            rows = np.union1d(rows, moment.highest(moment.relevance[0], RELEVANT_RIVALS))
            signals = moment.signals(rows)
            if impression % 2:  # the weights must serve too where impressions are not reported
                signals = signals.without_impressions()
            feed.add(moment, signals, np.isin(rows, moment.clicked), is_held_out)
            for name, page in boxes(moment).items() if not is_held_out else ():
                hits[name] += int(np.isin(moment.clicked, page).sum())
        if shown[impression]:
            signals = moment.signals(data.slates[impression])
            slate.add(moment, signals, data.labels[impression], is_held_out)
    box = hits.most_common(1)[0][0]
    whole, rest = (
        Weights(feed=feed.fitted(all_), slate=slate.fitted(all_), most_read=box)
        for all_ in (True, False)
    )
    return whole, rest
