"""Judge a feed by its pages: how often the next click was in the top ten, beside simple boxes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from model_store.feed.counts import HALF_LIVES, HOUR, Array
from model_store.feed.ranker import Ranker
from model_store.feed.terms import most_read
from model_store.feed.weights import Weights
from training import metrics
from training.corpus import Corpus
from training.data.dataset import Rows
from training.feed.replay import Moment, Replay

PAGE = 10
INTEREST, LONG_HISTORY = 0.2, 10
"""A topic is an interest if it has this share of a history of at least so many articles."""
FEW_CLICKS = 30

Comparison = dict[str, Any]


class Seen(NamedTuple):
    """What one reader got."""

    page: Rows
    hit: float
    ndcg: float
    ages: Array
    interests_met: list[bool]


def boxes(moment: Moment) -> dict[str, Rows]:
    """The most read, by half-life."""
    counted, values = np.flatnonzero(moment.state.slots), np.zeros(len(moment.allowed))
    signals, pages = moment.signals(counted), {}
    for name in HALF_LIVES:
        values[counted] = most_read(name).of(signals)
        pages[name] = moment.highest(values, PAGE)
    return pages


def judge(
    replay: Replay,
    impressions: Rows,
    weights: Weights,
    previous: Sequence[tuple[Corpus, Weights]] = (),
) -> Comparison:
    """By ranker; empty if no click can be scored. The box gets its best half-life on these clicks.

    Each rival's `lead` is the feed's lead over it in hit@10, paired by impression.
    """
    seen: dict[str, list[Seen]] = defaultdict(list)
    dates = np.nan_to_num(replay.articles.published, nan=-np.inf)
    for moment in replay.moments(impressions, [corpus for corpus, _ in previous]):
        if not len(moment.clicked):
            continue
        feed, (relevance, *earlier) = Ranker(weights), moment.relevance
        pages = boxes(moment) | {
            "feed": moment.page(feed, relevance, PAGE),
            "no_relevance": moment.page(feed, 0 * relevance, PAGE),
            "newest": moment.highest(dates, PAGE),
        }
        for (_, old), scores in zip(previous, earlier, strict=True):
            pages["previous"] = moment.page(Ranker(old), scores, PAGE)
        for name, page in pages.items():
            seen[name].append(_seen(moment, page))
    if not seen:
        return {}
    box = max(HALF_LIVES, key=lambda name: sum(one.hit for one in seen[name]))
    seen["most_read"] = seen[box]
    names = [
        name for name in ("feed", "no_relevance", "previous", "most_read", "newest") if name in seen
    ]
    figures: Comparison = {name: _figures(seen[name], seen["feed"]) for name in names}
    return figures | {"impressions": len(seen["feed"]), "half_life": box, "dated": replay.dated}


def is_behind(figures: Comparison, rival: str) -> bool:
    """Whether the whole interval of the feed's lead is below zero."""
    return rival in figures and figures[rival]["lead"] + figures[rival]["lead_ci95"] < 0


def table(figures: Comparison) -> list[str]:
    lines = [
        f"{'':<14}{'hit@10':<12}{'nDCG@10':<12}{'age, h':<9}{'shared':<8}{'interests':<11}articles"
    ]
    for name, row in figures.items():
        if isinstance(row, dict):
            hit, ndcg = (f"{row[m]:.1f} ±{row[f'{m}_ci95']:.1f}" for m in ("hit10", "ndcg10"))
            age, shared, met = (
                "-" if row[m] is None else f"{row[m]:.1f}"
                for m in ("median_age_hours", "shared_with_next_reader", "interests")
            )
            lines.append(
                f"{name:<14}{hit:<12}{ndcg:<12}{age:<9}{shared:<8}{met:<11}{row['articles_shown']}"
            )
    return lines


def verdict(figures: Comparison) -> str:
    if not figures or figures["impressions"] < FEW_CLICKS:
        return (
            "The feed was not compared with the boxes: that takes a log with times, and at least"
            f" {FEW_CLICKS} clicks from outside this service's own pages."
        )
    name = max(("most_read", "newest"), key=lambda box: figures[box]["hit10"])
    box = figures[name]
    if is_behind(figures, name):
        outcome = "lost to a box"
    else:
        outcome = (
            "beat both boxes" if box["lead"] > box["lead_ci95"] else "was level with the better box"
        )
    undated = " The articles have no dates, so each was dated by the log; give the service theirs."
    return (
        f"The feed {outcome}: {figures['feed']['hit10']:.1f}% of clicks were in its top ten,"
        f" against {box['hit10']:.1f}% for {name}"
        f" (a lead of {box['lead']:.1f} ±{box['lead_ci95']:.1f})."
    ) + ("" if figures["dated"] else undated)


def _seen(moment: Moment, page: Rows) -> Seen:
    ranks, read = 1 + np.flatnonzero(np.isin(page, moment.clicked)), moment.reader.topics
    every_rank = np.append(ranks, np.full(len(moment.clicked) - len(ranks), PAGE + 1))
    interests = np.flatnonzero(np.bincount(read) >= INTEREST * len(read))
    return Seen(
        page,
        len(ranks) / len(moment.clicked),
        metrics.ndcg(every_rank, PAGE),
        moment.signals(page).age,
        np.isin(interests, moment.state.articles.topics[page]).tolist()
        * (len(read) >= LONG_HISTORY),
    )


def _figures(seen: list[Seen], feed: list[Seen]) -> Comparison:
    hits = np.array([one.hit for one in seen])
    figures: Comparison = {}
    estimated = {
        "hit10": hits,
        "ndcg10": np.array([one.ndcg for one in seen]),
        "lead": np.array([one.hit for one in feed]) - hits,
    }
    for name, values in estimated.items():
        mean, error = metrics.estimate(100 * values)
        figures |= {name: round(mean, 2), f"{name}_ci95": round(error, 2)}
    age = float(np.median(np.concatenate([one.ages for one in seen]))) / HOUR
    shared = [np.isin(a.page, b.page).mean() for a, b in pairwise(seen)]
    met = [met for one in seen for met in one.interests_met]
    return figures | {
        "median_age_hours": round(age, 1) if age < np.inf else None,
        "shared_with_next_reader": round(100 * float(np.mean(shared)), 1) if shared else None,
        "interests": round(100 * float(np.mean(met)), 1) if met else None,
        "articles_shown": len(np.unique(np.concatenate([one.page for one in seen]))),
    }
