"""The flags that say how to read a file."""

import argparse
from collections.abc import Sequence

from gateformer.errors import InputError
from gateformer.files.articles import ARTICLE_COLUMNS
from gateformer.files.click_rows import CLICK_COLUMNS
from gateformer.files.tables import FileOptions


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--column", action="append", default=[], metavar="NAME=HEADER", help="as in title=headline")
    add("--time-format", metavar="FORMAT", help="as in '%%d/%%m/%%Y %%H:%%M'")
    add("--encoding", metavar="NAME", help="of text files, as in cp1252 or utf-16 (UTF-8)")
    kinds = "what a type of event counts as: click, impression or skip"
    add("--event", action="append", default=[], metavar="NAME=KIND", help=kinds)


def file_options(args: argparse.Namespace) -> FileOptions:
    renamed, events = {}, {}
    for pair in args.column:
        name, _, header = pair.partition("=")
        expected = f"--column {pair}: expected NAME=HEADER, NAME"
        renamed[_one_of([*ARTICLE_COLUMNS, *CLICK_COLUMNS], name, header, expected)] = header
    for pair in args.event:
        name, _, kind = pair.rpartition("=")
        kinds = ["click", "impression", "skip"]
        events[name] = _one_of(kinds, kind, name, f"--event {pair}: expected NAME=KIND, KIND")
    try:
        "a".encode(args.encoding or "utf-8")
    except LookupError:
        raise InputError(f"--encoding {args.encoding}: no such encoding; try cp1252") from None
    return FileOptions(renamed, args.time_format, args.encoding, events)


def _one_of(choices: Sequence[str], word: str, partner: str, expected: str) -> str:
    if word.strip().lower() not in choices or not partner.strip():
        raise InputError(f"{expected} one of {', '.join(choices)}")
    return word.strip().lower()
