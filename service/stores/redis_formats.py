"""The steps from each format of the Redis store to the next. `format` in `meta` holds it.

A step goes a page at a time, and keeps its place in Redis. So any number of workers may run it
together, and the next one goes on from where a killed one stopped.
"""

import logging
from collections.abc import Callable
from typing import Any

import orjson

from model_store.feed.events import attention
from service.stores.base import PAGE, Event, check_format
from service.stores.redis_link import META, PREFIX, Link

log = logging.getLogger("gateformer")


def migrate(link: Link) -> None:
    with link.client(patient=True) as client:
        while (found := int(client.hget(META, "format") or 0)) in STEPS:
            log.warning("upgrading Redis from store format %d", found)
            STEPS[found](link, client)
    check_format(found, "Redis")


def _recount(link: Link, client: Any) -> None:
    step = link.script("events.lua", "format2.lua")
    place = step(args=[""])
    while place:
        entries = client.xrange(PREFIX + "events", b"(" + place, count=PAGE)
        events = (Event(*orjson.loads(fields[b"event"])) for _, fields in entries)
        place = step(args=[place, *(attention(event.position) for event in events)])


STEPS: dict[int, Callable[[Link, Any], None]] = {1: _recount}
"""By the format that each starts from."""
