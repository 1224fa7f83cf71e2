"""Load feeds, files of articles or a log of past clicks into a running service."""

import argparse
import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from gateformer.client import Client, ServiceError
from gateformer.commands.connection import URL_HELP, WRITE_KEY, advising, connection
from gateformer.commands.past_clicks import load_clicks
from gateformer.errors import InputError
from gateformer.files.articles import read_articles
from gateformer.files.feeds.entries import is_url
from gateformer.files.feeds.feed import MAX_FEED_BYTES, USER_AGENT, Feed
from gateformer.files.feeds.json_feed import is_json_feed
from gateformer.files.flags import add_file_flags, file_options
from gateformer.files.formats import READERS
from gateformer.files.paths import UNPACKERS
from gateformer.wire.article import Article, moment
from gateformer.wire.schemas import ArticlesStored
from gateformer.wire.times import DAY, read_time

BATCH_ARTICLES, BATCH_BYTES = 250, 4 * 2**20
FEED_ENDINGS = (".xml", ".rss", ".atom")
OPENING_TAG = re.compile(rb"[^!-~]*<")


def main(argv: Sequence[str], prog: str) -> None:
    keys = f"A service's key is taken from {WRITE_KEY}."
    parser = argparse.ArgumentParser(prog, description=__doc__, epilog=keys)
    add = parser.add_argument
    add("sources", nargs="*", metavar="URL-or-FILE", help="a feed, or a file of articles")
    past = "a click log as fit reads it, loaded once and after the articles"
    add("--clicks", type=Path, action="extend", nargs="+", metavar="FILE", help=past)
    add("--url", help=URL_HELP)
    add("--every", type=duration, metavar="5m", help="keep reading, at this interval in s, m or h")
    add("--user-agent", type=header, default=USER_AGENT, metavar="TEXT", help="for fetching feeds")
    seen = "once, after ids changed: never load what is older than this and is not yet stored"
    add("--seen-until", type=read_time, metavar="TIME", help=seen)
    add_file_flags(parser)
    args = parser.parse_args(argv)
    if not args.sources and (args.every or not args.clicks):
        parser.error("give a feed or a file of articles; without --every, --clicks alone will do")
    if args.seen_until and args.every:
        parser.error("--seen-until is for one run; give it without --every")
    with connection(args.url, WRITE_KEY, timeout=300, retries=4) as client:
        sources = [Source(name, args, client) for name in args.sources]
        loaded = [source.load() for source in sources]
        if args.clicks:
            load_clicks(args.clicks, file_options(args), client)
        while args.every:
            time.sleep(args.every)
            for source in sources:
                source.load()
    if not all(loaded):
        sys.exit(1)


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh])", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 30s, 5m or 1h")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def header(text: str) -> str:
    if not re.fullmatch("[ -~]+", text.strip()):
        raise argparse.ArgumentTypeError("a header is one line of ASCII")
    return text.strip()


class Source:
    """Sends only what changed since its last read, so an editor's correction is not undone."""

    def __init__(self, name: str, args: argparse.Namespace, client: Client) -> None:
        self._name, self._args, self._client = name, args, client
        self._feed = Feed(name, args.user_agent)
        self._sent: dict[str, Article] = {}

    def load(self) -> bool:
        """One source's fault is reported, and stops no other."""
        try:
            is_feed = _is_feed(self._name)
            articles = self._feed.read() if is_feed else self._read_table()
            if self._args.seen_until:
                self._mark_seen(articles, self._args.seen_until)
            changed = [article for article in articles if self._sent.get(article.id) != article]
            polled = is_feed or bool(self._args.every or self._args.seen_until)
            answers = [self._upload(batch, polled) for batch in _batches(changed)]
        except (InputError, OSError) as error:
            self._feed.conditions = {}  # or a "not modified" would hide what was never stored
            print(f"error: {error}", file=sys.stderr, flush=True)
            return False
        self._sent = {article.id: article for article in articles} or self._sent
        stored, encoded = sum(a.stored for a in answers), sum(a.encoded for a in answers)
        deleted = sum(answer.deleted for answer in answers)
        left_out = f", {deleted} left out as deleted" if deleted else ""
        print(f"{self._name}: {stored} stored, {encoded} encoded{left_out}", flush=True)
        return True

    def _read_table(self) -> list[Article]:
        options = file_options(self._args)
        articles = read_articles(Path(self._name), options)
        if +options.skipped or options.ignored_columns:
            print(f"{self._name}: {json.dumps(options.passed_over())}", file=sys.stderr)
        return articles

    def _upload(self, batch: list[Article], polled: bool) -> ArticlesStored:
        with advising(WRITE_KEY):
            return self._client.put_articles(batch, keep_deleted=polled)

    def _mark_seen(self, articles: list[Article], until: datetime) -> None:
        """The service knows these stories by other ids, so it must take their own for deleted."""
        for article in articles:
            if article.published_at and article.published_at > until:
                continue
            with advising(WRITE_KEY):
                if not self._is_held(article.id):
                    expired = article.model_copy(update={"expires_at": moment(2 * DAY)})
                    self._client.put_articles([expired], only_new=True)
                    self._client.delete_article(article.id)

    def _is_held(self, article_id: str) -> bool:
        try:
            return bool(self._client.article(article_id))
        except ServiceError as error:
            if error.status != 404:
                raise
        return False


def _is_feed(name: str) -> bool:
    """Where the ending does not tell, a feed opens with a tag or names JSON Feed's version."""
    if is_url(name):
        return True
    path, ending = Path(name), Path(name).suffix.lower()
    if not path.exists() or path.is_dir() or ending in {*READERS, *UNPACKERS} - {".json"}:
        return False
    if ending in FEED_ENDINGS or not path.is_file():  # a pipe can be read only once
        return True
    with path.open("rb") as file:
        content = file.read(MAX_FEED_BYTES)
    return bool(OPENING_TAG.match(content)) or is_json_feed(content)


def _batches(articles: list[Article]) -> Iterator[list[Article]]:
    batch, size = list[Article](), 0
    for article in articles:
        batch.append(article)
        size += len(article.to_json())
        if len(batch) == BATCH_ARTICLES or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
