"""One feed or sitemap, from a URL or a file, with the further documents that it leads to."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

import httpx

from gateformer.errors import InputError, warn
from gateformer.files.feeds.entries import Channel, Entry, is_url, listing_of, origin, report
from gateformer.files.feeds.json_feed import is_json_feed, read_json
from gateformer.files.feeds.sitemaps import (
    MOST_PAGES,
    changed_at,
    newest_first,
    read_page,
    read_sitemap,
)
from gateformer.files.feeds.web import MAX_FEED_BYTES, USER_AGENT, Fetched, Missing, Web
from gateformer.files.feeds.xml_feed import read_xml
from gateformer.files.feeds.xml_tree import decoded, tree_of
from gateformer.files.formats import READERS
from gateformer.files.listing import RECENT, Listing
from gateformer.wire.article import Article
from gateformer.wire.times import EPOCH

MOST_DOCUMENTS, PAGES_AT_ONCE = 10, 50
"""In one read: a feed's further pages or an index's sitemaps, and stories' own pages."""
FEED_ENDINGS = (".xml", ".rss", ".atom")
OPENING_TAG = re.compile(rb"[^!-~]*<")

Find = Callable[[str], Article | None]
"""The story that is stored under an id or an address."""


class Document(NamedTuple):
    channel: Channel
    listing: Listing
    url: str
    conditions: Mapping[str, str]


def is_feed(name: str) -> bool:
    """Where the ending does not tell, a feed opens with a tag or names JSON Feed's version."""
    if is_url(name):
        return True
    path, ending = Path(name), Path(name.lower().removesuffix(".gz")).suffix
    if not path.exists() or path.is_dir() or ending in READERS.keys() - {".json"}:
        return False
    if ending in FEED_ENDINGS or not path.is_file():  # a pipe can be read only once
        return True
    with suppress(InputError), path.open("rb") as file:
        content = _unpacked(name, file.read(MAX_FEED_BYTES), MAX_FEED_BYTES)
        return bool(OPENING_TAG.match(content)) or is_json_feed(content)
    return False


class Feed:
    def __init__(self, source: str, user_agent: str = USER_AGENT) -> None:
        self.source, self.web = source, Web(source, user_agent)
        self.site = ""
        """The origin that it names as its home."""
        self.is_sitemap = False
        self._documents: dict[str, Document] = {}
        self._missed = ""
        """A further page that could not be read, and is still owed."""
        self._pages: dict[str, tuple[Entry, Entry | None, bool]] = {}
        """By address: what the sitemap said, what the page did, and whether it is an article."""
        self._has_sample = False
        """One stored story's page is read again, to see whether the site marks its articles."""

    def read(self) -> list[Article]:
        listing = self.listing()
        return [listing.dated(article) for article in listing.articles.values()]

    def listing(self, find: Find = lambda _: None) -> Listing:
        first, listing = self._document(self.source), Listing(self.source)
        self.site, self.is_sitemap = (
            origin(first.channel.link or first.url),
            first.channel.is_sitemap,
        )
        listing.add(first.listing)
        if self.is_sitemap:
            self._add_pages(listing, self._add_sitemaps(listing, first), find)
        elif first.url:
            self._add_older(listing, first, find)
        return listing

    def _add_older(self, listing: Listing, first: Document, find: Find) -> None:
        """Further pages are read while a page's last story is new, which is the sign of a gap."""

        def after(page: Document) -> str:
            last = next(reversed(page.listing.articles.values()), None)
            url = _older(page)
            return (
                url if url and last and not find(last.id) and not find(last.url or last.id) else ""
            )

        waiting, read, self._missed = [self._missed, after(first)], set[str](), ""
        while waiting:
            if not (url := waiting.pop()) or url in read:
                continue
            if len(read) == MOST_DOCUMENTS:
                warn(f"{self.source}: only {MOST_DOCUMENTS} further pages are read, and not {url}")
                break
            read.add(url)
            try:
                page = self._document(url, keep=False)
            except InputError as error:
                self._missed = "" if isinstance(error, Missing) else url
                if self._missed or first.channel.older:
                    warn(f"{self.source}: older stories may be missing, since {error}")
                continue
            if page.listing.articles.keys() - listing.articles.keys():
                waiting.append(after(page))
            listing.add(page.listing)

    def _add_sitemaps(self, listing: Listing, first: Document) -> list[Entry]:
        """Those of an index. Returns the untitled pages of them all."""
        waiting, untitled = [*first.channel.sitemaps], [*first.channel.untitled]
        if (waiting or (untitled and not listing.articles)) and not first.url:
            kind = "a sitemap index" if waiting else "a sitemap with no titles"
            raise InputError(f"{self.source} is {kind}; give its URL, so that its site can be read")
        read, errors = {self.source: first}, list[InputError]()
        while waiting and len(read) + len(errors) <= MOST_DOCUMENTS:
            named = waiting.pop(0)
            is_settled = EPOCH < changed_at(named) < datetime.now(UTC) - RECENT
            try:
                kept = self._documents.get(named.link) if is_settled else None
                read[named.link] = sitemap = kept or self._document(named.link)
            except InputError as error:
                errors.append(error)
                continue
            listing.add(sitemap.listing)
            untitled += sitemap.channel.untitled
            waiting[:0] = (each for each in sitemap.channel.sitemaps if each.link not in read)
        self._documents = read
        self._report(errors, bool(listing.articles or untitled), "sitemap of its index")
        return untitled if first.url else []

    def _add_pages(self, listing: Listing, untitled: list[Entry], find: Find) -> None:
        """Where some pages say that they are articles, the others are not."""
        wanted = {e.link: e for e in newest_first(untitled) if e.link not in listing.articles}
        wanted = dict([*wanted.items()][:MOST_PAGES])
        self._pages = {url: page for url, page in self._pages.items() if url in wanted}
        asked, errors = 0, list[InputError]()
        for url, entry in wanted.items():
            if url in self._pages and self._pages[url][0] == entry:
                continue
            if (stored := find(url)) and (stored.updated_at or EPOCH) >= changed_at(entry):
                if self._has_sample:
                    self._pages[url] = entry, None, False
                    continue
                self._has_sample = True
            if (asked := asked + 1) > PAGES_AT_ONCE or len(errors) == 3:
                break
            try:
                page = self.web.fetch(url) or Fetched(b"")
                self._pages[url] = (
                    entry,
                    *read_page(entry, decoded(page.content, page.content_type)),
                )
            except InputError as error:
                self._pages[url] = entry if isinstance(error, Missing) else Entry(), None, False
                errors += [error] * (not isinstance(error, Missing))
        are_marked = any(is_article for *_, is_article in self._pages.values())
        entries = [e for _, e, is_article in self._pages.values() if e and is_article >= are_marked]
        listing.add(listing_of(self.source, Channel("", self.site, entries), self.site))
        self._report(errors, bool(listing.articles), "page that it names")

    def _report(self, errors: list[InputError], has_others: bool, what: str) -> None:
        if errors and not has_others:
            raise InputError(f"{self.source}: no {what} could be read: {errors[0]}")
        for error in errors:
            warn(f"{self.source}: a {what} was left out: {error}")

    def _document(self, name: str, keep: bool = True) -> Document:
        """One that has not changed is neither parsed nor reported on again."""
        kept = self._documents.get(name)
        if name == self.source and not is_url(name):
            content = Path(name).read_bytes()  # a pipe is empty the second time
            fetched = None if kept and not content else Fetched(content)
        else:
            fetched = self.web.fetch(name, kept.conditions if kept else {})
        if fetched is None:
            return self._documents[name]
        channel = _parsed(name, fetched)
        listing = listing_of(name, channel, fetched.url)
        document = Document(replace(channel, entries=[]), listing, fetched.url, fetched.conditions)
        if keep:
            self._documents[name] = document
        return document


def _parsed(name: str, fetched: Fetched) -> Channel:
    content = _unpacked(name, fetched.content, MAX_FEED_BYTES + 1)
    if len(content) > MAX_FEED_BYTES and content is not fetched.content:
        raise InputError(f"{name} is over the limit of {MAX_FEED_BYTES} bytes when unpacked")
    try:
        if is_json_feed(content):
            return read_json(content)
        tree = tree_of(decoded(content, fetched.content_type))
    except (ValueError, SyntaxError, RecursionError) as error:
        raise InputError(f"cannot read {name}: {error}") from None
    if not tree:
        raise InputError(f"{name} is not an RSS or Atom feed, nor a JSON Feed or a sitemap")
    root, broken_line = tree
    if broken_line:
        report(name, f"line {broken_line}:", "broken XML, read as far as possible")
    return read_sitemap(root) if root.tag in ("urlset", "sitemapindex") else read_xml(root)


def _unpacked(name: str, content: bytes, most: int) -> bytes:
    try:
        return gzip.open(io.BytesIO(content)).read(most) if content[:2] == b"\x1f\x8b" else content
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"{name} cannot be unpacked: {error}") from None


def _older(page: Document) -> str:
    if page.channel.is_wordpress and not page.channel.older:
        number = (url := httpx.URL(page.url)).params.get("paged", "1")
        return str(url.copy_set_param("paged", int(number) + 1)) if number.isdecimal() else ""
    with suppress(ValueError):
        return page.channel.older and urljoin(page.url, page.channel.older)
    return ""
