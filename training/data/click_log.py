"""A file of clicks, and perhaps of what was shown, as histories and slates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateformer.files.click_rows import click_rows, has_single_events
from gateformer.files.paths import Paths
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from training.data.dataset import Dataset, Ragged
from training.data.event_log import EventLog

# Ids become numbers and 64-bit hashes, to stay small.
EVENTS = """
CREATE TABLE events AS
SELECT *, hash(reader, if(loose, hash(seconds), named)) AS impression
FROM (SELECT row, reader, article, seconds, clicked, served, position,
        impression_id IS NULL AS loose, hash(impression_id) AS named
    FROM log JOIN (SELECT user_id, row_number() OVER (ORDER BY hash(user_id)) - 1 AS reader
        FROM log WHERE user_id NOTNULL GROUP BY user_id) USING (user_id))
"""
# A passer-by's event adds to the counts as a reader of its own, and is in no slate or history.
SINGLE_EVENTS = """
SELECT seconds, reader, article, clicked, served, position FROM (
    FROM events UNION ALL BY NAME
    SELECT *, (SELECT max(reader) FROM events) + row_number() OVER (ORDER BY row) AS reader
    FROM (SELECT row, seconds, article, clicked, served, position FROM log WHERE user_id IS NULL))
ORDER BY row
"""
# The page view that follows a click on our page is that same click.
ECHOES = """
DELETE FROM events WHERE rowid IN (
    SELECT later.rowid FROM (SELECT rowid, * FROM events WHERE clicked AND NOT served) later
    ASOF JOIN (FROM events WHERE clicked AND served) own ON later.reader = own.reader
        AND later.article = own.article AND later.seconds >= own.seconds
    WHERE later.seconds - own.seconds <= 3600)
"""
# A click that names no impression joins the site's last that showed its article within the hour.
# One on our own page would have had its request id.
ANSWERS = """
UPDATE events SET impression = answered.impression FROM (
    SELECT click.rowid AS click, shown.impression
    FROM (SELECT rowid, * FROM events WHERE clicked AND loose) click
    ASOF JOIN (FROM events WHERE NOT clicked AND NOT served) shown
        ON click.reader = shown.reader AND click.article = shown.article
        AND click.seconds >= shown.seconds
    WHERE click.seconds - shown.seconds <= 3600) answered
WHERE events.rowid = answered.click
"""
PASSED_OVER = """
CREATE TABLE passed_over AS SELECT DISTINCT impression FROM (
    SELECT impression, article FROM events WHERE NOT clicked
    EXCEPT SELECT impression, article FROM events WHERE clicked)
"""
CLICKS = """
CREATE TABLE clicks AS
SELECT row_number() OVER (ORDER BY reader, seconds, row) - 1 AS place, *,
    count(*) OVER (PARTITION BY reader ORDER BY seconds)
        - count(*) OVER (PARTITION BY reader, seconds) AS earlier,
    rank() OVER (ORDER BY reader) - 1 AS start
FROM (SELECT reader, seconds, article, min(row) AS row, count(*) AS copies,
        bool_or(served) AS served, max(position) AS position,
        bool_and(impression NOT IN (SELECT impression FROM passed_over)) AS alone
    FROM events WHERE clicked GROUP BY ALL)
"""
IMPRESSIONS = """
CREATE TABLE impressions AS
SELECT row_number() OVER (ORDER BY shown.seconds, row) - 1 AS number, impression, served,
    shown.seconds, shown.reader, coalesce(start, 0) AS start, coalesce(stop, 0) AS stop
FROM (SELECT impression, reader, min(seconds) AS seconds, min(row) AS row, bool_or(served) AS served
    FROM events GROUP BY ALL) shown
ASOF LEFT JOIN (SELECT reader, seconds, start, max(place) + 1 AS stop FROM clicks GROUP BY ALL) past
    ON shown.reader = past.reader AND shown.seconds > past.seconds
"""
# An article may be logged as shown and again as clicked.
ENTRIES = """
SELECT number::INT AS number, article, bool_or(clicked) AS clicked, max(position) AS position
FROM events JOIN impressions USING (impression) GROUP BY 1, 2 ORDER BY 1, 2
"""


@dataclass(frozen=True)
class ClickLog:
    """Both sets share their readers' numbers, and the array that holds their histories."""

    impressions: Dataset
    """Rows that share a reader and an impression id or, lacking one, a time."""
    clicks: Dataset
    """Each click as a slate of its own, by reader and then time."""
    alone: NDArray[np.bool_]
    """Which clicks' impressions have no unclicked article, as with a page view."""


def read_clicks(
    paths: Paths, articles: list[Article], options: FileOptions, timed: bool
) -> ClickLog:
    """A history holds strictly earlier clicks. Unless `timed`, row order may stand for time."""
    known = [(article.id, article.url) for article in articles]
    with click_rows(paths, options, known, timed, passers_by=True) as table:
        table.run(EVENTS)
        are_single = has_single_events(table)
        events = EventLog(*table.arrays(SINGLE_EVENTS).values()) if are_single else None
        ((echoes,),) = table.run(ECHOES)
        table.run(";".join([ANSWERS, PASSED_OVER, CLICKS, IMPRESSIONS]))
        ((copies,),) = table.run("SELECT sum(copies - 1) FROM clicks")
        ((readers,),) = table.run("SELECT count(DISTINCT reader) FROM events")
        options.skipped["repeated clicks"] += copies + echoes
        placed = "position" in table.headers
        clicks = table.arrays(
            """SELECT reader, seconds, start, start + earlier AS stop, served, alone,
            place AS number, article, true AS clicked, position FROM clicks ORDER BY place"""
        )
        shown = table.arrays("SELECT * EXCLUDE impression FROM impressions ORDER BY number")
        entries = table.arrays(ENTRIES)

    def dataset(rows: dict[str, Any], entries: dict[str, Any]) -> Dataset:
        offsets = np.append(0, np.bincount(entries["number"]).cumsum())
        return Dataset(
            articles,
            rows["seconds"],
            Ragged(clicks["article"], rows["start"], rows["stop"]),
            Ragged.packed(entries["article"], offsets),
            Ragged.packed(entries["clicked"], offsets),
            found={"readers": readers, "clicks": len(clicks["article"])},
            readers=rows["reader"],
            served=rows["served"] if rows["served"].any() else None,
            positions=Ragged.packed(entries["position"], offsets) if placed else None,
            events=events,
        )

    return ClickLog(dataset(shown, entries), dataset(clicks, clicks), clicks["alone"])
