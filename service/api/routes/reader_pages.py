"""What is held on a reader, as one list cut into pages: clicks, dismissals, then events."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from gateformer.wire.article import moment
from gateformer.wire.schemas import ReportedEvent
from service.stores.base import Store
from service.stores.events import Events

MOST_ROWS, MOST_BYTES = 20_000, 8 * 2**20


def reader_page(store: Store, user_id: str, start: int) -> bytes | None:
    """A `StoredReader` as JSON, or None if nothing is held."""
    page: dict[str, Any] = {"user_id": user_id, "history": [], "events": []}
    size = 0
    for taken, (name, row) in enumerate(_rows(Events(store), user_id, start)):
        if taken == MOST_ROWS or size > MOST_BYTES:
            page["next_cursor"] = str(start + taken)
            break
        size += len(text := orjson.dumps(row, option=orjson.OPT_UTC_Z))
        page.setdefault(name, []).append(orjson.Fragment(text))
    # Their part in tests, and what they were mailed, outlast the events that listed it.
    return orjson.dumps(page) if size or start or store.state(user_id).lasting else None


def _rows(events: Events, user_id: str, start: int) -> Iterator[tuple[str, Any]]:
    clicks, _, dismissed = events.reader(user_id)
    lasting: list[tuple[str, Any]] = [
        *(("history", {"article_id": id_, "at": moment(at)}) for id_, at in clicks),
        *(("dismissed", id_) for id_ in dismissed),
    ]
    yield from islice(lasting, start, None)
    for event in events.of(user_id, max(start - len(lasting), 0)):
        row = event._asdict() | {"at": moment(event.at), "article_id": event.article_id or None}
        lacking = {name for name in ("name", "seconds") if row[name] is None}
        fields = (name for name in ReportedEvent.model_fields if name not in lacking)
        yield "events", {name: row[name] for name in fields}
