"""A report as one CSV table. `section` says what kind of row each is."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from gateformer.wire.rails import Lift, Report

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
        named = {"variant": each.name}
        yield dict(each) | named | {"section": "variant"} | _columns(each.lift or Lift())
        for name, count in each.goals.items():
            readers = each.goal_readers.get(name)
            yield named | {"section": "goal", "text": name, "count": count, "readers": readers}
        for measure, lift in each.lifts.items():
            yield named | {"section": "lift", "text": measure} | _columns(lift)
    for section in ("day", "position", "article"):
        yield from (dict(row) | {"section": section} for row in getattr(report, f"{section}s"))
    yield {"section": "measure", "text": report.measure}
    yield {"section": "summary", "text": report.summary}
    yield from ({"section": "warning", "text": warning} for warning in report.warnings)


def _columns(lift: Lift) -> dict[str, float | None]:
    return {"lift": lift.value, "lift_low": lift.low, "lift_high": lift.high}


def _inert(value: Any) -> Any:
    return FORMULA.sub("'", value) if isinstance(value, str) else value
