"""The `recommend` and `explain` commands: one query, to a running service or to a model."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gateformer
from gateformer.client import Client, ServiceError
from gateformer.commands import tables
from gateformer.commands.connection import READ_KEY, URL_HELP, WRITE_KEY, connection, json_object
from gateformer.errors import InputError, warn
from gateformer.wire.schemas import Recommendations

KEY_VARIABLES = WRITE_KEY, READ_KEY
FILTERS = {
    "categories": ("--category", "only from this category, or any of several"),
    "exclude_categories": ("--exclude-category", "none from this category"),
    "tags": ("--tag", "only with this tag, or any of several"),
    "all_tags": ("--require-tag", "only with this tag, and all of several"),
    "exclude_tags": ("--exclude-tag", "none with this tag"),
}
FIELDS = (
    *("history", "user_id", "rail", "variant", "k", "mute", *FILTERS),
    *("encoder", "ranker", "current", "variety", "language"),
)


def recommend(argv: Sequence[str], prog: str) -> None:
    """Print the feed for a reading history, with the reason for each article."""
    args = _parser(prog, recommend.__doc__).parse_intermixed_args(argv)
    query = _query(args)
    with _source(args) as source:
        if args.json:
            tables.print_json(source.recommend(**query))
            return
        answer: Recommendations
        try:
            answer = source.explain(**query)
        except ServiceError as error:
            if error.status != 403:
                raise
            answer = source.recommend(**query)
            warn(f"no reasons are shown: {error.detail}")
    tables.print_feed(answer)


def explain(argv: Sequence[str], prog: str) -> None:
    """Print the keywords of a reading history, and the parts that each score adds up from."""
    args = _parser(prog, explain.__doc__).parse_intermixed_args(argv)
    query = _query(args)
    with _source(args) as source:
        answer = source.explain(**query)
    (tables.print_json if args.json else tables.print_explanation)(answer)


def _parser(prog: str, description: str | None) -> argparse.ArgumentParser:
    keys = f"A service's key is taken from {' or '.join(KEY_VARIABLES)}."
    parser = argparse.ArgumentParser(prog, description=description, epilog=keys)
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="the articles that were read, oldest first")
    add("--title", action="append", default=[], help="a headline that was read after those")
    add("--user", dest="user_id", metavar="ID", help="a reader, whose stored clicks come first")
    add("--rail", metavar="NAME", help="take this rail's settings as the defaults")
    add("--variant", metavar="NAME", help="one of the rail's, in place of the reader's own")
    add("-k", "--k", type=int, metavar="N", help="how many to recommend (10)")
    add("--mute", action="append", metavar="WORD", help="keep this out of keywords and titles")
    for field, (flag, meaning) in FILTERS.items():
        add(flag, action="append", dest=field, metavar="NAME", help=meaning)
    add("--encoder", choices=("gateformer", "pooled"))
    add("--ranker", choices=("feed", "relevance", "most_read", "newest"), help="(feed)")
    add("--current", metavar="ID", help="the article that is being read, by its id or address")
    add("--variety", type=float, metavar="X", help="0 to 1: how far to cover their interests")
    add("--language", metavar="TAG", help="of the reasons, such as da or pt-BR (en)")
    add("--query", default="{}", metavar="JSON", help="other fields of /recommend")
    add("--json", action="store_true", help="print the API's answer in place of tables")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--url", help=URL_HELP)
    source("--model", metavar="MODELS", help="run this model here, with no service")
    store = parser.add_mutually_exclusive_group().add_argument
    store("--state", metavar="DIR", help="with --model: use this store's articles and readers")
    store("--redis", metavar="URL", help="the same, for a store in Redis")
    add("--namespace", default="", metavar="NAME", help="with --redis: the site's part of it")
    return parser


def _query(args: argparse.Namespace) -> dict[str, Any]:
    query = json_object(args.query, "--query", """'{"max_age_hours": 24}'""")
    history = [*args.ids, *({"title": title} for title in args.title)]
    flags = vars(args) | {"history": history or None}
    return query | {name: flags[name] for name in FIELDS if flags[name] is not None}


@contextmanager
def _source(args: argparse.Namespace) -> Iterator[Client | gateformer.Model]:
    if args.model:
        store = {"state": args.state, "redis": args.redis, "namespace": args.namespace}
        with gateformer.load(args.model, **store) as model:
            yield model
        return
    if args.state or args.redis or args.namespace:
        raise InputError("--state, --redis and --namespace go with --model")
    with connection(args.url, *KEY_VARIABLES, instead="--url or --model") as client:
        yield client
