"""Times as people's files hold them. One that could mean two things is refused."""

from training.data.tables import Table, literal

CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z"]
SPELLED_OUT = [
    day + clock
    for day in (
        "%d.%m.%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%d-%b-%Y",
        "%a, %d %b %Y",
    )
    for clock in CLOCKS
]
DAY_FIRST, MONTH_FIRST = ([day + clock for clock in CLOCKS] for day in ("%d/%m/%Y", "%m/%d/%Y"))

# Abbreviations such as CST or BST name several zones, and are left out.
ZONE = r"Z|[+-]\d\d(:?\d\d)?| UTC| \w+/[\w/]+"
ISO = r"\d{4}[-/]\d\d?[-/]\d\d?" + rf"([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?({ZONE})?)?"
SPACED_OFFSET = r"^(\d{4}.*) ([+-]\d\d:?\d\d)$"
NUMBER = r"\d+(\.\d+)?"
LOOKS_LIKE_A_DAY = r"[2-7]\d{4}(\.\d+)?|(19|20)\d\d(0[1-9]|1[012])[0-3]\d(\d{6})?"
"""A spreadsheet's count of days, or YYYYMMDD: as an epoch, either would be silently wrong."""
SLASHED = r"\d\d?[/-]\d\d?[/-]\d{4}( .*)?"


def parse_times(table: Table, rows: str, column: str, time_format: str | None) -> None:
    """Make the table `times(text, seconds)` of a column's distinct values, or refuse a row.

    A time without a zone is UTC. An epoch may be in seconds, milli-, micro- or nanoseconds.
    """
    given = f"epoch(try_strptime(text, {literal(time_format)}))" if time_format else "NULL"
    table.run(
        f"""CREATE OR REPLACE TABLE times AS
        SELECT text, row, coalesce({given}, CASE
            WHEN regexp_full_match(tidy, '{ISO}') THEN epoch(try(
                regexp_replace(tidy, '^([^:]*:\\d\\d)([Z+ -])', '\\1:00\\2')::TIMESTAMPTZ))
            WHEN regexp_full_match(text, '{LOOKS_LIKE_A_DAY}') THEN NULL
            WHEN regexp_full_match(text, '{NUMBER}') THEN text::DOUBLE / CASE
                WHEN text::DOUBLE < 1e11 THEN 1 WHEN text::DOUBLE < 1e14 THEN 1e3
                WHEN text::DOUBLE < 1e17 THEN 1e6 ELSE 1e9 END
            WHEN regexp_matches(text, '\\d{{4}}') THEN
                epoch(try_strptime(replace(tidy, ' UTC', ''), {SPELLED_OUT})) END) AS seconds
        FROM (SELECT *,
                replace(regexp_replace(text, '{SPACED_OFFSET}', '\\1\\2'), ' GMT', ' UTC') AS tidy
            FROM (SELECT {column} AS text, min(rowid) AS row FROM {rows}
                WHERE {column} IS NOT NULL GROUP BY 1))"""
    )
    _settle_day_and_month(table, column)
    unread = "seconds IS NULL OR seconds NOT BETWEEN -3e10 AND 1e11"
    for text, row in table.run(f"SELECT text, row FROM times WHERE {unread} ORDER BY row LIMIT 1"):
        table.refuse(
            row,
            f"{column}: cannot read the time {text[:60]!r}; use ISO 8601 (2024-04-03T09:30:00Z) or"
            " epoch seconds, or give --time-format",
        )


def _settle_day_and_month(table: Table, column: str) -> None:
    """Dates such as 03/04/2024 are read only if the column holds one that shows the order."""
    slashed = f"seconds IS NULL AND regexp_full_match(text, '{SLASHED}')"
    dates = r"regexp_replace(text, '^(\d+)-(\d+)-', '\1/\2/')"
    orders = [f"epoch(try_strptime({dates}, {formats}))" for formats in (DAY_FIRST, MONTH_FIRST)]
    ((day_first, month_first, text, row),) = table.run(
        f"""SELECT count({orders[0]}), count({orders[1]}), arg_min(text, row), min(row)
        FROM times WHERE {slashed}"""
    )
    if day_first and day_first == month_first:
        table.refuse(
            row,
            f"{column}: {text!r} is ambiguous, as the day or the month may come first; say which"
            " with --time-format, such as '%d/%m/%Y %H:%M', or use ISO 8601",
        )
    table.run(f"UPDATE times SET seconds = {orders[day_first < month_first]} WHERE {slashed}")
