"""Meet the change log's outcomes with the pages that this worker filled."""

from collections import defaultdict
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
    clicks: dict[tuple[str, int], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    pages: dict[str, Served] = {}
    for _, start, rows in buckets:
        for key, name, amount in rows:
            if not (served := kept.pages.get(key) or kept.candidates.get(key)):
                continue
            kind, position, article = name.split(" ", 2)
            if not (found := served.keys == key_of(article)).any():
                continue
            if kind == "view" and -BUCKET < start - served.clock <= VISIT:
                lesson.views.append(Contest(served.values, 1.0 * found))
            elif kind == "click":
                pages[key], served.clicks = served, served.clicks + amount
                clicks[key, start][article] += amount
            elif kind == "impression":
                given = int(position)
                served.shown[article] = given if given >= 0 else served.first + int(found.argmax())
                served.impressions += amount
                lesson.tallies[served.rail]["impressions"] += amount
    return [
        increment
        for (key, start), won in clicks.items()
        for increment in _take_clicks(pages[key], won, start, learned, lesson)
    ]


def _take_clicks(
    page: Served, won: dict[str, int], start: int, learned: Learned, lesson: Lesson
) -> Iterator[Increment]:
    """They are shared out among the articles that were seen, as the model expected them to fall."""
    clicks, tally = np.array([won.get(id_, 0) for id_ in page.shown]), lesson.tallies[page.rail]
    usable = int(clicks.sum()) * (page.clicks <= 1 + page.impressions / 2)
    tally.update(clicks=usable, unusable=sum(won.values()) - usable)
    if not usable or len(clicks) < 2:
        return
    places = {key: place for place, key in enumerate(page.keys.tolist())}
    values = page.values[[places[key_of(id_)] for id_ in page.shown]]
    positions = np.array([*page.shown.values()])
    lower = -np.log(positions + (positions.min() == 0))  # a site may count from 0
    if page.ranker.names == [*FEED]:
        # Many views of one page, as from a cache, say less than as many pages would.
        most = clicks * min(len(clicks) / usable, 1)
        lesson.clicks.append((page.rail, Contest(np.column_stack([values, lower]), most)))

    rail, ranker = learned.rails.get(page.rail), page.ranker
    scores = values @ ranker.weights + lower * (rail.attention if rail else ATTENTION)
    chances, views = np.exp(scores - np.logaddexp.reduce(scores)), page.impressions / len(clicks)
    earlier, page.used = page.used, page.used + usable

    def due_without(term: str) -> Iterator[tuple[str, int]]:
        """However much else is clicked, one view owes an article one click at most."""
        alone = chances / np.exp(ranker.weight(term) * values[:, ranker.names.index(term)])
        due = np.minimum(page.used * alone, views) - np.minimum(earlier * alone, views)
        return zip(page.shown, (FULL_CLICK * due).round().astype(int).tolist(), strict=True)

    for id_, due in due_without("appeal"):
        yield APPEAL, start, id_, "won", won.get(id_, 0)
        yield APPEAL, start, id_, "due", due
    for id_, due in due_without("pairing") if page.current else ():
        yield PAIR_WON, start, page.current, id_, won.get(id_, 0)
        yield PAIR_DUE, start, page.current, id_, due
