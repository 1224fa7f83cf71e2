"""One feed, from a URL or a file."""

import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx
import socksio
from pydantic import ValidationError

from gateformer.client import naming_the_proxy, proxy_options
from gateformer.errors import InputError, describe, harmless
from gateformer.files.feeds.entries import Channel, as_article, is_url, origin
from gateformer.files.feeds.json_feed import is_json_feed, read_json
from gateformer.files.feeds.xml_feed import read_xml
from gateformer.wire.article import Article

MAX_FEED_BYTES, MAX_FETCH_SECONDS = 32 * 2**20, 120
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
XML = "application/xml"
USER_AGENT = "GateFormer (feed reader)"


@dataclass
class Feed:
    source: str
    user_agent: str = USER_AGENT
    conditions: dict[str, str] = field(default_factory=dict)
    """Headers that ask the server for the feed only if it has changed since the last read."""
    site: str = ""
    not_before: float = 0

    def read(self) -> list[Article]:
        """Empty when the server says that nothing changed. Each entry passed over is reported."""
        fetched = (
            self._fetch() if is_url(self.source) else (Path(self.source).read_bytes(), XML, "")
        )
        if fetched is None:
            return []
        content, content_type, address = fetched
        channel = self._parse(content, content_type)
        self.site = origin(channel.link) or origin(address)
        if channel.broken_line:
            self._warn(f"line {channel.broken_line}:", "broken XML, read as far as possible")
        if withheld := Counter(entry.withheld for entry in channel.entries if entry.withheld):
            kinds = ", ".join(f"{count} {kind}" for kind, count in withheld.items())
            self._warn("skipped what is no published story:", kinds)

        articles: dict[str, Article] = {}
        for row, entry in enumerate(channel.entries):
            if entry.withheld:
                continue
            warn = partial(self._warn, f"entry {row + 1}")
            try:
                article = as_article(entry, channel, address, warn)
            except ValidationError as error:
                warn(f"skipped: {describe(error)}")
                continue
            if articles.setdefault(article.id, article) != article:
                warn("skipped: its id is repeated")
        return list(articles.values())

    def _parse(self, content: bytes, content_type: str) -> Channel:
        try:
            if is_json_feed(content):
                return read_json(content)
            if channel := read_xml(content, content_type):
                return channel
        except Exception as error:  # feedparser raises many kinds, and documents none
            raise InputError(f"cannot read {self.source}: {error}") from error
        raise InputError(f"{self.source} is not an RSS or Atom feed, nor a JSON Feed")

    def _fetch(self) -> tuple[bytes, str, str] | None:
        """The content, its type, and the address that it came from after redirects."""
        headers = {"User-Agent": self.user_agent, **self.conditions}
        try:
            with naming_the_proxy():
                http = httpx.Client(follow_redirects=True, **proxy_options(httpx.URL(self.source)))
            with http, http.stream("GET", self.source, headers=headers, timeout=30) as response:
                if response.status_code == 304:
                    return None
                content = self._body(response)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, socksio.SOCKSError) as error:
            raise InputError(f"cannot read {self.source}: {error}") from None
        given = response.headers
        self.conditions = {
            asks: given[name]
            for name, asks in CONDITIONS.items()
            if name in given and given[name].isascii()  # httpx sends no other
        }
        return content, given.get("content-type", XML), str(response.url)

    def _body(self, response: httpx.Response) -> bytes:
        if not response.is_success:
            advice = "; it may want another --user-agent" * (response.status_code in (403, 406))
            raise InputError(f"{self.source} answered {response.status_code}{advice}")
        content, deadline = bytearray(), time.monotonic() + MAX_FETCH_SECONDS
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > MAX_FEED_BYTES:
                raise InputError(f"{self.source} is over the limit of {MAX_FEED_BYTES} bytes")
            if time.monotonic() > deadline:
                raise InputError(f"{self.source} took over {MAX_FETCH_SECONDS} seconds")
        return bytes(content)

    def _warn(self, where: str, what: str) -> None:
        print(harmless(f"{self.source}, {where} {what}"), file=sys.stderr)
