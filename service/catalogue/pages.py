"""Narrow a catalogue to the few articles that an address may lead to, by hashes of its parts."""

from itertools import combinations

import numpy as np

from gateformer.files.addresses import address
from service.catalogue.cursor import Keys, key_of
from service.runtimes.index import Rows

FEW, MOST_PARAMETERS = 10, 8


def page_keys(*texts: str) -> list[tuple[int, int]]:
    """Of the path and the query of each of an article's id and URL."""
    parts = {text: _parts(text) for text in set(texts)}
    return [(key_of(path), key_of(query)) for path, query in map(parts.__getitem__, texts)]


def rows_near(paths: Keys, queries: Keys, text: str) -> Rows:
    """Each has a column for ids and one for URLs. A front page is no article's."""
    path, query = _parts(text)
    if not path or (path, query) == ("/", ""):
        return np.zeros(0, np.intp)
    places = np.flatnonzero(paths.ravel() == np.uint64(key_of(path)))
    if len(places) > FEW:  # as where all have one path, and a parameter tells them apart
        given = query.split("&")[:MOST_PARAMETERS]
        subsets = (some for size in range(len(given) + 1) for some in combinations(given, size))
        wanted = np.array([key_of(query), *(key_of("&".join(s)) for s in subsets)], np.uint64)
        fitting = places[np.isin(queries.ravel()[places], wanted, kind="sort")]
        places = np.append(places[:FEW], fitting[: FEW * FEW])
    return np.unique(places // 2)


def _parts(text: str) -> tuple[str, str]:
    place, _, query = address(text).partition("?")
    return "".join(place.partition("/")[1:]), query
