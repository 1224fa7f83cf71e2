"""What came of a page, for the worker that filled it. These increments are logged, not stored.

A key says which page it may have been, and a name is `TYPE POSITION ARTICLE`. The type `view` is
a click that was none of ours, and its key says whose last page it followed.
"""

from functools import lru_cache

from model_store.events.kinds import Event, Increment
from model_store.events.state import Recent, digest
from model_store.feed.counts import BUCKET, DAY

OUTCOMES = "outcomes"
DAILY_SAY, SAY_OF_CLICK = 600, 10
"""One reader teaches so much in a day, of which an impression takes 1."""


@lru_cache(64)
def key_of_page(request_id: str) -> str:
    """Without what follows a rail's mark."""
    return digest("~".join(request_id.split("~")[:4]))


def key_of_visit(user_id: str, last_read: str) -> str:
    """So short that it fits countless readers, and the log still names none."""
    return digest(f"{user_id} {last_read}")[:6]


def outcome(recent: Recent, event: Event, last_read: str = "") -> list[Increment]:
    day = int(event.at // DAY)
    if not recent.said or day > recent.said[0]:
        recent.said = [day, 0]
    if recent.said[1] >= DAILY_SAY:
        return []
    recent.said[1] += SAY_OF_CLICK if event.type == "click" else 1
    if event.request_id is None:
        key, kind = key_of_visit(event.user_id, last_read), "view"
    else:
        key, kind = key_of_page(event.request_id), event.type
    name = f"{kind} {-1 if event.position is None else event.position} {event.article_id}"
    return [(OUTCOMES, int(event.at // BUCKET) * BUCKET, key, name, 1)]
