"""An article's topic: its category or, if it has none, the nearest cluster of article vectors."""

import numpy as np

from model_store.feed.counts import Array

CLUSTERS = 16
"""Topics below this number are clusters. Categories follow."""
SAMPLE, ROUNDS, LEAST_MEMBERS = 4000, 8, 10


def directions(vectors: Array, origin: Array) -> Array:
    """Unit vectors whose inner products say how alike two stories are."""
    centred = vectors - origin
    return centred / np.sqrt(np.einsum("nd,nd->n", centred, centred)).clip(1e-12)[:, None]


def cluster_centres(vectors: Array, origin: Array) -> Array:
    """By spherical k-means over a bundle's vectors, with the same result on every worker."""
    sample = directions(vectors[:: 1 + len(vectors) // SAMPLE], origin)
    count = min(CLUSTERS, len(sample) // LEAST_MEMBERS)
    if count < 2:
        return np.zeros((1, len(origin)), np.float32)
    centres = sample[np.random.default_rng(0).choice(len(sample), count, replace=False)]
    for _ in range(ROUNDS):
        members = (sample @ centres.T).argmax(1) == np.arange(count)[:, None]
        centres = directions(members @ sample, np.zeros(1, np.float32))
    return centres


def topics_of(sections: Array, vectors: Array, origin: Array, centres: Array) -> Array:
    """`sections` numbers the categories from 1, and is 0 for none."""
    topics, loose = sections + CLUSTERS, sections == 0
    topics[loose] = ((vectors[loose] - origin) @ centres.T).argmax(1)
    return topics
