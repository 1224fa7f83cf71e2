"""A log of past clicks, reported to a running service as the events that they were."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
import xxhash
from tqdm import tqdm

from gateformer.client import Client
from gateformer.commands.connection import calls_of
from gateformer.commands.held import catalogue
from gateformer.commands.source import tell_passed_over
from gateformer.errors import warn
from gateformer.files.click_rows import Clicks, clicks_in_order
from gateformer.files.tables import FileOptions
from gateformer.wire.article import MAX_ID, moment
from gateformer.wire.schemas import EventsStored

BATCH = 8000
"""Redis serves nobody else while it stores one, and SQLite writes fewer pages for a large one."""


def load_clicks(paths: Sequence[Path], options: FileOptions, client: Client) -> None:
    articles = [(article.id, article.url) for article in catalogue(client)]
    if not articles:
        warn("the service holds no articles to match the ids with")
    stored, duplicates = Counter[str](), Counter[str]()
    with (
        clicks_in_order(paths, options, BATCH, articles or None) as (count, batches),
        tqdm(desc="load clicks", total=count, unit_scale=True, disable=None) as bar,
    ):
        calls = chain.from_iterable(_calls(some, options) for some in batches)
        for kind, answer in _reported(calls, client):
            stored[kind] += answer.stored
            duplicates[kind] += answer.duplicates
            options.skipped[f"{kind}s refused, as too many articles are missing"] += answer.refused
            if kind == "click":
                bar.update(answer.stored + answer.duplicates + answer.refused)
    tell_passed_over(name := ", ".join(map(str, paths)), options)
    for kind in sorted({"click", *stored}):
        said = f"{stored[kind]} {kind}s stored, {duplicates[kind]} already there"
        print(f"{name}: {said}", flush=True)


def _calls(clicks: Clicks, options: FileOptions) -> Iterator[list[dict[str, Any]]]:
    """Those for the clicks, and then those for their reading times."""
    events, dwells = [], []
    for user_id, article_id, at, seconds in clicks:
        if not 0 < at <= time.time():  # the service would date it now
            options.skipped["clicks dated in the future or before 1970"] += 1
        elif len(user_id) > MAX_ID:  # and would refuse the whole call for this one
            options.skipped["clicks with too long a user_id"] += 1
        else:
            events.append(event := _event(user_id, article_id, at))
            if seconds is not None:
                id_ = f"{event['event_id']}-dwell"
                dwells.append(event | {"type": "dwell", "seconds": seconds, "event_id": id_})
    return chain(calls_of(events, BATCH, orjson.dumps), calls_of(dwells, BATCH, orjson.dumps))


def _reported(
    calls: Iterable[list[dict[str, Any]]], client: Client
) -> Iterator[tuple[str, EventsStored]]:
    """The service reads one call while it stores another. A reader's clicks still come in order."""

    def report(events: list[dict[str, Any]]) -> tuple[str, EventsStored]:
        return events[0]["type"], client.report(events)

    with ThreadPoolExecutor(2) as threads:
        sending: deque[tuple[set[str], Future[tuple[str, EventsStored]]]] = deque()
        for events in calls:
            readers = {event["user_id"] for event in events}
            while len(sending) == 2 or (sending and sending[-1][0] & readers):
                yield sending.popleft()[1].result()
            sending.append((readers, threads.submit(report, events)))
        yield from (answer.result() for _, answer in sending)


def _event(user_id: str, article_id: str, seconds: float) -> dict[str, Any]:
    """Its id comes from all that it says, so that any file which repeats it adds nothing.

    The time leads, so that the store's index of ids is written nearly in order.
    """
    digest = xxhash.xxh3_64_hexdigest(orjson.dumps((user_id, article_id)))
    return {
        "type": "click",
        "user_id": user_id,
        "article_id": article_id,
        "at": moment(seconds),
        "event_id": f"{round(seconds * 1000):x}-{digest}",
    }
