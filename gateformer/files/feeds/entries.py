"""What every format of feed says of a story, and the article that this makes."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urljoin, urlsplit

import httpx

from gateformer.files.feeds.dates import read_date
from gateformer.wire.article import MAX_ABSTRACT, MAX_LABEL, MAX_METADATA_BYTES, MAX_TAGS, Article


@dataclass(frozen=True)
class Entry:
    """Its text is plain. Its id, link and dates are as the feed wrote them."""

    id: str = ""
    link: str = ""
    title: str = ""
    abstract: str = ""
    image: str = ""
    terms: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    """The first that is set is the time of publication."""
    withheld: str = ""
    """Why it is no published story, as in "draft"."""


@dataclass(frozen=True)
class Channel:
    title: str
    link: str
    entries: list[Entry]
    broken_line: int | None = None
    """Where the XML stopped being well formed."""


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def as_article(
    entry: Entry, channel: Channel, address: str, warn: Callable[[str], None]
) -> Article:
    """`address` is where the feed was fetched from. It may complete a link, and never an id."""
    site = host(channel.link) or host(entry.link) or digest(channel.title or entry.title)
    own = entry.id or entry.link or digest(entry.title)
    terms = [term[:MAX_LABEL] for term in dict.fromkeys(entry.terms) if term]
    return Article(
        id=own if ":" in own else f"{site}:{own}",
        title=entry.title,
        abstract=entry.abstract[:MAX_ABSTRACT],
        category=terms[0] if terms else "",
        tags=terms[:MAX_TAGS],
        url=_url(entry.link, channel.link, address, warn),
        published_at=_published(entry.dates, warn),
        metadata={"image": entry.image} if _is_image_address(entry.image) else {},
    )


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


def _url(link: str, site: str, address: str, warn: Callable[[str], None]) -> str | None:
    """A relative link belongs to the site, whose feed may be served from another host."""
    if not link or is_url(link):
        return link or None
    with suppress(ValueError):
        url = urljoin(urljoin(address or "https://", site if host(site) else ""), link)
        if is_url(url) and host(url):
            return url
    warn(f"has no url: its link {link[:60]!r} leads to no web page")
    return None


def _is_image_address(text: str) -> bool:
    """One that is too long for the metadata must not cost the article its place."""
    return is_url(text) and len(json.dumps({"image": text})) <= MAX_METADATA_BYTES


def _published(dates: list[str], warn: Callable[[str], None]) -> datetime | None:
    for text in filter(None, dates):
        try:
            if time := read_date(text):
                return time
        except ValueError as error:
            warn(f"has a date that was not read, {text[:60]!r}: {error}")
    return None
