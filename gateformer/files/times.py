"""A column of times. Each distinct text is read once."""

from itertools import chain

import numpy as np

from gateformer.files.formats import literal
from gateformer.files.tables import ODD, Table
from gateformer.wire.times import FOREVER, PLAIN_ISO, AmbiguousDay, read_time, unless_stand_in

PLAIN_COMPACT = r"20\d{12}"
PLAIN_EPOCH = r"1[0-8]\d{8}(\d{3})?(\d{3})?(\d{3})?(\.\d+)?"
"""From 2001 to 2030, where no such number is also a compact date."""
OVER_12, UP_TO_12 = r"(1[3-9]|2\d|3[01])", "(0?[1-9]|1[012])"
BATCH = 100_000
UNSET, UNREADABLE = -np.inf, np.inf


def parse_times(table: Table, column: str) -> None:
    """Make the table `<column>_times(text, seconds)`, with NULL for a time that is unset.

    A row whose time cannot be read is odd. DuckDB converts the forms that large logs are
    mostly in, as `read_time` would but faster.
    """
    times, layout = f"{column}_times", table.options.time_format
    given = f"epoch(try_strptime(text, {literal(layout)}))" if layout else "NULL"
    table.run(
        f"""CREATE TABLE {times} AS
        SELECT text, row, nullif(coalesce({given}, CASE
            WHEN regexp_full_match(text, '{PLAIN_ISO.pattern}')
                THEN epoch(TRY_CAST(text AS TIMESTAMPTZ))
            WHEN regexp_full_match(text, '{PLAIN_COMPACT}')
                THEN epoch(try_strptime(text, '%Y%m%d%H%M%S'))
            WHEN regexp_full_match(text, '{PLAIN_EPOCH}')
                THEN text::DOUBLE / 10 ** (len(split_part(text, '.', 1)) - 10) END), 0) AS seconds
        FROM (SELECT {column} AS text, min(row) AS row FROM kept
            WHERE {column} NOTNULL GROUP BY 1)"""
    )
    _read_the_rest(table, times, column)
    table.skip(
        ODD,
        f"{column} IN (SELECT text FROM {times} WHERE seconds = '{UNREADABLE}')",
        f"""'{column}: cannot read the time ''' || left({column}, 60) || '''; use ISO 8601'
            || ' (2024-04-03T09:30:00Z) or epoch seconds, or give --time-format'""",
    )
    # A database's last day stands for no time.
    table.run(
        f"""UPDATE {times} SET seconds = NULL
        WHERE seconds = '{UNSET}' OR seconds >= {FOREVER.timestamp()}"""
    )


def _read_the_rest(table: Table, times: str, column: str) -> None:
    day_first = _day_comes_first(table, times)

    def seconds(row: int, text: str) -> float:
        try:
            time = unless_stand_in(read_time(text, day_first))
        except AmbiguousDay:
            table.refuse(
                row,
                f"{column}: {text!r} is ambiguous, as the day or the month may come first; say"
                " which with --time-format, such as '%d/%m/%Y %H:%M', or use ISO 8601",
            )
        except ValueError:
            return UNREADABLE
        return time.timestamp() if time else UNSET

    rest = table.db.execute(f"SELECT row, text FROM {times} WHERE seconds IS NULL ORDER BY row")
    rows = chain.from_iterable(iter(lambda: rest.fetchmany(BATCH), []))
    read = np.fromiter(((row, seconds(row, text)) for row, text in rows), "i8,f8")
    table.db.register("read", {"row": read["f0"].copy(), "seconds": read["f1"].copy()})
    table.run(f"UPDATE {times} SET seconds = read.seconds FROM read WHERE {times}.row = read.row")


def _day_comes_first(table: Table, times: str) -> bool | None:
    """Known if the column holds a date such as 13/04/2024, and none in the other order."""

    def holds(first: str, second: str) -> bool:
        date = rf"(^|\s){first}[/-]{second}[/-]\d{{4}}"
        found = f"FROM {times} WHERE seconds IS NULL AND regexp_matches(text, '{date}') LIMIT 1"
        return bool(table.run(found))

    days, months = holds(OVER_12, UP_TO_12), holds(UP_TO_12, OVER_12)
    return days if days != months else None
