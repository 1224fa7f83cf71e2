"""Which articles a request may be shown. Every path asks here, before it takes its top k."""

from collections.abc import Iterable, Iterator

import numpy as np

from model_store.config import label_key
from model_store.feed.counts import HOUR
from service.catalogue.catalogue import Catalogue
from service.ranking.query import Query
from service.runtimes.index import Mask, Rows


def objections(
    catalogue: Catalogue, query: Query, read: Rows, clock: float, rows: Rows | slice
) -> Iterator[tuple[str, Mask]]:
    """Each rule in force, and which of `rows` break it. No comparison with a NaN date holds."""

    def among(chosen: Iterable[Iterable[int]]) -> Mask:
        mask = np.zeros(catalogue.size, bool)
        for some in chosen:
            mask[some if isinstance(some, np.ndarray) else [*some]] = True
        return mask[rows]

    yield "deleted", ~catalogue.present[rows]
    yield "embargoed", catalogue.published[rows] > clock
    yield "expired", catalogue.expires[rows] <= clock
    if query.max_age_hours:
        yield "too_old", catalogue.published[rows] < clock - query.max_age_hours * HOUR
    if query.exclude:
        row_of = catalogue.row_of
        yield "excluded", among([(row_of[id_] for id_ in query.exclude if id_ in row_of)])
    if query.current in catalogue.row_of:
        yield "current", among([[catalogue.row_of[query.current]]])
    if query.applies(query.exclude_read):
        yield "read", among([read])
    if query.categories:
        wanted = [catalogue.section_of.get(label_key(name), -1) for name in query.categories]
        yield "category", ~np.isin(catalogue.sections[rows], wanted)
    if query.tags:
        yield "tags", ~among(catalogue.tagged.get(label_key(tag), ()) for tag in query.tags)
    if query.mute:
        yield "muted", among(map(catalogue.titled, query.mute))
