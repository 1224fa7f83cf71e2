"""RSS, Atom, and WordPress's export, which is RSS with all of a site's drafts and pages in it."""

import io
import re
import sys
from typing import Any

import feedparser

from gateformer.files.feeds.entries import Channel, Entry, is_url
from gateformer.files.markup import plain_text

DATES = ("published", "wp_post_date_gmt", "updated")
NO_BASE = "urn:none"
"""It changes no link. With no base at all, one entry's `xml:base` would apply to the next."""
CHARACTER = re.compile(rb"&#(?:[xX]([0-9a-fA-F]{4,16})|(\d{5,20}));")
SHORTCODE = re.compile(r"\[(?:/[\w-]+|[\w-]+ [^\[\]=]*=[^\[\]]*|gallery|embed\][^\[]*\[/embed)\]")


def read_xml(content: bytes, content_type: str) -> Channel | None:
    """None if it is no such feed."""
    headers = {"content-type": content_type, "content-location": NO_BASE}
    parsed = feedparser.parse(io.BytesIO(CHARACTER.sub(_legal, content)), response_headers=headers)
    if not parsed.get("version"):
        return None
    atom = parsed.version.startswith("atom")
    has_posts = any(item.get("wp_post_type") == "post" for item in parsed.entries)
    entries = [_entry(item, atom, has_posts) for item in parsed.entries]
    line = getattr(parsed.get("bozo_exception"), "getLineNumber", None)
    feed = parsed.feed
    return Channel(feed.get("title", ""), feed.get("link", ""), entries, line() if line else None)


def _legal(reference: re.Match[bytes]) -> bytes:
    """feedparser raises at half of an emoji, which Java and .NET write, and every entry is lost."""
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    return b" " if 0xD800 <= code <= 0xDFFF or code > sys.maxunicode else reference[0]


def _entry(item: Any, atom: bool, has_posts: bool) -> Entry:
    def text(detail: Any) -> str:
        # Only Atom says which text is plain. In RSS, `type` is feedparser's guess.
        plain = atom and detail["type"] == "text/plain"
        return plain_text(detail["value"].replace("<", "&lt;") if plain else detail["value"])

    excerpt = {"type": "text/html", "value": _field(item, "excerpt_encoded")}
    bodies = filter(None, [item.get("summary_detail"), excerpt, *item.get("content", ())])
    abstract = next(filter(None, map(text, bodies)), "")
    if "wp_post_type" in item:
        abstract = " ".join(SHORTCODE.sub(" ", abstract).split())
    # An id stands in for a missing link, though most that are no URL lead nowhere.
    id_, link = _field(item, "id"), _field(item, "link")
    is_link = any(given.get("href") == link for given in item.get("links", ()))
    tags = sorted(item.get("tags", ()), key=lambda tag: tag.get("scheme") == "post_tag")
    return Entry(
        id=id_,
        link=link if is_link or is_url(link) or link.startswith("/") else "",
        title=text(item["title_detail"]) if "title_detail" in item else "",
        abstract=abstract,
        image=_image(item),
        terms=[plain_text(tag.get("term") or "") for tag in tags],
        dates=[_field(item, name) for name in DATES],
        withheld=_withheld(item, has_posts),
    )


def _image(item: Any) -> str:
    """A thumbnail first, since a rail's pictures are small. An enclosure may be a podcast."""
    attached = [
        given
        for given in (*item.get("media_content", ()), *item.get("enclosures", ()))
        if (given.get("medium") or given.get("type") or "").startswith("image")
    ]
    found = (*item.get("media_thumbnail", ()), *attached)
    return next(filter(None, (given.get("url") or given.get("href") for given in found)), "")


def _withheld(item: Any, has_posts: bool) -> str:
    """An export with no posts is of one kind that was asked for, such as a site's own `news`."""
    if has_posts and (kind := _field(item, "wp_post_type")) not in ("", "post"):
        return f"WordPress {kind}"
    if (status := _field(item, "wp_status")) not in ("", "publish"):
        return f"WordPress {status}"
    if _field(item, "wp_post_password"):
        return "WordPress password"
    return "draft" if _field(item, "app_draft") == "yes" else ""


def _field(item: Any, name: str) -> str:
    """feedparser gives an unknown element's attributes, if it has any, in place of its text."""
    value = dict.get(item, name)
    return value.strip() if isinstance(value, str) else ""
