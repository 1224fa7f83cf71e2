"""Asking a source's server: gently, when it allows, and for nothing beyond its own site."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx
import socksio

from gateformer.client import naming_the_proxy, proxy_options
from gateformer.errors import InputError
from gateformer.files.addresses import address
from gateformer.files.feeds.entries import name_of, origin
from gateformer.wire.times import DAY, in_utc

MAX_FEED_BYTES, MAX_FETCH_SECONDS = 50 * 2**20, 120
PAUSE = 0.2
"""Seconds before each request but that for the source itself."""
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
USER_AGENT = "GateFormer (feed reader)"
GONE = (404, 410)


class Missing(InputError):
    """There is no such page on the site."""


class Elsewhere(Missing):
    """It was not asked for, being on another site."""


class Fetched(NamedTuple):
    content: bytes
    content_type: str = ""
    url: str = ""
    """After redirects."""
    conditions: Mapping[str, str] = {}
    """Headers that ask for it again only if it has changed."""


class Web:
    """The own site is the source's host, never one that a feed names: that could be any machine."""

    def __init__(self, source: str, user_agent: str) -> None:
        self._source, self._user_agent, self._sites = source, user_agent, {_site(source)}
        self.not_before = 0.0
        """When the server may be asked again, in seconds since 1970."""

    def owns(self, url: str | None) -> bool:
        return _site(url or "") in self._sites - {""}

    def fetch(self, url: str, conditions: Mapping[str, str] = {}) -> Fetched | None:
        """None if it has not changed."""
        with self._asking(url, conditions) as response:
            status, given = response.status_code, response.headers
            if status == 304 and conditions:
                return None
            if status == 410 and url == self._source:
                self.not_before = math.inf
                self._wait_as_told()
            if not response.is_success:
                advice = "; it may want another --user-agent" * (status in (403, 406))
                fault = Missing if status in GONE else InputError
                raise fault(f"{name_of(url)} answered {status}{advice}")
            content, deadline = bytearray(), time.monotonic() + MAX_FETCH_SECONDS
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_FEED_BYTES:
                    raise InputError(f"{name_of(url)} is over the limit of {MAX_FEED_BYTES} bytes")
                if time.monotonic() > deadline:
                    raise InputError(f"{name_of(url)} took over {MAX_FETCH_SECONDS} seconds")
        final = str(response.url.copy_with(userinfo=b""))
        if url == self._source:
            self._sites.add(_site(final))
        asking = {ask: given[name] for name, ask in CONDITIONS.items() if name in given}
        asking = {ask: value for ask, value in asking.items() if value.isascii()}  # as httpx needs
        return Fetched(bytes(content), given.get("content-type", ""), final, asking)

    def status(self, url: str) -> int | None:
        """None if it leads off the site or to its front page, which says nothing of a story.

        The body is not read. Many servers get HEAD wrong.
        """
        with suppress(Elsewhere), self._asking(url, {}) as response:
            if not address(str(response.url)).endswith("/"):
                return response.status_code
        return None

    @contextmanager
    def _asking(self, url: str, conditions: Mapping[str, str]) -> Iterator[httpx.Response]:
        def stay(request: httpx.Request) -> None:
            if url != self._source and not self.owns(str(request.url)):
                raise Elsewhere(f"{name_of(str(request.url))} is not on the source's own site")

        self._wait_as_told()
        time.sleep(PAUSE * (url != self._source))
        headers = {"User-Agent": self._user_agent, **conditions}
        try:
            with naming_the_proxy():
                http = httpx.Client(follow_redirects=True, **proxy_options(httpx.URL(url)))
            http.event_hooks["request"].append(stay)
            with http, http.stream("GET", url, headers=headers, timeout=30) as response:
                if wait := response.is_error and _seconds(response.headers.get("Retry-After", "")):
                    self.not_before = time.time() + min(wait, DAY)
                    self._wait_as_told()
                yield response
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, socksio.SOCKSError) as error:
            raise InputError(f"cannot read {name_of(url)}: {error}") from None

    def _wait_as_told(self) -> None:
        name = name_of(self._source)
        if self.not_before == math.inf:
            raise InputError(f"{name} answered 410: it is gone, so give its new address")
        if (wait := self.not_before - time.time()) > 0:
            raise InputError(
                f"{name}: the server's Retry-After asks for {math.ceil(wait)} more seconds"
            )


def _site(url: str) -> str:
    return re.sub(r"^(feeds?|rss)\.(?=.*\.)", "", address(origin(url)))


def _seconds(retry_after: str) -> float:
    if re.fullmatch("[0-9]{1,12}", retry_after):
        return int(retry_after)
    with suppress(ValueError):
        return max(in_utc(parsedate_to_datetime(retry_after)).timestamp() - time.time(), 0)
    return 0
