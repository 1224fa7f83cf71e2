"""Times as people's files hold them. One that could mean two things is refused."""

from gateformer.files.formats import literal
from gateformer.files.tables import ODD, Table

# Each rewrites a way of saying the same thing. What is ISO or a number already is spared them.
TIDYING = [
    (r"[\pZ\s]+", " "),
    (r" \([^)]*\)$|\[\w+/[\w/]+\]$| Uhr$", ""),  # the zone's name after its offset
    (r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*\.?,? ", ""),
    (r"(:\d\d),(\d+)", r"\1.\2"),
    (r",| at| -( )", r"\1"),
    (r"(\d)(st|nd|rd|th) ", r"\1 "),
    (r"^(\d+ )?([A-Z][a-z]{2})t?\.? ", r"\1\2 "),
    (r"(\d) ?([AaPp])\.? ?[Mm]\.?", r"\1 \2M"),
    (r"([\dM]) ?(?:GMT|UTC)? ?([+-]\d\d:?\d\d)( [A-Z]{3,5})?$", r"\1\2"),
    (r" ?(GMT|UTC|z)$| Z$", "Z"),
    (r"^(\w+ \d+) (\d+:\S+) ?([+-]\d{4})?(?: UTC)? (\d{4})$", r"\1 \4 \2\3"),  # C's ctime
    (r"^(\d+)[-/]([A-Za-z]{3})[-/](\d{4})[: ]?", r"\1 \2 \3 "),  # and web servers' logs
    (r"^(\d{4})[.年년] ?(\d+)[.月월] ?(\d+)[.日일]? ?", r"\1-\2-\3 "),
    (r"^(\d+)\. (\d+)\. ", r"\1.\2."),
    (r"^(\d\d?)-(\d\d?)-(\d{4})", r"\1/\2/\3"),
    (r"^(\d{4})(\d\d)(\d\d)[T _-]?(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\d{4})(\d\d)(\d\d)[T _-]?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5"),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
    (" $", ""),
]
CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
DAYS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y-%m-%d", "%Y/%m/%d")
SPELLED_OUT = [day + clock for day in DAYS for clock in CLOCKS]
DAY_FIRST, MONTH_FIRST = ([day + clock for clock in CLOCKS] for day in ("%d/%m/%Y", "%m/%d/%Y"))

# Abbreviations such as CST or BST name several zones, and are left out.
ZONE = r"Z|[+-]\d\d(:?\d\d)?| UTC| \w+/[\w/]+"
ISO = r"\d{4}[-/]\d\d?[-/]\d\d?" + rf"([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?({ZONE})?)?"
OFFSET = r"(:\d\d(?:\.\d+)?|M)(Z|[+-]\d\d:?\d\d)$"
NUMBER = r"\d+(\.\d+)?"
DAY = r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d"
COMPACT = rf"{DAY}([0-2]\d[0-5]\d([0-5]\d)?)?"
UNCLEAR = rf"[2-7]\d{{4}}(\.\d+)?|20[0-3]\d(0[1-9]|1[012])[0-3]\d[0-2]\d|{DAY}(\.\d+|\d{{9}})"
"""A spreadsheet's count of days, or a day with its hour: as an epoch, it would be wrong."""
SLASHED = r"\d\d?/\d\d?/\d{4}( .*)?"

# What databases and languages hold where there is no time: zero, or their first or last day.
UNSET_TEXT = (
    r"(?i)[0:]+|-1|-?infinity|never|false|(\d\d?\D\d\d?\D)?(000[01]|9999)([-/ ,].*)?"
    r"|9999(12)31\d*|25340[23]\d{6}(\d{3})*(\.\d+)?|-62135\d+"
)
UNSET_DAYS = ("1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01")


def parse_times(table: Table, column: str) -> None:
    """Make the table `<column>_times(text, seconds)`, with NULL for a time that is unset.

    A time without a zone is UTC. An epoch may be in seconds, milli-, micro- or nanoseconds.
    A row whose time cannot be read is odd.
    """
    times, layout = f"{column}_times", table.options.time_format
    given = f"epoch(try_strptime(text, {literal(layout)}))" if layout else "NULL"
    table.run(
        f"""CREATE TABLE {times} AS
        SELECT text, row, coalesce({given}, CASE
            WHEN regexp_full_match(text, '{ISO}') THEN {_iso("text")}
            WHEN regexp_full_match(text, '{COMPACT}|{UNCLEAR}') THEN NULL
            WHEN regexp_full_match(text, '{NUMBER}') THEN text::DOUBLE / CASE
                WHEN text::DOUBLE < 1e11 THEN 1 WHEN text::DOUBLE < 1e14 THEN 1e3
                WHEN text::DOUBLE < 1e17 THEN 1e6 ELSE 1e9 END END) AS seconds
        FROM (SELECT {column} AS text, min(row) AS row FROM kept
            WHERE {column} NOTNULL GROUP BY 1)"""
    )
    if table.run(f"FROM {times} WHERE seconds IS NULL LIMIT 1"):
        _spelled_out(table, times, column)

    days = ", ".join(f"epoch(DATE '{day}')" for day in UNSET_DAYS)
    unset = f"(regexp_full_match(text, '{UNSET_TEXT}') OR coalesce(seconds IN ({days}), false))"
    unread = f"NOT coalesce(seconds BETWEEN -3e10 AND 25e10, false) AND NOT {unset}"
    table.skip(
        ODD,
        f"{column} IN (SELECT text FROM {times} WHERE {unread})",
        f"""'{column}: cannot read the time ''' || left({column}, 60) || '''; use ISO 8601'
            || ' (2024-04-03T09:30:00Z) or epoch seconds, or give --time-format'""",
    )
    table.run(f"UPDATE {times} SET seconds = NULL WHERE {unset} OR {unread}")


def _iso(text: str) -> str:
    """DuckDB takes a zone only after the seconds."""
    whole = rf"regexp_replace({text}, '^([^:]*:\d\d)([Z+ -])', '\1:00\2')"
    return f"epoch(coalesce(TRY_CAST({text} AS TIMESTAMPTZ), TRY_CAST({whole} AS TIMESTAMPTZ)))"


def _spelled_out(table: Table, times: str, column: str) -> None:
    """Dates such as 03/04/2024 are read only if the column holds one that shows the order."""
    tidy = "text"
    for pattern, replacement in TIDYING:
        tidy = f"regexp_replace({tidy}, '{pattern}', '{replacement}', 'g')"
    # Given several formats, DuckDB applies one row's offset to later rows that have none.
    table.run(
        rf"""CREATE OR REPLACE TABLE readings AS
        SELECT text, row, CASE WHEN regexp_full_match(tidy, '{ISO}') THEN {_iso("tidy")}
                WHEN NOT slashed THEN epoch(try_strptime(wall, {SPELLED_OUT})) + shift END AS plain,
            if(slashed, epoch(try_strptime(wall, {DAY_FIRST})) + shift, NULL) AS day_first,
            if(slashed, epoch(try_strptime(wall, {MONTH_FIRST})) + shift, NULL) AS month_first
        FROM (SELECT *, regexp_full_match(tidy, '{SLASHED}') AS slashed,
                regexp_replace(tidy, '{OFFSET}', '\1') AS wall, epoch(TRY_CAST(
                    '1970-01-01 00:00:00' || regexp_extract(tidy, '{OFFSET}', 2) AS TIMESTAMPTZ
                )) AS shift
            FROM (SELECT *, {tidy} AS tidy FROM {times} WHERE seconds IS NULL))
        WHERE regexp_matches(tidy, '\d{{4}}') AND NOT regexp_full_match(text, '{UNSET_TEXT}')"""
    )
    ((days, months, unclear),) = table.run(
        """SELECT count_if(day_first NOTNULL AND month_first IS NULL) > 0,
            count_if(month_first NOTNULL AND day_first IS NULL) > 0,
            min((row, text)) FILTER (day_first != month_first) FROM readings"""
    )
    if unclear and days == months:
        table.refuse(
            unclear[0],
            f"{column}: {unclear[1]!r} is ambiguous, as the day or the month may come first; say"
            " which with --time-format, such as '%d/%m/%Y %H:%M', or use ISO 8601",
        )
    order = "day_first, month_first" if days else "month_first, day_first"
    table.run(
        f"""CREATE OR REPLACE TABLE {times} AS
        SELECT text, coalesce(seconds, plain, {order}) AS seconds
        FROM {times} LEFT JOIN readings USING (text)"""
    )
