"""Ids that a log gives to every anonymous visitor, which would make one very busy reader."""

from gateformer.errors import warn
from gateformer.files.tables import Table

REASON = "rows of anonymous visitors"
STAND_IN = (
    r"(?i)[(<\[]?(guest|anon|anonymous|unknown|none|nobody|false|logged.?out|not.?logged.?in)"
    r"([ _-]?(user|visitor))?[)>\]]?|-1|0{8}[0-]*"
)
LOW_NUMBER = r"\d\d?"
FAR_BUSIER, FEW_ROWS = 5, 20


def skip_anonymous(table: Table) -> None:
    """`0` is a reader where readers are numbered from the bottom, and it reads as they do."""
    cause = "'user_id: ' || user_id || ' stands for any visitor; if it is one reader, rename it'"
    table.skip(REASON, f"regexp_full_match(user_id, '{STAND_IN}')", cause)
    busiest = table.run(
        """SELECT user_id, count(*) FROM kept WHERE user_id NOTNULL
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2"""
    )
    if len(busiest) < 2:
        return
    (user_id, rows), (_, next_most) = busiest
    stands_out = rows > max(FAR_BUSIER * next_most, FEW_ROWS)
    numbered = table.run(
        f"FROM kept WHERE user_id != '0' AND regexp_full_match(user_id, '{LOW_NUMBER}') LIMIT 1"
    )
    if not numbered or (user_id == "0" and stands_out):
        table.skip(REASON, "user_id = '0'", cause)
        if user_id == "0":
            return
    if stands_out or (user_id == "0" and rows > next_most):
        warn(
            f"{table.name}: the reader {user_id[:60]!r} has {rows} rows, and no other has over"
            f" {next_most}; if that id stands for anonymous visitors, leave it empty"
        )
