"""Leave out of an answer what would list a reader's stored clicks and dismissals."""

from dataclasses import replace

from service.catalogue.catalogue import Catalogue
from service.ranking.page_builder import Ranking
from service.ranking.stories import Stories
from service.recommend.history import History


def discreet(catalogue: Catalogue, ranking: Ranking, history: History, read: Stories) -> Ranking:
    """`dropped` keeps only what follows from the request. `read` were kept off the page.

    Such a candidate then looks like any other that fell below the top k. Every rule that the
    request names is tried before those that read the store, so its reasons give nothing away.
    """
    clicked = Stories(catalogue, read.rows[: history.clicks])
    given = Stories(catalogue, read.rows[history.clicks :], read.inline)
    copies = [row for row, why in ranking.dropped.items() if why == "duplicate"]
    hidden = {row for row in copies if clicked.tell(row) and not given.tell(row)}
    given_rows = set(given.rows.tolist())
    dropped = {
        row: why
        for row, why in ranking.dropped.items()
        if not (why == "dismissed" or (why == "read" and row not in given_rows) or row in hidden)
    }
    return replace(ranking, dropped=dropped)
