"""What every format of feed says of a story, and the article that this makes."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx
from pydantic import ValidationError

from gateformer.errors import describe, warn
from gateformer.files.addresses import story_names
from gateformer.files.bylines import authors_of
from gateformer.files.feeds.dates import read_date
from gateformer.files.listing import Listing
from gateformer.wire.article import MAX_ABSTRACT, MAX_LABEL, MAX_METADATA_BYTES, MAX_TAGS, Article

TOMBSTONE = "deleted entry"
LONGEST_IMAGE = MAX_METADATA_BYTES - 100
PASSWORD_OR_QUERY = re.compile(r"(?<=//)[^/?#]*@|\?.*")


@dataclass(frozen=True)
class Entry:
    """Its text is plain. Its id, link and dates are as the feed wrote them."""

    id: str = ""
    link: str = ""
    original: str = ""
    """The story's own address, where the link leads to a counter of clicks."""
    title: str = ""
    abstract: str = ""
    image: str = ""
    terms: list[str] = field(default_factory=list)
    authors: list[str] = field(default_factory=list)
    published: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    """Of each list of dates, the first that is set counts."""
    withheld: str = ""
    """Why it is no published story, as in "draft"."""


@dataclass(frozen=True)
class Channel:
    title: str
    link: str
    entries: list[Entry]
    older: str = ""
    """The feed's next page."""
    is_wordpress: bool = False
    """It has further pages, though it links to none."""
    is_sitemap: bool = False
    untitled: list[Entry] = field(default_factory=list)
    """The pages that a sitemap says nothing of but when they changed."""
    sitemaps: list[Entry] = field(default_factory=list)
    """Those that an index names."""


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def name_of(source: str) -> str:
    """For messages, which must show no password and no token."""
    plain = PASSWORD_OR_QUERY.sub("", source) if is_url(source) else source
    return source if plain == source else f"{plain}#{digest(source)[:6]}"


def listing_of(name: str, channel: Channel, fetched_from: str) -> Listing:
    """Each entry passed over is reported. `fetched_from` may complete a link, and never an id."""
    listing, stories = Listing(name), set[str]()
    for row, (entry, id_) in enumerate(zip(channel.entries, _ids(channel), strict=True), 1):
        where = f"{name}, entry {row}"
        if entry.withheld:
            if id_ not in listing.articles or _ends(entry, listing.articles[id_]):
                listing.articles.pop(id_, None)
                listing.withdrawn[id_] = entry.withheld
            continue
        published, text = time_of(entry.published, where)
        updated, _ = time_of(entry.updated, where)
        fields, dated = _fields(entry, channel.link, fetched_from), published or updated
        try:
            article = Article(id=id_, published_at=dated, updated_at=updated, **fields)
        except ValidationError as error:
            warn(f"{where} skipped: {describe(error)}")
            continue
        if entry.link and not article.url:
            warn(f"{where} has no url: its link {entry.link[:60]!r} leads to no web page")
        story = story_names(article)[:1]
        if id_ in listing.articles or stories.intersection(story):
            if listing.articles.get(id_) != article:
                warn(f"{where} skipped: its id, or its link and title, are repeated")
            continue
        listing.articles[id_] = article
        listing.withdrawn.pop(id_, None)
        stories.update(story)
        if published:
            listing.note_time(article, text)
        elif updated:
            listing.leeway[id_] = timedelta.max
    if withheld := Counter(listing.withdrawn.values()):
        kinds = ", ".join(f"{count} {kind}" for kind, count in withheld.items())
        warn(f"{name}: skipped what is no published story: {kinds}")
    return listing


def time_of(dates: list[str], where: str = "") -> tuple[datetime | None, str]:
    """The first of them that is set, and its text. Given a place, it warns of an unreadable one."""
    for text in filter(None, dates):
        try:
            if time := read_date(text):
                return time, text
        except ValueError as error:
            if where:
                warn(f"{where} has a date that was not read, {text[:60]!r}: {error}")
    return None, ""


def host(link: str) -> str:
    with suppress(ValueError):
        return urlsplit(link).netloc
    return ""


def origin(link: str) -> str:
    """As a browser sends it, or empty."""
    with suppress(httpx.InvalidURL, UnicodeError):
        if is_url(link) and (url := httpx.URL(link)).host:
            return f"{url.scheme}://{url.netloc.decode()}"
    return ""


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def _ids(channel: Channel) -> Iterator[str]:
    """An id that several stories share names none, and nor does a link to the front page."""
    links, titles = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for entry in channel.entries:
        if not entry.withheld:
            links[entry.id].add(entry.link)
            titles[entry.id].add(entry.title)
    for entry in channel.entries:
        is_shared = len(links[entry.id]) > 1 and len(titles[entry.id]) > 1
        is_front = entry.link.rstrip("/") == channel.link.rstrip("/")
        own = ("" if is_shared else entry.id) or ("" if is_front else entry.link)
        own = own or digest(entry.title)
        site = host(channel.link) or host(entry.link) or digest(channel.title or entry.title)
        yield own if ":" in own else f"{site}:{own}"


def _ends(entry: Entry, article: Article) -> bool:
    """A draft may copy a story's id. A story that is newer than its tombstone is back."""
    changed, (deleted, _) = article.updated_at or article.published_at, time_of(entry.updated)
    return entry.withheld == TOMBSTONE and not (changed and deleted and changed > deleted)


def _fields(entry: Entry, site: str, fetched_from: str) -> dict[str, Any]:
    terms = [term[:MAX_LABEL] for term in dict.fromkeys(entry.terms) if term]
    image = _url(site, fetched_from, entry.image)
    return {
        "title": entry.title,
        "abstract": entry.abstract[:MAX_ABSTRACT],
        "category": terms[0] if terms else "",
        "tags": terms[:MAX_TAGS],
        "authors": authors_of(entry.authors),
        "url": _url(site, fetched_from, entry.original or entry.link),
        # One that is too long for the metadata must not cost the article its place.
        "metadata": {"image": image} if image and len(json.dumps(image)) <= LONGEST_IMAGE else {},
    }


def _url(site: str, fetched_from: str, link: str) -> str | None:
    """A relative link belongs to the site, whose feed may be served from another host."""
    if not link or is_url(link):
        return link or None
    with suppress(ValueError):
        url = urljoin(urljoin(fetched_from or "https://", site if host(site) else ""), link)
        if is_url(url) and host(url):
            return url
    return None
