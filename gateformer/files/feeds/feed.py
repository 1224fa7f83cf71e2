"""One feed or sitemap, from a URL or a file, with the further documents that it leads to."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

import httpx
from w3lib.encoding import html_to_unicode

from gateformer.errors import InputError, warn
from gateformer.files.feeds.entries import Channel, Entry, is_url, listing_of, name_of, origin
from gateformer.files.feeds.json_feed import as_atom, is_json_feed
from gateformer.files.feeds.sitemaps import Find, Pages, changed_at, read_sitemap
from gateformer.files.feeds.web import MAX_FEED_BYTES, USER_AGENT, Fetched, Missing, Web
from gateformer.files.feeds.xml_feed import read_xml
from gateformer.files.feeds.xml_tree import tree_of
from gateformer.files.formats import READERS
from gateformer.files.listing import RECENT, Listing
from gateformer.wire.article import Article
from gateformer.wire.times import EPOCH

MOST_DOCUMENTS = 10
"""In one read: a feed's further pages or an index's sitemaps."""
FEED_ENDINGS = (".xml", ".rss", ".atom")
OPENING_TAG = re.compile(rb"[^!-~]*<")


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
        self.source, self.name, self.web = source, name_of(source), Web(source, user_agent)
        self.site = ""
        """The origin that it names as its home."""
        self.is_sitemap = False
        self._documents: dict[str, Document] = {}
        self._missed: list[str] = []
        """Further pages that could not be read, and are still owed."""
        self._pages = Pages(self.web)

    def read(self) -> list[Article]:
        listing = self.listing()
        return [listing.dated(article) for article in listing.articles.values()]

    def listing(self, find: Find = lambda _: None) -> Listing:
        first, listing = self._document(self.source), Listing(self.name)
        self.site = origin(first.channel.link or first.url)
        self.is_sitemap = first.channel.is_sitemap
        listing.add(first.listing)
        if self.is_sitemap:
            untitled = self._add_sitemaps(listing, first)
            entries, errors = self._pages.read(untitled, find)
            listing.add(listing_of(self.name, Channel("", self.site, entries), self.site))
            self._report(errors, bool(listing.articles), "page that it names")
        elif first.url:
            self._add_older(listing, first, find)
        return listing

    def _add_older(self, listing: Listing, first: Document, find: Find) -> None:
        """Further pages are read while a page's last story is new, which is the sign of a gap."""

        def after(page: Document) -> str:
            last = next(reversed(page.listing.articles.values()), None)
            return _older(page) if last and not (find(last.id) or find(last.url or last.id)) else ""

        waiting, read, self._missed = [*self._missed, after(first)], set[str](), []
        while waiting:
            if not (url := waiting.pop()) or url in read:
                continue
            if len(read) == MOST_DOCUMENTS:
                warn(f"{self.name}: only {MOST_DOCUMENTS} further pages are read")
                break
            read.add(url)
            try:
                page = self._document(url, keep=False)
            except InputError as error:
                if is_owed := not isinstance(error, Missing):
                    self._missed.append(url)
                if is_owed or first.channel.older:
                    warn(f"{self.name}: older stories may be missing, since {error}")
                continue
            if page.listing.articles.keys() - listing.articles.keys():
                waiting.append(after(page))
            listing.add(page.listing)

    def _add_sitemaps(self, listing: Listing, first: Document) -> list[Entry]:
        """Those of an index. Returns the untitled pages of them all."""
        waiting, untitled = [*first.channel.sitemaps], [*first.channel.untitled]
        if (waiting or (untitled and not listing.articles)) and not first.url:
            kind = "a sitemap index" if waiting else "a sitemap with no titles"
            raise InputError(f"{self.name} is {kind}; give its URL, so that its site can be read")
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
        return [entry for entry in untitled if first.url and entry.link not in listing.articles]

    def _report(self, errors: list[InputError], has_others: bool, what: str) -> None:
        if errors and not has_others:
            raise InputError(f"{self.name}: no {what} could be read: {errors[0]}")
        for error in errors:
            warn(f"{self.name}: a {what} was left out: {error}")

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
        channel = _parsed(name_of(name), fetched.content)
        listing = listing_of(name_of(name), channel, fetched.url)
        document = Document(replace(channel, entries=[]), listing, fetched.url, fetched.conditions)
        if keep:
            self._documents[name] = document
        return document


def _parsed(name: str, given: bytes) -> Channel:
    content = _unpacked(name, given, MAX_FEED_BYTES + 1)
    if len(content) > MAX_FEED_BYTES and content is not given:
        raise InputError(f"{name} is over the limit of {MAX_FEED_BYTES} bytes when unpacked")
    try:
        if is_json_feed(content):
            return read_xml(as_atom(json.loads(content)))
        _, text = html_to_unicode(None, content)  # it knows its encoding better than its server
        tree = tree_of(text)
    except (ValueError, SyntaxError, RecursionError) as error:
        raise InputError(f"cannot read {name}: {error}") from None
    if not tree:
        raise InputError(f"{name} is not an RSS or Atom feed, nor a JSON Feed or a sitemap")
    root, broken_line = tree
    if lost := text.count("\ufffd"):
        warn(f"{name}: {lost} characters are not in the encoding that it names, and are lost")
    if broken_line:
        warn(f"{name}, line {broken_line}: broken XML, read as far as possible")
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
