"""The rankers as the site has taught them, with the work that requests can share."""

from cachetools import LRUCache

from model_store.feed.learning import Learned
from model_store.feed.ranker import Ranker
from model_store.feed.weights import Weights
from service.catalogue.site import Site
from service.ranking.shared_scores import SECONDS, SharedScores

KEPT = 6


class Rankers:
    def __init__(self, start: Weights) -> None:
        self._start, self._weights, self._learned = start, start, Learned()
        self._rankers: dict[tuple[str, bool], Ranker] = {}
        self._shared_scores: LRUCache[object, SharedScores] = LRUCache(KEPT)
        self._roughly: tuple[object, ...] = ()

    def ranker(self, site: Site, name: str, slate: bool = False) -> Ranker:
        if site.learned is not self._learned:
            self._learned, self._rankers = site.learned, {}
            self._weights = weights = site.learned.in_force(self._start)
            self._roughly = weights.most_read, *(round(w, 1) for w in weights.feed.values())
        if (name, slate) not in self._rankers:
            self._rankers[name, slate] = Ranker(self._weights, name, slate)
        return self._rankers[name, slate]

    def shared_scores(self, site: Site, name: str, clock: float) -> SharedScores:
        ranker, state = self.ranker(site, name), site.traffic.state(site.catalogue)
        key = name, site.catalogue.articles, site.traffic, self._roughly, clock // SECONDS
        if (shared := self._shared_scores.get(key)) is None:
            shared = SharedScores(site.catalogue, ranker.by_date(state, clock), clock)
            self._shared_scores[key] = shared
        if shared.epoch != site.traffic.epoch:
            shared.count(ranker, state, site.traffic.epoch)
        return shared
