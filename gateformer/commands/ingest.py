"""Load feeds, files of articles or a log of past clicks into a running service."""

import argparse
import re
import sys
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from gateformer.client import Client
from gateformer.commands.connection import URL_HELP, WRITE_KEY, advising, connection
from gateformer.commands.held import Held
from gateformer.commands.past_clicks import load_clicks
from gateformer.commands.source import Source
from gateformer.errors import InputError, harmless
from gateformer.files.feeds.web import USER_AGENT
from gateformer.files.flags import add_file_flags, file_options
from gateformer.wire.article import Article, moment
from gateformer.wire.times import DAY, read_time


def main(argv: Sequence[str], prog: str) -> None:
    keys = f"A service's key is taken from {WRITE_KEY}."
    parser = argparse.ArgumentParser(prog, description=__doc__, epilog=keys)
    add = parser.add_argument
    add("--url", help=URL_HELP)
    add("--every", type=duration, metavar="5m", help="keep reading, at this interval in s, m or h")
    seen = "once, after ids changed: never load what is older than this and is not yet stored"
    add("--seen-until", type=read_time, metavar="TIME", help=seen)
    add_source_flags(parser)
    args = parser.parse_args(argv)
    if not args.sources and (args.every or not args.clicks):
        parser.error("give a feed or a file of articles; without --every, --clicks alone will do")
    if args.seen_until and args.every:
        parser.error("--seen-until is for one run; give it without --every")
    with connection(args.url, WRITE_KEY, timeout=300, retries=4) as client:
        sources = [Source(name, file_options(args), args.user_agent) for name in args.sources]
        loaded = [_load(source, args, client) for source in sources]
        if args.clicks:
            load_clicks(args.clicks, file_options(args), client)
        while args.every:
            time.sleep(args.every)
            for source in sources:
                _load(source, args, client)
    if not all(loaded):
        sys.exit(1)


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="*", metavar="URL-or-FILE", help="a feed, a sitemap or a file of articles")
    past = "a click log as fit reads it, loaded once and after the articles"
    add("--clicks", type=Path, action="extend", nargs="+", metavar="FILE", help=past)
    add("--user-agent", type=header, default=USER_AGENT, metavar="TEXT", help="for fetching feeds")
    add_file_flags(parser)


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh])", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 30s, 5m or 1h")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def header(text: str) -> str:
    if not re.fullmatch("[ -~]+", text.strip()):
        raise argparse.ArgumentTypeError("a header is one line of ASCII")
    return text.strip()


def _load(source: Source, args: argparse.Namespace, client: Client) -> bool:
    """One source's fault is reported, and stops no other."""
    try:
        if args.seen_until:
            _mark_seen(source.read(), args.seen_until, client)
        outcome = source.load(client, polled=bool(args.every or args.seen_until))
    except (InputError, OSError) as error:
        print(f"error: {harmless(str(error))}", file=sys.stderr, flush=True)
        return False
    print(f"{source.name}: {outcome}", flush=True)
    return True


def _mark_seen(articles: list[Article], until: datetime, client: Client) -> None:
    """The service knows these stories by other ids, so it must take their own for deleted."""
    held = Held(client)
    with advising(WRITE_KEY):
        for article in articles:
            if (article.published_at or until) <= until and not held.get(article.id):
                expired = article.model_copy(update={"expires_at": moment(2 * DAY)})
                if client.put_articles([expired], only_new=True).stored:
                    client.delete_article(article.id)
