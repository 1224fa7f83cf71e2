"""Which rows of a log are clicks, which were only shown, and which are something else."""

import re
import shlex
from collections.abc import Iterable

from gateformer.errors import InputError
from gateformer.files.columns import key_of
from gateformer.files.formats import literal
from gateformer.files.tables import ODD, Table

THING = "(article|story|item|content|post|news|rec|recommendation|widget|teaser)?"
EVENTS = {
    "click": f"{THING}(click(ed)?|clk|tap(ped)?|open(ed)?|read)|pageview(ed)?|select(content|item)",
    "impression": f"{THING}(impressions?|impr?|shown?|display(ed)?|expos(ed?|ure))|viewitemlist",
    "view": f"{THING}view(ed)?|viewitem",
}
"""Patterns of the names that analytics tools give to events. A view may be either of the others."""
NEITHER = {"dismiss", "undismiss", "goal", "dwell"}
"""The service's other events. They are left out even where a column says what was clicked."""
VAGUE_HEADERS = ("type", "action")
"""These may be about something else, and count only if they hold the name of an event."""
LABEL_HEADERS = ("label", "target", "clicks", "clk")
"""These too, and they stop the run only if they hold a 0."""
ADVICE = "say what it is with --event NAME=click, NAME=impression or NAME=skip"


def click_test(table: Table) -> str:
    """SQL for whether a kept row is a click. With neither of the two columns, each one is."""
    given = {key_of(name): kind for name, kind in table.options.events.items()}
    table.skip("other events", f"lower(event_type) IN {_listed(NEITHER - given.keys())}")
    labelled, cause = table.has("clicked"), "clicked must be 1 or 0, true or false, yes or no"
    table.skip(ODD, f"{labelled} AND TRY_CAST(clicked AS BOOL) IS NULL", cause)

    typed = f"{table.has('event_type')} AND NOT {labelled}"
    found = table.run(f"SELECT event_type FROM kept WHERE {typed} GROUP BY 1 ORDER BY min(row)")
    kinds = {name: given.get(key_of(name)) or _known(name) for (name,) in found if name}
    header, meant = table.headers.get("event_type", ""), set(kinds.values())
    if meant <= {None} and (len(kinds) < 2 or key_of(header) in VAGUE_HEADERS):
        if "clicked" not in table.headers:
            _refuse_an_unused_telltale(table)
        return "coalesce(TRY_CAST(clicked AS BOOL), true)"

    def of_kind(kind: str | None) -> str:
        return f"{typed} AND event_type IN {_listed(n for n in kinds if kinds[n] == kind)}"

    if meant == {None} or "click" in meant:
        cause = f"{header}: '{{}}' may be a click or an impression; {ADVICE}"
        table.refuse(of_kind("view" if "click" in meant else None), cause, "event_type")
    unknown = ", ".join(repr(name) for name, kind in kinds.items() if kind is None)[:300]
    cause = f"neither a click nor an impression: {unknown}; {ADVICE}"
    table.skip(ODD, f"{typed} AND event_type IS NULL", "event_type is empty")
    table.skip("unknown events", of_kind(None), cause)
    table.skip("other events", of_kind("skip"))
    return f"coalesce(TRY_CAST(clicked AS BOOL), NOT ({of_kind('impression')}))"


def _listed(names: Iterable[str]) -> str:
    """SQL has no empty list here, and no cell is the empty text."""
    return f"({', '.join(map(literal, ['', *names]))})"


def _refuse_an_unused_telltale(table: Table) -> None:
    """Before each row is taken for a click: does a column of another name say that some are not?"""
    for header, values in table.unused.items():
        kinds = set(map(_known, values))
        others = kinds & {"impression", "view"} or NEITHER.intersection(map(key_of, values))
        if "click" in kinds and others:
            name = "event_type"
        elif key_of(header) in LABEL_HEADERS and "0" in values:
            name = "clicked"
        else:
            continue
        raise InputError(
            f"{table.name}: the column {header!r} seems to say which rows are clicks; read it with"
            f" --column {shlex.quote(f'{name}={header}')}, or remove it"
        )


def _known(name: str) -> str | None:
    key = key_of(name)
    return next((kind for kind, pattern in EVENTS.items() if re.fullmatch(pattern, key)), None)
