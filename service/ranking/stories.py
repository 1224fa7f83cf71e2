"""Which articles are *one story*, so that whoever has met one need not meet the other."""

from collections.abc import Sequence

import numpy as np

from gateformer.wire.article import Article
from model_store.feed.counts import HOUR
from model_store.words import phrase
from service.catalogue.catalogue import Catalogue, headline_key
from service.runtimes.index import Rows

EDITION = 12 * HOUR
"""Articles under one headline that are so far apart are a series, such as each day's weather."""
TEXT_COMPARED, RUN, SHARED_RUNS = 240, 5, 0.35
"""Of so many characters, this share of the shorter text's runs of five must be in the other."""


class Stories:
    """Only the headline's words tell. Close meanings may be opposites, as "issued" and "lifted"."""

    def __init__(self, catalogue: Catalogue, rows: Rows, inline: Sequence[Article] = ()) -> None:
        self.rows, self.inline, self._catalogue = rows, inline, catalogue
        given = np.array([headline_key(article.title) for article in inline], np.uint64)
        self._headlines = np.append(catalogue.headlines[rows], given)
        self._known = set(self._headlines.tolist())

    def joined_by(self, rows: Rows) -> "Stories":
        return Stories(self._catalogue, np.append(self.rows, rows), self.inline)

    def tell(self, row: int) -> bool:
        """Whether one of these is this article's story."""
        catalogue = self._catalogue
        if (headline := catalogue.headlines.item(row)) not in self._known:
            return False
        same, count = np.flatnonzero(self._headlines == headline), len(self.rows)
        if not _are_apart(catalogue, self.rows[same[same < count]], row).all():
            return True
        dates = (self.inline[n - count].published_at for n in same[same >= count].tolist())
        return not all(
            d and abs(d.timestamp() - catalogue.published[row]) >= EDITION for d in dates
        )


def _are_apart(catalogue: Catalogue, rows: Rows, row: int) -> np.ndarray:
    """Undated articles go by when they were stored, which says nothing beside another's date."""
    comparable = np.isnan(catalogue.published[rows]) == np.isnan(catalogue.published[row])
    return comparable & (abs(catalogue.recency[rows] - catalogue.recency[row]) >= EDITION)


def are_worded_alike(catalogue: Catalogue, *rows: int) -> bool:
    """Of two whose vectors are close, as all are in a language that the model cannot read."""
    articles = map(catalogue.article, rows)
    texts = [f"{each['title']} {each.get('abstract', '')}"[:TEXT_COMPARED] for each in articles]
    one, other = (
        {text[at : at + RUN] for at in range(max(len(text) - RUN, 0) + 1)}
        for text in map(phrase, texts)
    )
    return len(one & other) >= SHARED_RUNS * min(len(one), len(other))
