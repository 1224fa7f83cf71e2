"""Sitemaps, their indexes, and the pages of which a sitemap gives only the address."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from gateformer.errors import InputError
from gateformer.files.addresses import address
from gateformer.files.feeds.entries import Channel, Entry, origin, time_of
from gateformer.files.feeds.web import Fetched, Missing, Web
from gateformer.files.feeds.xml_tree import Element, text_of
from gateformer.files.markup import plain_text
from gateformer.wire.article import Article
from gateformer.wire.times import EPOCH

NO_STORIES = re.compile(
    r"(?<![a-z])(tags?|category|categories|authors?|users|taxonomies|attachment)(?![a-z])"
    "|/page-sitemap|posts-page",
    re.I,
)
"""In the name of a sitemap."""
LISTS = re.compile(r"/(tags?|category|authors?|page)/[^/]+$|/$")
STORY_TYPE = re.compile("Article|BlogPost")
MOST_PAGES, PAGES_AT_ONCE, ERRORS_IN_A_ROW = 1000, 50, 3

Find = Callable[[str], Article | None]
"""The story that is stored under an id or an address."""


def read_sitemap(root: Element) -> Channel:
    entries = [_entry(url) for url in root.iterfind("url") if text_of(url, "loc")]
    untitled = [e for e in entries if not e.title and not LISTS.search(address(e.link))]
    named = [_entry(sitemap) for sitemap in root.iterfind("sitemap")]
    sitemaps = [each for each in named if not NO_STORIES.search(_path(each))]
    return Channel(
        "",
        origin(text_of(root, "*/loc")),
        [entry for entry in entries if entry.title],
        is_sitemap=True,
        untitled=_newest_first(untitled),
        # Where an index gives no dates, its last sitemap is as a rule the newest.
        sitemaps=sorted(sitemaps, key=lambda each: ("news" in _path(each), changed_at(each)))[::-1],
    )


def changed_at(entry: Entry) -> datetime:
    return time_of(entry.updated)[0] or EPOCH


def _newest_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=changed_at, reverse=True)[:MOST_PAGES]


class Pages:
    """Those that a sitemap has no titles for. Each is read once, and again when it has changed."""

    def __init__(self, web: Web) -> None:
        self._web, self._known = web, dict[str, tuple[Entry, Entry | None, bool]]()
        """By address: what the sitemap said, what the page did, and whether it is an article."""
        self._has_sample = False
        """One stored story's page is read again, to see whether the site marks its articles."""
        self._failed_at: dict[str, float] = {}
        """A page that has failed waits behind the others, so that it keeps none from being read."""

    def read(self, untitled: list[Entry], find: Find) -> tuple[list[Entry], list[InputError]]:
        """Where some pages say that they are articles, the others are not."""
        wanted = {entry.link: entry for entry in _newest_first(untitled)}
        known = self._known = {url: page for url, page in self._known.items() if url in wanted}
        failed_at = self._failed_at = {url: self._failed_at.get(url, 0) for url in wanted}
        asked, in_a_row, errors = 0, 0, list[InputError]()
        for url, entry in sorted(wanted.items(), key=lambda pair: failed_at[pair[0]]):
            if url in known and known[url][0] == entry:
                continue
            if (stored := find(url)) and (stored.updated_at or EPOCH) >= changed_at(entry):
                if self._has_sample:
                    known[url] = entry, None, False
                    continue
                self._has_sample = True
            if (asked := asked + 1) > PAGES_AT_ONCE or in_a_row == ERRORS_IN_A_ROW:
                break
            try:
                known[url] = entry, *_read_page(entry, self._web.fetch(url) or Fetched(b""))
                failed_at[url] = in_a_row = 0
            except Missing:
                known[url] = entry, None, False
            except InputError as error:
                errors.append(error)
                failed_at[url], in_a_row = time.time(), in_a_row + 1
        are_marked = any(is_article for *_, is_article in known.values())
        return [e for _, e, is_article in known.values() if e and is_article >= are_marked], errors


def _read_page(listed: Entry, page: Fetched) -> tuple[Entry, bool]:
    """What a page tells search engines of itself, and whether it says that it is an article."""
    _, html = html_to_unicode(page.content_type, page.content)
    tree, tags = LexborHTMLParser(html), dict[str, list[str]]()
    for meta in tree.css("meta[content]"):
        given = meta.attributes
        name = (given.get("property") or given.get("name") or given.get("itemprop") or "").lower()
        tags.setdefault(name, []).append(plain_text(given["content"] or ""))
    data = next(_described(tree), {})
    for name, value in data.items():
        items = value if isinstance(value, list) else [value]
        texts = (item.get("name") if isinstance(item, dict) else item for item in items)
        tags.setdefault(name.lower(), []).extend(plain_text(t) for t in texts if isinstance(t, str))
    for name in ("h1", "title"):
        tags[name] = [" ".join(node.text().split()) for node in tree.css(name)]
    if len(tags["h1"]) > 1:  # one is the site's name
        del tags["h1"]

    def said(*names: str) -> list[str]:
        return [text for name in names for text in tags.get(name, []) if text]

    def first(*names: str) -> str:
        return next(iter(said(*names)), "")

    site = re.escape(first("og:site_name"))
    published = said("article:published_time", "datepublished")
    entry = Entry(
        link=listed.link,
        title=re.sub(rf" [-|–—·] {site}$", "", first("headline", "og:title", "h1", "title")),
        abstract=first("og:description", "description"),
        image=first("og:image") or listed.image,
        terms=said("article:section", "articlesection", "article:tag"),
        authors=said("author") or said("article:author"),
        published=published,
        updated=[*listed.updated, *said("article:modified_time", "datemodified")],
    )
    return entry, bool(data or published or first("og:type") == "article")


def _entry(url: Element) -> Entry:
    return Entry(
        link=text_of(url, "loc"),
        title=plain_text(text_of(url, "news_news/news_title")),
        image=text_of(url, "image_image/image_loc"),
        terms=[plain_text(term) for term in text_of(url, "news_news/news_keywords").split(",")],
        published=[text_of(url, "news_news/news_publication_date")],
        updated=[text_of(url, "lastmod")],
    )


def _path(entry: Entry) -> str:
    return "/" + address(entry.link).partition("/")[2]


def _described(tree: LexborHTMLParser) -> Iterator[dict[str, Any]]:
    """The articles in a page's JSON-LD."""
    for script in tree.css('script[type="application/ld+json"]'):
        with suppress(orjson.JSONDecodeError):
            data = orjson.loads(script.text())
            things = data.get("@graph", [data]) if isinstance(data, dict) else data
            for thing in things if isinstance(things, list) else []:
                if isinstance(thing, dict) and STORY_TYPE.search(str(thing.get("@type"))):
                    yield thing
