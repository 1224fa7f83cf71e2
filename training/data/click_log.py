"""A file of clicks, and perhaps of what was shown, as histories and slates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from gateformer.errors import InputError
from gateformer.wire.article import Article
from training.data.dataset import Dataset, Ragged
from training.data.own_files import FileOptions
from training.data.tables import Table
from training.data.times import parse_times

CLICK_COLUMNS = ["user_id", "article_id", "timestamp", "clicked", "impression_id"]


@dataclass(frozen=True)
class ClickLog:
    impressions: Dataset
    """Rows that share a reader and an impression id or, lacking one, a time."""
    clicks: Dataset
    """Each click as a slate of its own, by reader and then time."""
    readers: NDArray[Any]
    """Of each click, a number."""


def read_clicks(path: Path, articles: list[Article], options: FileOptions, timed: bool) -> ClickLog:
    """A history holds strictly earlier clicks. Unless `timed`, row order may stand for time."""
    required = 3 if timed else 2
    with options.table(path, CLICK_COLUMNS[:required], CLICK_COLUMNS[required:]) as table:
        _load(table, articles, options)
        table.run(
            """CREATE TABLE clicks AS
            SELECT row_number() OVER (ORDER BY reader, seconds, row) - 1 AS place, *,
                count(*) OVER (PARTITION BY reader ORDER BY seconds)
                    - count(*) OVER (PARTITION BY reader, seconds) AS earlier,
                rank() OVER (ORDER BY reader) - 1 AS start
            FROM (SELECT reader, seconds, article, min(row) AS row, count(*) AS copies
                FROM log WHERE clicked GROUP BY ALL)"""
        )
        clicks = table.arrays("SELECT start, earlier, seconds, article FROM clicks ORDER BY place")
        if not len(clicks["article"]):
            raise InputError(f"{path} holds no click on a known article by a known reader")
        ((copies, readers),) = table.run(
            """SELECT sum(copies - 1), (SELECT count(DISTINCT reader) FROM raw WHERE known)
            FROM clicks"""
        )
        options.skipped["repeated clicks"] += copies
        shown, entries = _impressions(table)

    read, count = clicks["article"].astype(np.int32), len(clicks["article"])
    found = {"readers": readers, "clicks": count}
    alone, ones = np.arange(count + 1), np.ones(count, bool)
    single = Dataset(
        articles,
        clicks["seconds"],
        Ragged(read, clicks["start"], clicks["start"] + clicks["earlier"]),
        Ragged.packed(read, alone),
        Ragged.packed(ones, alone),
        found=found,
        readers=clicks["start"],
    )
    offsets = entries.searchsorted(np.arange(len(shown["seconds"]) + 1) << 32)
    low = entries.astype(np.uint32)
    slates, labels = (low >> 1).view(np.int32), (low & 1).astype(bool)
    whole = Dataset(
        articles,
        shown["seconds"],
        Ragged(read, shown["start"], shown["stop"]),
        Ragged.packed(slates, offsets),
        Ragged.packed(labels, offsets),
        found=found,
        readers=shown["reader"],
    )
    return ClickLog(whole, single, clicks["start"])


def _load(table: Table, articles: list[Article], options: FileOptions) -> None:
    """Make the view `log`, after checking every row. Ids become 64-bit hashes to stay small."""
    table.db.execute(
        """CREATE TABLE numbers AS SELECT unnest(ids) AS id, unnest(range(len(ids)))::INT AS article
        FROM (SELECT from_json(?, '["TEXT"]') AS ids)""",
        [orjson.dumps([article.id for article in articles]).decode()],
    )
    word = "clicked" if "clicked" in table.present else "'1'"
    timed = "timestamp" in table.present
    table.load(
        "raw",
        f"""SELECT blank, user_id IS NOT NULL AS known, hash(user_id) AS reader, timestamp,
            hash(article_id) AS article_key, hash(impression_id) AS shown,
            impression_id IS NULL AS loose,
            coalesce(TRY_CAST({word} AS BOOL),
                CASE {word} WHEN '1.0' THEN true WHEN '0.0' THEN false END) AS clicked
        FROM source""",
    )
    faults = {"clicked IS NULL": "clicked must be 1 or 0, true or false, yes or no"}
    if timed:
        faults["timestamp IS NULL"] = "timestamp is empty"
    for fault, cause in faults.items():
        ((row,),) = table.run(f"SELECT min(rowid) FROM raw WHERE {fault} AND NOT blank")
        if row is not None:
            table.refuse(row, cause)
    parse_times(table, "raw", "timestamp", options.time_format)

    table.run(
        f"""CREATE VIEW log AS
        SELECT *, xor(hash(reader), if(loose, hash(seconds), shown)) AS impression
        FROM (SELECT raw.rowid AS row, reader, article, clicked, shown, loose,
                {"seconds" if timed else "raw.rowid::DOUBLE"} AS seconds
            FROM raw JOIN numbers ON article_key = hash(id)
            {"JOIN times ON timestamp = text" * timed}
            WHERE known)"""
    )
    ((blank, anonymous, unknown),) = table.run(
        """SELECT count_if(blank), count_if(NOT known AND NOT blank), count_if(known AND id IS NULL)
        FROM raw LEFT JOIN numbers ON article_key = hash(id)"""
    )
    options.skipped.update(
        {
            "empty rows": blank,
            "rows with no user_id": anonymous,
            "rows of unknown articles": unknown,
        }
    )


def _impressions(table: Table) -> tuple[dict[str, NDArray[Any]], NDArray[np.int64]]:
    """Each impression's time and history, and each row as the bits `number, article, clicked`."""
    table.run(
        """CREATE TABLE impressions AS
        SELECT row_number() OVER (ORDER BY shown.seconds, row) - 1 AS number, impression,
            shown.seconds, shown.reader, coalesce(start, 0) AS start, coalesce(stop, 0) AS stop
        FROM (SELECT impression, reader, min(seconds) AS seconds, min(row) AS row
            FROM log GROUP BY ALL) shown
        ASOF LEFT JOIN (SELECT reader, seconds, start, max(place) + 1 AS stop
            FROM clicks GROUP BY ALL) past
            ON shown.reader = past.reader AND shown.seconds > past.seconds"""
    )
    entries = table.arrays(
        """SELECT number * 4294967296 + article::BIGINT * 2 + clicked::INT AS entry
        FROM log JOIN impressions USING (impression)"""
    )["entry"]
    entries.sort()
    # An article may be logged as shown and again as clicked. The click sorts last, and stays.
    last = np.append((entries[1:] ^ entries[:-1]) > 1, True)
    shown = table.arrays("SELECT seconds, reader, start, stop FROM impressions ORDER BY number")
    return shown, entries if last.all() else entries[last]
