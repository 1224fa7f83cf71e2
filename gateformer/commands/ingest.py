"""Load RSS or Atom feeds, or files of articles, into a running service."""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from gateformer.client import DEFAULT_URL, Client, ServiceError
from gateformer.commands.feeds import Feed, is_url
from gateformer.errors import InputError
from gateformer.wire.article import Article
from training.data.flags import add_file_flags, file_options
from training.data.own_files import read_articles

TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls", ".json")
BATCH_ARTICLES, BATCH_BYTES = 250, 4 * 2**20
KEY_VARIABLE = "GATEFORMER_WRITE_KEY"


def main(argv: Sequence[str], prog: str) -> None:
    keys = f"A service's key is taken from {KEY_VARIABLE}."
    parser = argparse.ArgumentParser(prog, description=__doc__, epilog=keys)
    add = parser.add_argument
    add("sources", nargs="+", metavar="URL-or-FILE")
    default = os.environ.get("GATEFORMER_URL") or DEFAULT_URL
    add("--url", default=default, help="the service (GATEFORMER_URL, or %(default)s)")
    add("--every", type=duration, metavar="5m", help="keep reading, at this interval in s, m or h")
    add_file_flags(parser)
    args = parser.parse_args(argv)
    with Client(args.url, key=os.environ.get(KEY_VARIABLE), timeout=300) as client:
        sources = [Source(name, args, client) for name in args.sources]
        while True:
            loaded = [source.load() for source in sources]
            if args.every is None:
                if not all(loaded):
                    sys.exit(1)
                return
            time.sleep(args.every)


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smh])", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 30s, 5m or 1h")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


class Source:
    """Sends only what changed since its last read, so an editor's deletion is not undone."""

    def __init__(self, name: str, args: argparse.Namespace, client: Client) -> None:
        self._name, self._args, self._client, self._feed = name, args, client, Feed(name)
        self._sent: dict[str, Article] = {}

    def load(self) -> bool:
        """One source's fault is reported, and stops no other."""
        try:
            articles = self._read()
            changed = [article for article in articles if self._sent.get(article.id) != article]
            encoded = sum(self._upload(batch) for batch in _batches(changed))
        except (InputError, OSError) as error:
            self._feed.conditions = {}  # or a "not modified" would hide what was never stored
            print(f"error: {error}", file=sys.stderr, flush=True)
            return False
        self._sent = {article.id: article for article in articles} or self._sent
        print(f"{self._name}: {len(changed)} stored, {encoded} encoded", flush=True)
        return True

    def _read(self) -> list[Article]:
        if is_url(self._name) or not self._name.lower().endswith(TABLES):
            return self._feed.read()
        options = file_options(self._args)
        articles = read_articles(Path(self._name), options)
        if options.skipped or options.ignored_columns:
            print(f"{self._name}: {json.dumps(options.passed_over())}", file=sys.stderr)
        return articles

    def _upload(self, batch: list[Article]) -> int:
        try:
            return self._client.put_articles(batch).encoded
        except ServiceError as error:
            advice = f"; set {KEY_VARIABLE}" if error.status in (401, 403) else ""
            raise InputError(f"{error}{advice}") from None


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
