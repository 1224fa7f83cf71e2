"""Write the stored articles and events as articles.jsonl and clicks.jsonl, which fit reads."""

import argparse
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson

from gateformer.errors import InputError, warn
from gateformer.files.tables import scratch_database
from gateformer.scratch import scratch_folder
from model_store.events.state import ReaderState
from model_store.files import written_whole
from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import open_existing_store
from service.stores.backups import in_this_format
from service.stores.base import FORMAT, REVISED, Store, TableRows
from service.stores.batches import unpacked

ARTICLES, CLICKS = "articles.jsonl", "clicks.jsonl"

# A history outlives its events, so its rows stand among them with no type. An unset time that
# an older release stored becomes the time of arrival, which only an event still knows. What
# added nothing to the feed's counts must add nothing to a model.
EVENTS = """
CREATE TABLE events AS
WITH stored AS (
    SELECT row_number() OVER () AS row, * FROM read_ndjson($file, columns = {
        received_at: 'DOUBLE', type: 'TEXT', user_id: 'TEXT', article_id: 'TEXT', "at": 'DOUBLE',
        position: 'INT', request_id: 'TEXT', uncounted: 'BOOL', seconds: 'DOUBLE'}))
SELECT row, nullif(user_id, '') AS user_id, article_id, position, request_id,
    coalesce(type, 'click') AS event_type, event_type = 'click' AS clicked,
    stored.seconds AS read_time, if("at" > 0, "at", received_at) AS seconds
FROM stored
QUALIFY uncounted IS NOT TRUE AND (type IS NOT NULL
    OR count(*) FILTER (type = 'click') OVER (PARTITION BY user_id, article_id, "at") = 0)
"""
# An impression is the events that share a request id or, lacking one, a reader and an instant.
LINES = """
SELECT to_json({
    user_id: user_id,
    article_id: article_id,
    timestamp: strftime(make_timestamp((seconds * 1e6)::BIGINT), '%Y-%m-%dT%H:%M:%S.%fZ'),
    event_type: event_type,
    clicked: clicked,
    impression_id: coalesce(
        request_id, if(event_type = 'impression' AND user_id NOTNULL, 'at ' || seconds, NULL)),
    position: position,
    request_id: request_id,
    seconds: read_time})
FROM events WHERE seconds IS NOT NULL ORDER BY seconds, row
"""
COUNTS = """
SELECT count(seconds), count(*) - count(seconds), (
    SELECT count(DISTINCT (user_id, article_id)) - count(DISTINCT user_id) FROM events
    WHERE clicked AND user_id NOTNULL AND seconds NOTNULL)
FROM events
"""


class Exported(NamedTuple):
    articles: int
    events: int
    undated: int
    """Clicks that were left out, since no time is known for them."""
    later_clicks: int
    """Those after a reader's first article, which are the ones that a model learns from."""


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_flags(parser, StoreSettings)
    args = parser.parse_args(argv)
    wrote = export_from(from_flags(args, StoreSettings), args.out)
    if wrote.undated:
        warn(f"{wrote.undated} old clicks have no time, and were left out")
    files = ["--articles", str(args.out / ARTICLES)]
    files += ["--clicks", str(args.out / CLICKS)] if wrote.events else []
    print(f"Wrote {wrote.articles} articles and {wrote.events} events. Train on them with:")
    print(shlex.join(["gateformer", "fit", *files, "--out", "models"]))


def export_from(settings: StoreSettings, out: Path) -> Exported:
    where = settings.state, settings.redis, settings.namespace
    with closing(open_existing_store(*where, older=True)) as store:
        return export(store, out)


def export(store: Store, out: Path) -> Exported:
    """A line for each event. They are sorted on disk, so they may be larger than memory."""
    if store.format() == FORMAT and not store.head().number:
        raise InputError("the store is empty, so there is nothing to export")
    out.mkdir(0o700, parents=True, exist_ok=True)
    with (
        written_whole(out / ARTICLES, private=True) as article_file,
        written_whole(out / CLICKS, private=True) as click_file,
        scratch_folder() as folder,
        scratch_database() as db,
    ):
        with (raw := folder / "events.jsonl").open("wb") as event_file:
            contents = in_this_format(
                store.dump(["articles", "readers", "batches"]), store.format()
            )
            articles = _unload(contents, article_file, event_file)
        db.execute(EVENTS, {"file": str(raw)})
        (counts,) = db.execute(COUNTS).fetchall()
        rows = db.execute(LINES)
        while page := rows.fetchmany(10_000):
            click_file.write("".join(f"{line}\n" for (line,) in page).encode())
    return Exported(articles, *counts)


def _unload(contents: Iterable[TableRows], article_file: BinaryIO, event_file: BinaryIO) -> int:
    """Returns the number of articles."""
    ids = set()
    for table, rows in contents:
        if table == "articles":
            for id_, _, _, body in rows:
                if id_ not in ids:  # a scan of Redis may give one twice
                    ids.add(id_)
                    (fields := orjson.loads(body)).pop(REVISED, None)
                    article_file.write(orjson.dumps(fields) + b"\n")
        else:
            event_file.writelines(orjson.dumps(record) + b"\n" for record in _records(table, rows))
    return len(ids)


def _records(table: str, rows: Sequence[Sequence[Any]]) -> Iterator[dict[str, Any]]:
    for user_id, received_at, body in rows if table == "batches" else ():
        for event in unpacked(user_id, body):
            if event.is_traffic or event.type == "dwell":
                yield event._asdict() | {"received_at": received_at}
    for user_id, _, lasting, _ in rows if table == "readers" else ():
        for article_id, at in ReaderState(lasting).lasting.history:
            yield {"user_id": user_id, "article_id": article_id, "at": at}
