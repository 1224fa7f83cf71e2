"""What the editors' boosts add to each article."""

from collections.abc import Sequence

import numpy as np

from model_store.feed.counts import Array
from service.catalogue.catalogue import Catalogue
from service.ranking.query import Boost


def boost_by_row(catalogue: Catalogue, boosts: Sequence[Boost], clock: float) -> Array | None:
    """The sum of the weights of the boosts that name each row. None if no boost is in force."""
    boosts = [boost for boost in boosts if boost.until is None or boost.until.timestamp() > clock]
    if not boosts:
        return None
    by_row = np.zeros(catalogue.size)
    for boost in boosts:
        named = catalogue.named_sections(boost.categories).take(catalogue.sections[: len(by_row)])
        for rows in (catalogue.known(boost.ids), *catalogue.labelled("tags", boost.tags)):
            named[rows] = True
        by_row += boost.weight * named
    return by_row
