"""Write the stored articles and events as articles.jsonl and clicks.jsonl, which fit reads."""

import argparse
import shlex
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, NamedTuple

import orjson

from gateformer.files.tables import scratch_database
from gateformer.scratch import scratch_folder
from model_store.files import written_whole
from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import open_existing_store
from service.stores.base import TABLES, Store, TableRows

ARTICLES, CLICKS = "articles.jsonl", "clicks.jsonl"

# A history outlives its events, so its rows stand among them with no type. An unset time that
# an older release stored becomes the time of arrival, which only an event still knows.
EVENTS = """
CREATE TABLE events AS
WITH stored AS (
    SELECT row_number() OVER () AS row, * FROM read_ndjson($file, columns = {
        received_at: 'DOUBLE', type: 'TEXT', user_id: 'TEXT', article_id: 'TEXT', "at": 'DOUBLE',
        position: 'INT', request_id: 'TEXT'}))
SELECT row, user_id, article_id, position, request_id,
    type IS DISTINCT FROM 'impression' AS clicked,
    if("at" > 0, "at", received_at) AS seconds
FROM stored
QUALIFY type IS NOT NULL
    OR count(*) FILTER (type = 'click') OVER (PARTITION BY user_id, article_id, "at") = 0
"""
# An impression is the events that share a request id or, lacking one, an instant. A page view,
# which is a click with neither, joins the reader's last other event on that article in the hour.
LINES = """
WITH named AS (
    SELECT *, clicked AND request_id IS NULL AS page_view,
        coalesce(request_id, 'at ' || seconds) AS name
    FROM events WHERE seconds IS NOT NULL),
joined AS (
    SELECT *, if(page_view AND seconds - max(if(page_view, NULL, seconds)) OVER earlier <= 3600,
        last_value(if(page_view, NULL, name) IGNORE NULLS) OVER earlier, name) AS impression
    FROM named WINDOW earlier AS (
        PARTITION BY user_id, article_id ORDER BY seconds, page_view, row
        ROWS UNBOUNDED PRECEDING)),
merged AS (
    SELECT user_id, article_id, impression, bool_or(clicked) AS clicked, min(row) AS row,
        coalesce(min(if(clicked, seconds, NULL)), min(seconds)) AS seconds,
        arg_min(position, row) AS position, bool_or(request_id IS NOT NULL) AS own
    FROM joined GROUP BY user_id, article_id, impression)
SELECT to_json({
    user_id: user_id,
    article_id: article_id,
    timestamp: strftime(make_timestamp((seconds * 1e6)::BIGINT), '%Y-%m-%dT%H:%M:%S.%fZ'),
    clicked: clicked,
    impression_id: impression,
    position: position,
    request_id: if(own, impression, NULL)})
FROM merged ORDER BY seconds, row
"""


class Exported(NamedTuple):
    articles: int
    events: int
    undated: int
    """Clicks that were left out, since no time is known for them."""


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_flags(parser, StoreSettings)
    args = parser.parse_args(argv)
    settings = from_flags(args, StoreSettings)
    with closing(open_existing_store(settings.state, settings.redis, settings.namespace)) as store:
        wrote = export(store, args.out)
    if wrote.undated:
        print(
            f"warning: {wrote.undated} old clicks have no time, and were left out", file=sys.stderr
        )
    files = ["--articles", str(args.out / ARTICLES)]
    files += ["--clicks", str(args.out / CLICKS)] if wrote.events else []
    print(f"Wrote {wrote.articles} articles and {wrote.events} events. Train on them with:")
    print(shlex.join(["gateformer", "fit", *files, "--out", "models"]))


def export(store: Store, out: Path) -> Exported:
    """The events are sorted and joined on disk, so they may be larger than memory."""
    with (
        written_whole(out / ARTICLES, private=True) as article_file,
        written_whole(out / CLICKS, private=True) as click_file,
        scratch_folder() as folder,
        scratch_database() as db,
    ):
        with (raw := folder / "events.jsonl").open("wb") as event_file:
            articles = _unload(store.dump(), article_file, event_file)
        db.execute(EVENTS, {"file": str(raw)})
        ((events, undated),) = db.execute(
            "SELECT count(seconds), count(*) - count(seconds) FROM events"
        ).fetchall()
        rows = db.execute(LINES)
        while page := rows.fetchmany(10_000):
            click_file.write("".join(f"{line}\n" for (line,) in page).encode())
    return Exported(articles, events, undated)


def _unload(contents: Iterable[TableRows], article_file: BinaryIO, event_file: BinaryIO) -> int:
    """Returns the number of articles."""
    ids = set()
    for table, rows in contents:
        columns = TABLES[table].split(", ")
        records = (dict(zip(columns, row, strict=True)) for row in rows)
        if table in ("events", "clicks"):
            traffic = (r for r in records if r.get("type") in ("impression", "click", None))
            event_file.writelines(orjson.dumps(record) + b"\n" for record in traffic)
        elif table == "articles":
            for article in records:
                if article["id"] not in ids:  # a scan of Redis may give one twice
                    ids.add(article["id"])
                    article_file.write(article["body"] + b"\n")
    return len(ids)
