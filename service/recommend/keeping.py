"""What the learner will need of a request: its page and, while the site's views teach, the rivals.

A followed article is in no contest, since its clicks would be credited to the other terms.
"""

import numpy as np

from model_store.events.outcomes import key_of_visit
from model_store.feed import variety
from service.catalogue.served import Served
from service.catalogue.site import Site
from service.ranking.page_builder import Ranking
from service.ranking.scoring import Scorer, Scores
from service.recommend.job import Job

RIVALS = 120
"""The candidates that are kept, for the reader's next view to choose among."""


def keep(site: Site, job: Job, scorer: Scorer, ranking: Ranking, ids: list[str]) -> Served | None:
    """Returns the page, if it was wanted."""
    if "appeal" not in scorer.ranker.names:
        return None
    catalogue, follow, page = site.catalogue, scorer.asked.get("follow"), None

    def served(scores: Scores, with_variety: bool) -> Served:
        values = scores.values.astype(np.float32)
        values[:, -1] *= with_variety
        return Served(job.clock, catalogue.keys[scores.rows], values, scorer.ranker)

    if job.is_shared or site.kept.pages.takes(job.clock):
        page = served(ranking.scores, scorer.variety == variety.DEFAULT)  # any other is a wish
        both = zip(ids, ranking.scores.rows.tolist(), strict=True)
        page.ids = ["" if follow is not None and follow[row] else id_ for id_, row in both]
        page.rail, page.first = job.query.rail or "", ranking.first
        page.current = "" if scorer.reader.current is None else job.current or ""
        site.kept.note_page(job.request_id, page, job.clock)
    user_id, candidates = job.query.user_id, site.kept.candidates
    teaches = job.query.candidates is None and site.learned.worth_of_a_view
    if user_id is not None and teaches and candidates.takes(job.clock):
        rivals = ranking.candidates
        if follow is not None:
            rivals = rivals.taken(np.flatnonzero(follow[rivals.rows] == 0))
        key = key_of_visit(user_id, job.last_read)
        candidates.put(key, served(rivals.taken(slice(RIVALS)), False))
    return page
