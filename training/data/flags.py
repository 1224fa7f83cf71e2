"""The flags that name data, for every command that reads it."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from gateformer.errors import InputError
from gateformer.files.articles import read_articles
from gateformer.files.flags import add_file_flags, file_options
from training.data.click_log import read_clicks
from training.data.dataset import Dataset
from training.data.mind import read_split
from training.data.negatives import simulated, with_negatives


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
        help="for --clicks: what was shown, what others read then, or what they read at any time",
    )
    add_file_flags(parser)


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
