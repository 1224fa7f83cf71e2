"""The flags that name data, for every command that reads it."""

import argparse
from dataclasses import replace
from pathlib import Path

from gateformer.errors import InputError
from gateformer.wire.article import Article
from training.data.click_log import CLICK_COLUMNS, read_clicks
from training.data.dataset import Dataset
from training.data.mind import read_split
from training.data.negatives import simulated, with_negatives
from training.data.own_files import FileOptions, read_articles


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, metavar="DIR", help="a MIND split, or its zip")
    source.add_argument("--articles", type=Path, metavar="FILE", help="CSV, TSV, JSONL or Parquet")
    parser.add_argument("--clicks", type=Path, metavar="FILE", help="with --articles")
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


def file_options(args: argparse.Namespace) -> FileOptions:
    names, renamed = [*Article.model_fields, *CLICK_COLUMNS], {}
    for mapping in args.column:
        name, _, header = mapping.partition("=")
        if name.strip().lower() not in names or not header.strip():
            raise InputError(
                f"--column {mapping}: expected NAME=HEADER, NAME one of {', '.join(names)}"
            )
        renamed[name.strip().lower()] = header
    return FileOptions(renamed, args.time_format)


def read_data(args: argparse.Namespace) -> Dataset:
    if args.data:
        for name in ("clicks", "negatives", "column", "time_format"):
            if getattr(args, name):
                raise InputError(f"--{name.replace('_', '-')} goes with --articles, not --data")
        return read_split(args.data)
    options = file_options(args)
    articles = read_articles(args.articles, options)
    if args.clicks:
        log = read_clicks(args.clicks, articles, options, timed=args.negatives != "batch")
        data = with_negatives(log, args.negatives)
    else:
        data = simulated(articles)
    return replace(data, found=data.found | options.passed_over())
