"""RSS and Atom feeds as articles."""

import calendar
import hashlib
import io
import sys
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import feedparser
import httpx
from pydantic import ValidationError

from gateformer.errors import InputError, describe
from gateformer.wire.article import MAX_ABSTRACT, Article, moment

MAX_FEED_BYTES = 32 * 2**20
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
INLINE_TAGS = {
    "a",
    "abbr",
    "b",
    "code",
    "em",
    "i",
    "mark",
    "small",
    "span",
    "strong",
    "sub",
    "sup",
    "u",
}


@dataclass
class Feed:
    source: str
    conditions: dict[str, str] = field(default_factory=dict)
    """Headers that ask the server for the feed only if it has changed since the last read."""

    def read(self) -> list[Article]:
        """Empty when the server says that nothing changed. Each entry passed over is reported."""
        if is_url(self.source):
            if (fetched := self._fetch()) is None:
                return []
            content, headers = fetched
        else:
            content, headers = Path(self.source).read_bytes(), {}
        parsed = feedparser.parse(io.BytesIO(content), response_headers=headers)
        if not parsed.get("version"):
            self.conditions = {}
            raise InputError(f"{self.source} is not an RSS or Atom feed")
        if line := getattr(parsed.get("bozo_exception"), "getLineNumber", None):
            print(
                f"{self.source}, line {line()}: broken XML, read as far as possible",
                file=sys.stderr,
            )

        site = urlsplit(parsed.feed.get("link") or headers.get("content-location", "")).netloc
        articles: dict[str, Article] = {}
        for number, entry in enumerate(parsed.entries, 1):
            try:
                article = _article(entry, site or Path(self.source).name)
            except ValidationError as error:
                print(f"{self.source}, entry {number} skipped: {describe(error)}", file=sys.stderr)
                continue
            if articles.setdefault(article.id, article) != article:
                print(f"{self.source}, entry {number} skipped: its id is repeated", file=sys.stderr)
        return list(articles.values())

    def _fetch(self) -> tuple[bytes, dict[str, str]] | None:
        options: dict[str, Any] = {"follow_redirects": True, "timeout": 30}
        try:
            with httpx.stream("GET", self.source, headers=self.conditions, **options) as response:
                if response.status_code == 304:
                    return None
                if not response.is_success:
                    raise InputError(f"{self.source} answered {response.status_code}")
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_FEED_BYTES:
                        raise InputError(
                            f"{self.source} is over the limit of {MAX_FEED_BYTES} bytes"
                        )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(f"cannot read {self.source}: {error}") from None
        given = response.headers
        self.conditions = {asks: given[name] for name, asks in CONDITIONS.items() if name in given}
        kind = given.get("content-type", "application/xml")
        return bytes(content), {"content-type": kind, "content-location": str(response.url)}


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _article(entry: Any, site: str) -> Article:
    """The id is the entry's own, else its link, else from its title; always unique to its site."""
    title, link = _text(entry.get("title_detail")), entry.get("link")
    id_ = entry.get("id") or link or hashlib.blake2b(title.encode(), digest_size=8).hexdigest()
    terms = [term for tag in entry.get("tags", ()) if (term := (tag.get("term") or "").strip())]
    time = entry.get("published_parsed") or dict(entry).get("updated_parsed")
    return Article(
        id=id_ if ":" in id_ else f"{site}:{id_}",
        title=title,
        abstract=_text(entry.get("summary_detail") or entry.get("content", [None])[0])[
            :MAX_ABSTRACT
        ],
        category=terms[0] if terms else "",
        tags=terms[:100],
        url=link if link and is_url(link) else None,
        published_at=moment(calendar.timegm(time)) if time else None,
    )


def _text(detail: Any) -> str:
    if not detail:
        return ""
    if detail["type"] == "text/plain":
        return " ".join(detail["value"].split())
    parser = _Text()
    parser.feed(detail["value"])  # feedparser has removed scripts and styles
    parser.close()
    return " ".join("".join(parser.parts).split())


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in INLINE_TAGS:
            self.parts.append(" ")
