"""What a reader's `follow` adds to each article."""

from collections.abc import Iterator

import numpy as np

from gateformer.wire.schemas import Follow
from model_store.config import label_key
from model_store.feed.counts import Array
from service.catalogue.catalogue import Catalogue
from service.runtimes.index import Mask, Rows, top

NEWEST, OLDER = (6, 4, 3, 2), 1
"""Log-odds, for the newest articles of each thing that is followed, and for its others. One weight
for all would either lose an author among the day's hits, or fill the page with one section."""


def follow_by_row(catalogue: Catalogue, follow: Follow, allowed: Mask) -> Array:
    """An article that the reader cannot be shown takes no other's place among the newest."""
    authors, tags, categories = (
        [*filter(label_key, names)] for names in (follow.authors, follow.tags, follow.categories)
    )
    sections = catalogue.sections[: len(allowed)]
    followed = [
        *catalogue.labelled("authors", authors),
        *catalogue.labelled("tags", tags),
        *(np.flatnonzero(sections == n) for n in catalogue.named_sections(categories).nonzero()[0]),
    ]
    by_row = np.zeros(len(allowed))
    for rows in (each[allowed[each]] for each in followed):
        by_row[rows] = np.maximum(by_row[rows], OLDER)
        if len(rows) > len(NEWEST):
            rows = rows[top([catalogue.recency[rows], catalogue.keys[rows]], len(NEWEST))]
        rows = rows[np.lexsort((catalogue.keys[rows], catalogue.recency[rows]))[::-1]]
        by_row[rows] = np.maximum(by_row[rows], NEWEST[: len(rows)])
    return by_row


def followed_names(catalogue: Catalogue, follow: Follow, rows: Rows) -> Iterator[str]:
    """For each row an author, or else a tag or the category, as it spells it. Empty for none."""
    keys = [{*map(label_key, names)} for names in (follow.authors, follow.tags, follow.categories)]
    for article in map(catalogue.article, rows.tolist()):
        own = article.get("authors", ()), article.get("tags", ()), [article.get("category", "")]
        found = (
            name
            for names, followed in zip(own, keys, strict=True)
            for name in names
            if name.strip() and label_key(name) in followed
        )
        yield next(found, "")
