"""Load RSS or Atom feeds, or files of articles, into a running service."""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import httpx

from gateformer.feeds import Feed, is_url
from model_store.article import Article
from model_store.errors import InputError
from training.data.flags import add_reading_flags, reading_of
from training.data.own_files import read_articles

TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls", ".json")
BATCH_ARTICLES, BATCH_BYTES = 250, 4 * 2**20


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("sources", nargs="+", metavar="URL-or-FILE")
    default = os.environ.get("GATEFORMER_URL", "http://127.0.0.1:8000")
    add("--url", default=default, help="the service (GATEFORMER_URL, or %(default)s)")
    add("--every", type=duration, metavar="5m", help="keep reading, at this interval in s, m or h")
    add_reading_flags(parser)
    args = parser.parse_args(argv)
    if not is_url(args.url):
        raise InputError(f"--url {args.url}: expected an address such as http://127.0.0.1:8000")

    sources = [Source(name, args) for name in args.sources]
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

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self._name, self._args, self._feed = name, args, Feed(name)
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
        reading = reading_of(self._args)
        articles = read_articles(Path(self._name), reading)
        if reading.skipped or reading.ignored_columns:
            print(f"{self._name}: {json.dumps(reading.passed_over())}", file=sys.stderr)
        return articles

    def _upload(self, batch: list[bytes]) -> int:
        url, body = (
            f"{self._args.url.rstrip('/')}/articles",
            b'{"articles":[%b]}' % b",".join(batch),
        )
        try:
            response = httpx.put(
                url, content=body, headers={"Content-Type": "application/json"}, timeout=300
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(f"cannot reach the service at {self._args.url}: {error}") from None
        if not response.is_success:
            raise InputError(f"{url} answered {response.status_code}: {response.text[:300]!r}")
        return int(response.json()["encoded"])


def _batches(articles: list[Article]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    for article in articles:
        batch.append(article.to_json())
        if len(batch) == BATCH_ARTICLES or sum(map(len, batch)) > BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch
