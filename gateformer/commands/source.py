"""One source of articles, and the service kept in step with it."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from gateformer.client import Client
from gateformer.commands.connection import WRITE_KEY, advising
from gateformer.files.articles import read_articles
from gateformer.files.feeds.entries import is_url
from gateformer.files.feeds.feed import MAX_FEED_BYTES, USER_AGENT, Feed
from gateformer.files.feeds.json_feed import is_json_feed
from gateformer.files.formats import READERS
from gateformer.files.paths import UNPACKERS
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article

BATCH_ARTICLES, BATCH_BYTES = 250, 4 * 2**20
FEED_ENDINGS = (".xml", ".rss", ".atom")
OPENING_TAG = re.compile(rb"[^!-~]*<")


@dataclass
class Outcome:
    """What came of reading a source once."""

    stored: int = 0
    encoded: int = 0
    deleted: int = 0
    """Left out, since an editor had deleted them."""
    withdrawn: int = 0
    published: tuple[datetime, ...] = ()
    """The times of publication that the source gives, and that have come."""

    def __str__(self) -> str:
        rare = {"left out as deleted": self.deleted, "withdrawn": self.withdrawn}
        more = "".join(f", {count} {what}" for what, count in rare.items() if count)
        return f"{self.stored} stored, {self.encoded} encoded{more}"


class Source:
    """A feed or a file, by its URL or path. Its faults are `InputError` and `OSError`."""

    def __init__(
        self, name: str, options: FileOptions | None = None, user_agent: str = USER_AGENT
    ) -> None:
        self.name, self._options = name, options or FileOptions()
        self._feed = Feed(name, user_agent)
        self._listed: list[Article] = []
        self._sent: dict[str, Article] = {}

    @property
    def site(self) -> str:
        """The origin of a feed's own site, such as `https://news.example`, once it is read."""
        return self._feed.site

    @property
    def not_before(self) -> float:
        """When its server may be asked again, in seconds since 1970. Until then a read fails."""
        return self._feed.not_before

    def read(self) -> list[Article]:
        """The stories that it lists now. This needs no service."""
        if _is_feed(self.name):
            self._listed = self._feed.read() or self._listed
            return self._listed
        options = replace(self._options, skipped=Counter(), ignored_columns=[])
        articles = read_articles(Path(self.name), options)
        if +options.skipped or options.ignored_columns:
            print(f"{self.name}: {json.dumps(options.passed_over())}", file=sys.stderr)
        return articles

    def load(self, client: Client, polled: bool = True) -> Outcome:
        """Read it, and send what changed. A file that is not `polled` restores deleted articles."""
        articles, keep_deleted = self.read(), polled or _is_feed(self.name)
        changed = [article for article in articles if self._sent.get(article.id) != article]
        now = datetime.now(UTC)
        times = (a.published_at for a in articles if a.published_at and a.published_at <= now)
        outcome = Outcome(published=tuple(times))
        with advising(WRITE_KEY):
            for batch in _batches(changed):
                answer = client.put_articles(batch, keep_deleted=keep_deleted)
                outcome.stored += answer.stored
                outcome.encoded += answer.encoded
                outcome.deleted += answer.deleted
        self._sent = {article.id: article for article in articles}
        return outcome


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
