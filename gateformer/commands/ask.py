"""The `recommend` and `explain` commands: one query, to a running service or to a model."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gateformer
from gateformer.client import DEFAULT_URL, Client, ServiceError
from gateformer.commands import tables
from gateformer.errors import InputError
from gateformer.wire.schemas import Recommendations

KEY_VARIABLES = ("GATEFORMER_WRITE_KEY", "GATEFORMER_READ_KEY")
FIELDS = (
    "history",
    "user_id",
    "k",
    "mute",
    "categories",
    "encoder",
    "ranker",
    "current",
    "variety",
)


def recommend(argv: Sequence[str], prog: str) -> None:
    """Print the feed for a reading history, with the reason for each article."""
    args = _parser(prog, recommend.__doc__).parse_intermixed_args(argv)
    query = _query(args)
    with _source(args) as source:
        if args.json:
            _print_json(source.recommend(**query))
            return
        answer: Recommendations
        try:
            answer = source.explain(**query)
        except ServiceError as error:
            if error.status != 403:
                raise
            answer = source.recommend(**query)
            tables.warn(f"no reasons are shown: {error.detail}")
    tables.print_feed(answer)


def explain(argv: Sequence[str], prog: str) -> None:
    """Print the keywords of a reading history, and the parts that each score adds up from."""
    args = _parser(prog, explain.__doc__).parse_intermixed_args(argv)
    query = _query(args)
    with _source(args) as source:
        answer = source.explain(**query)
    (_print_json if args.json else tables.print_explanation)(answer)


def _parser(prog: str, description: str | None) -> argparse.ArgumentParser:
    keys = f"A service's key is taken from {' or '.join(KEY_VARIABLES)}."
    parser = argparse.ArgumentParser(prog, description=description, epilog=keys)
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help="the articles that were read, oldest first")
    add("--title", action="append", default=[], help="a headline that was read after those")
    add("--user", dest="user_id", metavar="ID", help="a reader, whose stored clicks come first")
    add("-k", "--k", type=int, metavar="N", help="how many to recommend (10)")
    add("--mute", action="append", metavar="WORD", help="keep this out of keywords and titles")
    add("--category", action="append", dest="categories", metavar="NAME", help="only from this")
    add("--encoder", choices=("gateformer", "pooled"))
    add("--ranker", choices=("feed", "relevance", "most_read", "newest"), help="(feed)")
    add("--current", metavar="ID", help="the article that is being read")
    add(
        "--variety", type=float, metavar="X", help="0 to 1: how far to cover the reader's interests"
    )
    add("--query", default="{}", metavar="JSON", help="other fields of /recommend")
    add("--json", action="store_true", help="print the API's answer in place of tables")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--url", help=f"ask this service (GATEFORMER_URL, or {DEFAULT_URL})")
    source("--model", metavar="MODELS", help="run this model here, with no service")
    store = parser.add_mutually_exclusive_group().add_argument
    store("--state", metavar="DIR", help="with --model: use this store's articles and readers")
    store("--redis", metavar="URL", help="the same, for a store in Redis")
    return parser


def _query(args: argparse.Namespace) -> dict[str, Any]:
    try:
        query = json.loads(args.query)
    except ValueError as error:
        raise InputError(f"--query is not JSON: {error}") from None
    if not isinstance(query, dict):
        raise InputError("""--query must be an object, as in '{"max_age_hours": 24}'""")
    history = [*args.ids, *({"title": title} for title in args.title)]
    flags = vars(args) | {"history": history or None}
    return query | {name: flags[name] for name in FIELDS if flags[name] is not None}


@contextmanager
def _source(args: argparse.Namespace) -> Iterator[Client | gateformer.Model]:
    if args.model:
        with gateformer.load(args.model, state=args.state, redis=args.redis) as model:
            yield model
        return
    if args.state or args.redis:
        raise InputError("--state and --redis go with --model")
    key = next(filter(None, map(os.environ.get, KEY_VARIABLES)), None)
    try:
        with Client(args.url or os.environ.get("GATEFORMER_URL") or DEFAULT_URL, key=key) as client:
            yield client
    except ServiceError as error:
        advice = {
            None: "; start it with gateformer serve, or give --url or --model",
            401: f"; set {' or '.join(KEY_VARIABLES)}",
        }
        raise InputError(tables.harmless(f"{error}{advice.get(error.status, '')}")) from None


def _print_json(answer: Recommendations) -> None:
    print(json.dumps(answer.model_dump(mode="json")))  # as ASCII, so that it escapes all controls
