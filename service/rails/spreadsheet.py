"""A report as one CSV table. `section` says what kind of row each is."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from gateformer.wire.rails import Report

COLUMNS = (
    *("section", "variant", "day", "position", "article_id", "title", "readers", "views"),
    *("impressions", "clicks", "click_rate", "lift", "lift_low", "lift_high", "text", "count"),
    *("seconds", "dwells"),
)
FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])|^(?=[\t\r])")
"""Where one could start. In some countries a spreadsheet splits cells at semicolons."""


def as_csv(report: Report) -> bytes:
    """With a byte order mark, without which Excel garbles accents."""
    writer = csv.DictWriter(text := io.StringIO(), COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for row in _rows(report):
        writer.writerow({name: _inert(value) for name, value in row.items()})
    return text.getvalue().encode("utf-8-sig")


def _rows(report: Report) -> Iterator[dict[str, Any]]:
    for each in report.variants:
        row = dict(each) | {"section": "variant", "variant": each.name, "lift": None}
        if lift := each.lift:
            row |= {"lift": lift.value, "lift_low": lift.low, "lift_high": lift.high}
        yield row
        for name, count in each.goals.items():
            yield {"section": "goal", "variant": each.name, "text": name, "count": count}
    for section in ("day", "position", "article"):
        yield from (dict(row) | {"section": section} for row in getattr(report, f"{section}s"))
    yield {"section": "summary", "text": report.summary}
    yield from ({"section": "warning", "text": warning} for warning in report.warnings)


def _inert(value: Any) -> Any:
    return FORMULA.sub("'", value) if isinstance(value, str) else value
