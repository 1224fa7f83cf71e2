"""Meet the change log's outcomes with the pages that this worker filled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from model_store.events.kinds import Increment
from model_store.events.traffic import APPEAL, PAIR_DUE, PAIR_WON, VISIT
from model_store.feed.counts import BUCKET, FULL_CLICK
from model_store.feed.learning import ATTENTION, Learned, Lesson
from model_store.feed.softmax import Contest
from model_store.feed.weights import FEED
from service.catalogue.cursor import key_of
from service.catalogue.served import Kept, Served


def take_outcomes(
    buckets: Iterable[Any], kept: Kept, learned: Learned, lesson: Lesson
) -> list[Increment]:
    """Add them to the lesson. Returns what they add to the articles' appeal."""
    clicks: dict[tuple[str, int], Counter[int]] = defaultdict(Counter)
    pages: dict[str, Served] = {}
    for _, start, rows in buckets:
        for key, name, amount in rows:
            if not (served := kept.pages.get(key) or kept.candidates.get(key)):
                continue
            kind, position, article = name.split(" ", 2)
            if kind == "view":
                found = served.keys == key_of(article)
                if found.any() and -BUCKET < start - served.clock <= VISIT:
                    lesson.views.append(Contest(served.values, 1.0 * found))
            elif article in served.ids and kind == "click":
                pages[key], served.clicks = served, served.clicks + amount
                clicks[key, start][served.ids.index(article)] += amount
            elif article in served.ids:
                place, given = served.ids.index(article), int(position)
                served.shown[place] = given if given >= 0 else served.first + place
                served.impressions += amount
                kept.depths[served.rail] = max(kept.depths.get(served.rail, 0), place + 1)
                lesson.tallies[served.rail]["impressions"] += amount
    increments: list[Increment] = []
    for (key, start), won in clicks.items():
        page = pages[key]
        usable = Counter({place: n for place, n in won.items() if place in page.shown})
        if page.clicks > 1 + page.impressions / 2:
            usable.clear()
        lesson.tallies[page.rail].update(clicks=usable.total(), unusable=(won - usable).total())
        if usable and len(rivals := _rivals(page, kept.depths[page.rail])) > 1:
            increments += _contest(page, rivals, usable, start, learned, lesson)
    return increments


def _rivals(page: Served, depth: int) -> dict[int, int]:
    """Their positions by place. Those below the last that was seen count too, as far as any reader
    goes: one who clicks stops scrolling, so the last would always seem to win."""
    last, end = max(page.shown), max(page.shown.values())
    below = range(last + 1, min(depth, len(page.ids)))
    return page.shown | {place: end + place - last for place in below if page.ids[place]}


def _contest(
    page: Served,
    rivals: dict[int, int],
    won: Counter[int],
    start: int,
    learned: Learned,
    lesson: Lesson,
) -> Iterator[Increment]:
    """The clicks are shared out among the rivals, as the model expected them to fall."""
    values, clicks = page.values[[*rivals]], np.array([won[place] for place in rivals])
    positions = np.array([*rivals.values()])
    lower = -np.log(positions + (positions.min() == 0))  # a site may count from 0
    if page.ranker.names == [*FEED]:
        # Many views of one page, as from a cache, say less than as many pages would.
        most = clicks * min(len(clicks) / won.total(), 1)
        lesson.clicks.append((page.rail, Contest(np.column_stack([values, lower]), most)))

    rail, ranker = learned.rails.get(page.rail), page.ranker
    scores = values @ ranker.weights + lower * (rail.attention if rail else ATTENTION)
    chances = np.exp(scores - np.logaddexp.reduce(scores))
    views = page.impressions / len(page.shown)
    earlier, page.used = page.used, page.used + won.total()

    def without(term: str) -> Iterator[tuple[str, int, int]]:
        """What each won and was due. However much else is clicked, a view owes it one at most."""
        alone = chances / np.exp(ranker.weight(term) * values[:, ranker.names.index(term)])
        due = np.minimum(page.used * alone, views) - np.minimum(earlier * alone, views)
        for place, amount in zip(rivals, due.tolist(), strict=True):
            yield page.ids[place], won[place], round(FULL_CLICK * amount)

    for id_, clicked, due in without("appeal"):
        yield APPEAL, start, id_, "won", clicked
        yield APPEAL, start, id_, "due", due
    for id_, clicked, due in without("pairing") if page.current else ():
        yield PAIR_WON, start, page.current, id_, clicked
        yield PAIR_DUE, start, page.current, id_, due
