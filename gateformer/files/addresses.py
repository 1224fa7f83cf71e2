"""The many addresses of one page, and the article that an address leads to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from gateformer.wire.article import Article

URL = re.compile(r"https?://|/|[\w.-]+\.[a-z]+/", re.I)
TRACKING = (
    r"(utm|mc|pk|mtm|at|ns|wt)_\w+|_hs\w+|\w*clid|[gw]braid|_ga|_gl|igshid|mkt_tok|ocid|cmpid|smid"
    "|cmp|ito|xtor|ncid|amp|rss"
)
CHANNEL = r"(source|src|ref|from|via|output|outputtype|format)=(amp|rss)"
PASSING = re.compile(rf"#([^/!].*)?$|(?<=[?&])(({TRACKING})(?![^=&#])|{CHANNEL})[^&#]*", re.I)
BEFORE_THE_SITE = re.compile(
    r"^(https?:)?//([\w.-]+\.cdn\.ampproject\.org/[cv]/(s/)?|www\.google\.[a-z.]+/amp/(s/)?)?"
)
EDITION = re.compile(r"^(www\d?|m|mobile|amp)\.(?=.*\.)|:(80|443)$")
FORM = re.compile(r"^/amp(?=/.)|(?<=.)[/.]amp/*$|\.amp(?=\.html?$)|/index\.(html?|php)$|/+$")


def address(text: str) -> str:
    """A page's `host/path?query`, however it was linked to. Empty for what is no URL or path.

    The scheme, case, tracking parameters, a fragment and a mobile or AMP edition do not count.
    """
    if not URL.match(text):
        return ""
    page, _, query = untracked(text).lower().partition("?")
    host, slash, path = BEFORE_THE_SITE.sub("", page).partition("/")
    page = EDITION.sub("", host) + (FORM.sub("", unquote(slash + path).lower()) or "/")
    return f"{page}?{'&'.join(sorted(unquote(query).lower().split('&')))}" if query else page


def untracked(text: str) -> str:
    """As it was written, but for what only says how the reader came."""
    if not URL.match(text):
        return text
    return re.sub(r"(?<=[?&])&+", "", PASSING.sub("", text)).rstrip("?&")


class Addresses:
    """Finds an article's id by a page's URL or path. One that fits two articles finds neither."""

    def __init__(self, articles: Iterable[tuple[str, str | None]]) -> None:
        self._parameters = defaultdict[str, set[frozenset[str]]](set)
        """For each path, the names of the parameters that its articles have."""
        self._pages = defaultdict[tuple[str, frozenset[str] | None], list[tuple[str, str]]](list)
        for id_, url in articles:
            for page in {address(id_), address(url or "")} - {""}:
                host, path, given = _parts(page)
                self._parameters[path].add(frozenset(given))
                self._pages[path, frozenset(given.values())].append((host, id_))
                self._pages[path, None].append((host, id_))

    def find(self, text: str) -> str | None:
        """A parameter that only one side has does not count, unless it is all that names a page."""
        if not (page := address(text)):
            return None
        host, path, given = _parts(page)
        kinds = sorted(
            self._parameters.get(path, ()), key=lambda names: (-len(names), sorted(names))
        )
        tries: list[frozenset[str] | None] = [
            frozenset(map(given.__getitem__, names)) for names in kinds if names <= given.keys()
        ]
        if path != "/" and not any(names & given.keys() for names in kinds):
            tries.append(None)
        for query in tries:
            # A path meets a whole URL where one side names no host, so two sites stay apart.
            pages = self._pages.get((path, query), ())
            if ids := {id_ for other, id_ in pages if other == host or not (other and host)}:
                by_id = ids if len(ids) == 1 else {id_ for id_ in ids if address(id_) == page}
                return by_id.pop() if len(by_id) == 1 else None
        return None


def _parts(page: str) -> tuple[str, str, dict[str, str]]:
    place, _, query = page.partition("?")
    host, _, path = place.partition("/")
    return host, f"/{path}", {pair.partition("=")[0]: pair for pair in query.split("&") if pair}


def story_names(article: Article) -> list[str]:
    """Two articles that share one of these are one story, whatever their ids. The surest is first.

    A link's fragment counts, since it names a post of a live blog, and a front page names nothing.
    """
    url, title = article.url or "", " ".join(article.title.casefold().split())
    page, time = address(url), article.published_at and article.published_at.isoformat()
    if page.endswith("/") or not page:
        return [address(article.id)] if address(article.id) and "#" not in article.id else []
    place = f"{page}#{url.partition('#')[2] if '=' not in url.partition('#')[2] else ''}"
    names = [(place, title), (place, address(article.id)), (place, time)]
    names.append((f"{page.partition('/')[0]} {title}", time))
    return [f"{where} {what}" for where, what in names if what]
