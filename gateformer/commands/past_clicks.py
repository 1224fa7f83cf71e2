"""A log of past clicks, reported to a running service as the events that they were."""

import json
import sys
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
from gateformer.commands.held import catalogue
from gateformer.files.click_rows import Clicks, clicks_in_order
from gateformer.files.tables import FileOptions
from gateformer.wire.article import MAX_ID, moment
from gateformer.wire.schemas import EventsStored

BATCH = 8000
"""Redis serves nobody else while it stores one, and SQLite writes fewer pages for a large one."""
MOST_BYTES = 7 * 2**20


def load_clicks(paths: Sequence[Path], options: FileOptions, client: Client) -> None:
    articles = [(article.id, article.url) for article in catalogue(client)]
    if not articles:
        print("warning: the service holds no articles to match the ids with", file=sys.stderr)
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
    name = ", ".join(map(str, paths))
    if +options.skipped or options.ignored_columns:
        print(f"{name}: {json.dumps(options.passed_over())}", file=sys.stderr)
    for kind in sorted({"click", *stored}):
        said = f"{stored[kind]} {kind}s stored, {duplicates[kind]} already there"
        print(f"{name}: {said}", flush=True)


def _calls(clicks: Clicks, options: FileOptions) -> Iterator[list[dict[str, Any]]]:
    """Those for the clicks, and then those for their reading times."""
    sound = [
        (_event(user_id, article_id, at), seconds)
        for user_id, article_id, at, seconds in clicks
        if _is_sound(user_id, at, options)
    ]
    yield from _fitting([event for event, _ in sound])
    dwells = [
        event | {"type": "dwell", "seconds": seconds, "event_id": f"{event['event_id']}-dwell"}
        for event, seconds in sound
        if seconds is not None
    ]
    yield from _fitting(dwells)


def _fitting(events: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Long ids may make them too large for one body."""
    if len(orjson.dumps(events)) > MOST_BYTES:
        yield from _fitting(events[: len(events) // 2])
        yield from _fitting(events[len(events) // 2 :])
    elif events:
        yield events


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


def _is_sound(user_id: str, seconds: float, options: FileOptions) -> bool:
    """Counts one that the service would date now, or for which it would refuse the batch."""
    if not 0 < seconds <= time.time():
        options.skipped["clicks dated in the future or before 1970"] += 1
    elif len(user_id) > MAX_ID:
        options.skipped["clicks with too long a user_id"] += 1
    else:
        return True
    return False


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
