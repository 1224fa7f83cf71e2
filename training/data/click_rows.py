"""The rows of a click log, cleaned."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from training.data.own_files import FileOptions
from training.data.times import parse_times

Clicks = list[tuple[str, str, float]]
"""Each is a user_id, an article_id and seconds since 1970."""


@contextmanager
def clicks_in_order(
    paths: Sequence[Path], options: FileOptions, batch: int, ids: Collection[str] | None = None
) -> Iterator[tuple[int, Iterator[Clicks]]]:
    """How many distinct clicks there are, and batches of them, oldest first.

    With `ids`, a click is matched to one of those articles as `fit` matches it, or is skipped.
    """
    (path,) = paths
    with options.table(path, ["user_id", "article_id", "timestamp"], ["clicked"]) as table:
        table.load("raw", "FROM source WHERE NOT blank")
        parse_times(table, "raw", "timestamp", options.time_format)
        table.db.execute(
            """CREATE TABLE ordered AS SELECT user_id, article_id, seconds
            FROM raw JOIN times ON timestamp = text
            WHERE user_id IS NOT NULL AND coalesce(clicked::BOOL, true)
                AND ($ids::TEXT[] IS NULL OR article_id IN (SELECT unnest($ids::TEXT[])))
            GROUP BY ALL ORDER BY seconds, min(raw.rowid)""",
            {"ids": None if ids is None else list(ids)},
        )
        ((count,),) = table.run("SELECT count(*) FROM ordered")
        rows = table.db.execute("FROM ordered")
        yield count, iter(lambda: rows.fetchmany(batch), [])
