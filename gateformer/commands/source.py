"""One source of articles, and the service kept in step with it."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gateformer.client import Client
from gateformer.commands.connection import WRITE_KEY, advising, calls_of
from gateformer.commands.held import Held
from gateformer.commands.takedowns import (
    PAGE_GONE,
    WHY,
    PageChecks,
    has_ended,
    is_page_gone,
    is_withdrawn,
    restored,
    withdrawn,
)
from gateformer.errors import warn
from gateformer.files.articles import read_table
from gateformer.files.feeds.entries import is_url, name_of, origin
from gateformer.files.feeds.feed import Feed, is_feed
from gateformer.files.feeds.sitemaps import Find
from gateformer.files.feeds.web import USER_AGENT
from gateformer.files.listing import Listing
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article

BATCH = 250
DETAILS = ("abstract", "category", "tags", "authors", "metadata", "published_at")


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
        self, address: str, options: FileOptions | None = None, user_agent: str = USER_AGENT
    ) -> None:
        self._address, self._options, self._agent = address, options or FileOptions(), user_agent
        self.is_remote = is_url(address)
        self.name = name_of(address)
        """For the log, the metrics and the console, which must show no password and no token."""
        self.last_run = 0
        """The number of the run of its job that last loaded it here."""
        self.forget()

    def forget(self) -> None:
        """The next load sends all that it lists."""
        self._feed = Feed(self._address, self._agent)
        self._checks = PageChecks(self._feed.web)
        self._sent = Listing(self.name)
        self._stored_as: dict[str, str] = {}
        """For the id of a story in a feed, the one that the service has it under."""

    @property
    def site(self) -> str:
        """The origin of a feed's own site, such as `https://news.example`, once it is read."""
        return self._feed.site or origin(self._address)

    @property
    def not_before(self) -> float:
        """When its server may be asked again, in seconds since 1970. Until then a read fails."""
        return self._feed.web.not_before

    def read(self) -> list[Article]:
        """The stories that it lists now. This needs no service."""
        listing = self._listing(lambda _: None)
        return [listing.dated(article) for article in listing.articles.values()]

    def load(self, client: Client, polled: bool = True) -> Outcome:
        """Read it, and send what changed. A file that is not `polled` restores deleted articles."""
        held, sent, outcome = Held(client), self._sent.articles, Outcome()
        from_feed = is_feed(self._address)

        def send(articles: Iterable[Article]) -> None:
            for batch in calls_of(articles, BATCH, Article.to_json):
                answer = client.put_articles(batch, keep_deleted=polled or from_feed)
                held.written.update(article.id for article in batch)
                outcome.withdrawn += (ended := sum(map(is_withdrawn, batch)))
                outcome.stored += max(answer.stored - ended, 0)
                outcome.encoded += answer.encoded
                outcome.deleted += answer.deleted

        with advising(WRITE_KEY):
            listing = self._listing(lambda name: sent.get(name) or held.find(name))
            changed = [a for a in listing.articles.values() if sent.get(a.id) != a]
            send([self._to_send(article, listing, held, from_feed) for article in changed])
            send(self._taken_back(listing, held, from_feed))
            left = sent.keys() - listing.articles.keys()
            self._checks.urgent |= {self._stored_as.pop(id_, id_) for id_ in left}
            self._sent = listing
            links = [self._feed.site] * self._feed.is_sitemap
            links += [article.url or "" for article in listing.articles.values()]
            if any(map(self._feed.web.owns, links)):
                send(self._checks.changes(held, self._ids(listing)))
            elif self.is_remote and changed and not sent:
                warn(f"{self.name}: no story is on its own site, so none is checked for a 404")
        now = datetime.now(UTC)
        times = (article.published_at for article in listing.articles.values())
        outcome.published = tuple(time for time in times if time and time <= now)
        return outcome

    def _listing(self, find: Find) -> Listing:
        if is_feed(self._address):
            return self._feed.listing(find)
        options = replace(self._options, skipped=Counter(), ignored_columns=[])
        listing = read_table(Path(self.name), options)
        tell_passed_over(self.name, options)
        return listing

    def _to_send(self, article: Article, listing: Listing, held: Held, from_feed: bool) -> Article:
        """A feed's story keeps the id that it was first stored under. A file's ids are final."""
        if not from_feed:
            is_loose = article.id in listing.leeway
            return listing.dated(article, held.get(article.id)) if is_loose else article
        if self._stored_as.get(article.id) in listing.articles:
            del self._stored_as[article.id]
        stored = held.get(self._stored_as.get(article.id, article.id))
        if not stored and (twin := held.twin(article)):
            is_taken = twin.id in listing.articles or twin.id in self._stored_as.values()
            stored = None if is_taken else twin
        article = listing.dated(article, stored)
        if not stored:
            return article
        if stored.id != article.id:
            self._stored_as[article.id] = stored.id
        kept: dict[str, Any] = {"id": stored.id}
        # A sitemap says little, so it must not blank what a feed has said.
        lacking = [name for name in DETAILS if getattr(stored, name) and not getattr(article, name)]
        if self._feed.is_sitemap and lacking and (earlier := held.as_sent(stored.id)):
            kept |= {name: getattr(restored(earlier), name) for name in lacking}
        article = article.model_copy(update=kept)
        if is_page_gone(stored) and stored.url == article.url and self._feed.web.owns(article.url):
            self._checks.urgent.add(stored.id)
            return withdrawn(article, PAGE_GONE)
        if self._feed.is_sitemap and is_withdrawn(stored) and not is_page_gone(stored):
            return withdrawn(article, stored.metadata[WHY])
        return article

    def _ids(self, listing: Listing) -> set[str]:
        return {self._stored_as.get(id_, id_) for id_ in listing.articles}

    def _taken_back(self, listing: Listing, held: Held, from_feed: bool) -> Iterator[Article]:
        settled = self._ids(listing)
        for id_ in listing.withdrawn.keys() - self._sent.withdrawn.keys():
            stored = (held.find if from_feed else held.get)(self._stored_as.get(id_, id_))
            if stored and stored.id not in settled:
                settled.add(stored.id)
                sent = held.as_sent(stored.id)
                if sent and (is_page_gone(sent) or not has_ended(sent)):
                    yield withdrawn(sent, listing.withdrawn[id_])


def tell_passed_over(name: str, options: FileOptions) -> None:
    if +options.skipped or options.ignored_columns:
        print(f"{name}: {json.dumps(options.passed_over())}", file=sys.stderr)
