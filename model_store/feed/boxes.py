"""A race between most-read boxes, one for each half-life: which held what readers opened next?"""

from collections.abc import Mapping

import numpy as np

from model_store.feed.counts import HALF_LIVES, Array
from model_store.feed.learning import ATTENTION

PAGE, MOST_ARTICLES = 10, 5000
_SECONDS = np.array([*HALF_LIVES.values()])


class Boxes:
    def __init__(self) -> None:
        self._levels: dict[str, Array] = {}
        """By half-life, the log2 of what an article's count would weigh at time 0."""
        self._pages: list[list[str]] = [[] for _ in HALF_LIVES]

    def add(self, bucket: float, views: Mapping[str, int], own_clicks: Mapping[str, int]) -> Array:
        """Returns the views that each box held, by their places. Our own clicks only fill them."""
        hits = np.array(
            [
                sum(views.get(id_, 0) * place**-ATTENTION for place, id_ in enumerate(page, 1))
                for page in self._pages
            ]
        )
        for id_, count in (*views.items(), *own_clicks.items()):
            added = bucket / _SECONDS + np.log2(count)
            self._levels[id_] = np.logaddexp2(self._levels.pop(id_, -np.inf), added)
        # Fading keeps the order, so only what was just read can join a box.
        rivals = sorted(set().union(views, own_clicks, *self._pages))
        best = np.argsort([self._levels[id_] for id_ in rivals], axis=0, kind="stable")[::-1][:PAGE]
        self._pages = [[rivals[place] for place in page] for page in best.T.tolist()]
        if len(self._levels) > 2 * MOST_ARTICLES:
            kept = [*self._levels][-MOST_ARTICLES:] + [id_ for page in self._pages for id_ in page]
            self._levels = {id_: self._levels[id_] for id_ in kept}
        return hits
