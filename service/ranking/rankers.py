"""A bundle's rankers over the site as it now stands, with the work that requests can share."""

from cachetools import LRUCache

from model_store.feed.ranker import Ranker
from model_store.feed.weights import Weights
from service.catalogue.site import Site
from service.ranking.shared_scores import SECONDS, SharedScores

KEPT = 6


class Rankers:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._rankers: LRUCache[object, Ranker] = LRUCache(KEPT)
        self._shared_scores: LRUCache[object, SharedScores] = LRUCache(KEPT)

    def ranker(self, site: Site, name: str, slate: bool = False) -> Ranker:
        state = site.traffic.state(site.catalogue)
        if (
            ranker := self._rankers.get(key := (name, slate, state, state.counts.revision))
        ) is None:
            ranker = self._rankers[key] = Ranker(self._weights.of(name, slate), state)
        return ranker

    def shared_scores(self, site: Site, name: str, clock: float) -> SharedScores:
        key = name, site.catalogue.articles, site.traffic, clock // SECONDS
        if (shared := self._shared_scores.get(key)) is None:
            shared = SharedScores(site.catalogue, self.ranker(site, name), clock)
            self._shared_scores[key] = shared
        if shared.epoch != site.traffic.epoch:
            shared.count(self.ranker(site, name), site.traffic.epoch)
        return shared
