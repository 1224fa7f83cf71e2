"""A column of times. Each distinct text is read once."""

import math

from gateformer.files.formats import literal
from gateformer.files.tables import ODD, Table
from gateformer.wire.times import FOREVER, AmbiguousDay, read_time, unless_stand_in

OVER_12, UP_TO_12 = r"(1[3-9]|2\d|3[01])", "(0?[1-9]|1[012])"
AMBIGUOUS, UNREADABLE = -math.inf, math.inf
WHICH_FIRST = (
    "'{}' is ambiguous, as the day or the month may come first; say which with --time-format, such"
    " as '%d/%m/%Y %H:%M', or use ISO 8601"
)
USE_ISO = (
    "cannot read the time '{}'; use ISO 8601 (2024-04-03T09:30:00Z) or epoch seconds, or give"
    " --time-format"
)


def parse_times(table: Table, column: str) -> None:
    """Make the table `<column>_times(text, seconds)`, with NULL for a time that is unset."""
    day_first = _day_comes_first(table, column)

    def seconds(text: str) -> float | None:
        try:
            time = unless_stand_in(read_time(text, day_first))
        except ValueError as error:
            return AMBIGUOUS if isinstance(error, AmbiguousDay) else UNREADABLE
        return time.timestamp() if time and time < FOREVER else None

    layout = table.options.time_format
    text = f"coalesce(try_strptime(text, {literal(layout)})::TEXT, text)" if layout else "text"
    table.run(
        f"""CREATE TABLE {column}_times AS
        SELECT text, {table.call(seconds, text, "DOUBLE")} AS seconds
        FROM (SELECT DISTINCT {column} AS text FROM kept)"""
    )
    gives = f"{column} IN (SELECT text FROM {column}_times WHERE seconds = '{{}}')".format
    table.refuse(gives(AMBIGUOUS), f"{column}: {WHICH_FIRST}", column)
    table.skip(ODD, gives(UNREADABLE), f"{column}: {USE_ISO}", column)


def _day_comes_first(table: Table, column: str) -> bool | None:
    """Known if the column holds a date such as 13/04/2024, and none in the other order."""
    days, months = (
        table.holds(rf"regexp_matches({column}, '(^|\s){first}[/-]{second}[/-]\d{{4}}')")
        for first, second in [(OVER_12, UP_TO_12), (UP_TO_12, OVER_12)]
    )
    return days if days != months else None
