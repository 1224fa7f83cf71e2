"""Rails and their reports as tables for a terminal."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from gateformer.commands.tables import new_console, new_table
from gateformer.errors import harmless, warn
from gateformer.wire.rails import Clicks, Lift, Rail, RailList, Report

NONE = "-"
CLICKS = "Impressions", "Clicks", "Click rate"


def shares(rail: Rail) -> list[str]:
    return [f"{harmless(variant.name)} {variant.share:.0%}" for variant in rail.variants]


def print_rails(answer: RailList) -> None:
    table = new_table("Rail", "Public", "Pins", "Boosts", "Variants", "Test", "Since", figures=())
    for rail in answer.rails:
        counts = len(rail.pins), len(rail.query.get("boosts") or ())
        test = rail.test, f"{rail.tests[-1].started_at:%F}"
        cells = rail.name, "yes" if rail.public else "no", *counts, ", ".join(shares(rail)) or NONE
        table.add_row(*map(_cell, (*cells, *test)))
    new_console().print(table if answer.rails else "There are no rails yet.")


def print_report(report: Report, most_articles: int) -> None:
    console, variants = new_console(), report.variants
    since = f"{report.rail}, test {report.test}, since {report.started_at:%F %R} UTC"
    console.print(Text(harmless(since), "dim"), Text(harmless(report.summary), "bold"), sep="\n")
    totals = [[v.name, v.readers, v.views, *_clicks(v)] for v in variants]
    _print(console, ["Variant"], ["Readers", "Views", *CLICKS], totals)
    lifts = [
        [f"{measure} (decides)" if measure == report.measure else measure, v.name, *_lift(lift)]
        for v in variants
        for measure, lift in v.lifts.items()
        if measure == report.measure or lift != Lift()
    ]
    _print(console, ["Measure", "Variant"], [f"Lift on {variants[0].name}", "95% interval"], lifts)
    read = [[v.name, v.seconds, v.dwells, v.seconds // v.dwells] for v in variants if v.dwells]
    _print(console, ["Variant"], ["Seconds read", "Readings", "Seconds each"], read)
    goals = [
        [goal, v.name, times, v.goal_readers.get(goal, NONE)]
        for v in variants
        for goal, times in v.goals.items()
    ]
    _print(console, ["Goal", "Variant"], ["Times", "Readers"], sorted(goals))
    days = [[f"{row.day}", row.variant, row.views, *_clicks(row)] for row in report.days]
    _print(console, ["Day", "Variant"], ["Views", *CLICKS], days)
    articles = [[a.title or a.article_id, a.variant, *_clicks(a)] for a in report.articles]
    _print(console, ["Article", "Variant"], CLICKS, articles[:most_articles])
    for warning in report.warnings:
        warn(warning)


def _print(console: Console, words: list[str], figures: Sequence[str], rows: list[Any]) -> None:
    table = new_table(*words, *figures, figures=figures)
    for row in rows:
        table.add_row(*map(_cell, row))
    if rows:
        console.print("", table, sep="\n")


def _cell(value: object) -> Text:
    return Text(f"{value:,}" if isinstance(value, int) else harmless(str(value)))


def _clicks(row: Clicks) -> tuple[int, int, str]:
    return row.impressions, row.clicks, NONE if row.click_rate is None else f"{row.click_rate:.2%}"


def _lift(lift: Lift) -> tuple[str, str]:
    value, low, high = (
        NONE if x is None else f"{x:+.1%}" for x in (lift.value, lift.low, lift.high)
    )
    if low == NONE:
        return value, "too little data"
    return value, f"{low} or more" if high == NONE else f"{low} to {high}"
