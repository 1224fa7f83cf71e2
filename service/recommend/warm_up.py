"""Rank a made-up site once, so that no reader waits for the loops to be compiled or loaded."""

import numpy as np

from model_store.feed import variety
from model_store.feed.ranker import Ranker
from model_store.feed.signals import Reader
from model_store.feed.weights import Weights
from model_store.tokens import encoding_type
from service.catalogue.catalogue import Catalogue
from service.catalogue.traffic import Traffic
from service.ranking.scoring import Scorer
from service.recommend.likeness import Sample
from service.runtimes.base import Runtime
from service.stores.base import StoredArticle


def warm_up(runtime: Runtime) -> None:
    catalogue, rows = Catalogue(runtime), np.arange(1)
    encoding = np.ones(1, encoding_type(runtime.bundle.config))
    catalogue.put([StoredArticle("a", b'{"title": "A"}', 0, encoding.tobytes())])
    catalogue.dense.warm_up()
    reader = Reader(catalogue.topics[rows], catalogue.directions(rows))
    state, ranker, vector = Traffic().state(catalogue), Ranker(Weights()), catalogue.vectors[0]
    scorer = Scorer(catalogue, state, ranker, 0.0, vector, reader, variety.DEFAULT)
    scorer.ordered(scorer.scores(rows), rows)
    traits = (sample := Sample(catalogue)).traits(
        catalogue.directions(rows)[0], catalogue.tokens[0]
    )
    sample.shared_neighbours(traits, traits, 0)
