"""Pages that passers-by share for a few seconds. Only the event loop uses them.

Such a page depends on the rail's variant and on the body of the request, and on nobody's history.
Only the counts behind it grow old: any other change to the site ends its time at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
import xxhash
from cachetools import TTLCache

from service.catalogue.served import Served
from service.public.schemas import PublicItem, RailRequest

SECONDS, MOST_BYTES, ENTRY_BYTES = 5, 2**24, 2000
FIELDS = "rail", "variant", "current", "next_cursor"
ITEM_FIELDS = [*PublicItem.model_fields]


class Page(NamedTuple):
    """All of a browser's answer that is the same for whoever gets it."""

    fields: dict[str, Any]
    items: bytes
    ids: list[str]
    served: Served | None
    """For the learner."""
    until: float
    """When an article, a pin or a boost next begins or ends."""

    @classmethod
    def of(cls, answer: dict[str, Any], keys: list[str]) -> "Page":
        """A browser sees only these `keys` of an article's metadata."""
        items = [{name: item[name] for name in ITEM_FIELDS} for item in answer["items"]]
        for item in items:
            item["metadata"] = {
                key: item["metadata"][key] for key in keys if key in item["metadata"]
            }
        fields = {name: answer[name] for name in FIELDS if name in answer}
        ids = [item["id"] for item in items]
        return cls(fields, orjson.dumps(items), ids, *answer.get("shared", (None, 0)))


class SharedPages:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._pages: TTLCache[bytes, tuple[float, Page]] = TTLCache(
            MOST_BYTES, SECONDS, clock, lambda entry: ENTRY_BYTES + len(entry[1].items)
        )

    @staticmethod
    def key_of(body: RailRequest, variant: str | None, edition: int) -> bytes:
        """`edition` is the worker's, from before the page is filled."""
        return xxhash.xxh3_128_digest(f"{edition} {body.model_dump_json()} {variant}".encode())

    def get(self, key: bytes) -> Page | None:
        since, page = self._pages.get(key, (0, None))
        return page if page and since <= self._clock() < page.until else None

    def put(self, key: bytes, page: Page) -> None:
        if len(page.items) < MOST_BYTES // 4:
            self._pages[key] = self._clock(), page
