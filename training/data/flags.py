"""The flags that name data, for every command that reads it."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gateformer.errors import InputError
from training.data.articles import ARTICLE_COLUMNS, read_articles
from training.data.click_log import read_clicks
from training.data.click_rows import CLICK_COLUMNS
from training.data.dataset import Dataset
from training.data.mind import read_split
from training.data.negatives import simulated, with_negatives
from training.data.tables import FileOptions


def add_data_flags(parser: argparse.ArgumentParser, several: bool = True) -> None:
    """A flag that takes `several` files at once would take a positional argument with them."""
    files: dict[str, Any] = {"type": Path, "action": "extend", "nargs": "+" if several else 1}
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, metavar="DIR", help="a MIND split, or its zip")
    kinds = "CSV, TSV, JSON, Parquet or Excel; or a folder or pattern of such files"
    source.add_argument("--articles", **files, metavar="FILE", help=kinds)
    parser.add_argument("--clicks", **files, metavar="FILE", help="with --articles")
    parser.add_argument(
        "--negatives",
        choices=("shown", "live", "batch"),
        help="for --clicks: what was shown, what was live, or other clicks, which needs no times",
    )
    add_file_flags(parser)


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


def read_data(args: argparse.Namespace) -> Dataset:
    options = file_options(args)
    if args.data:
        for name in ("clicks", "negatives", "column", "time_format", "encoding", "event"):
            if getattr(args, name):
                raise InputError(f"--{name.replace('_', '-')} goes with --articles, not --data")
        return read_split(args.data)
    articles = read_articles(args.articles, options)
    if args.clicks:
        log = read_clicks(args.clicks, articles, options, timed=args.negatives != "batch")
        data = with_negatives(log, args.negatives)
    else:
        data = simulated(articles)
    return replace(data, found=data.found | options.passed_over())
