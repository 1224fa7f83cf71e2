"""JSON Feed, versions 1 and 1.1."""

import json
import re
from typing import Any

from gateformer.files.feeds.entries import Channel, Entry, is_url
from gateformer.files.markup import plain_text

VERSION = re.compile(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed\.org')


def is_json_feed(content: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*\{", content) and VERSION.search(content))


def read_json(content: bytes) -> Channel:
    feed = json.loads(content)
    items = [item if isinstance(item, dict) else {} for item in _list(feed, "items")]
    entries = [_entry(item, _authors(feed)) for item in items]
    home, older = _field(feed, "home_page_url"), _field(feed, "next_url")
    return Channel(_text(feed, "title"), home, entries, older=older)


def _entry(item: dict[str, Any], authors: list[str]) -> Entry:
    id_, html = _field(item, "id"), _field(item, "content_html")
    return Entry(
        id=id_,
        link=_field(item, "url") or (id_ if is_url(id_) else _field(item, "external_url")),
        title=_text(item, "title"),
        abstract=plain_text(_field(item, "summary"))
        or _text(item, "content_text")
        or plain_text(html),
        image=_field(item, "image") or _field(item, "banner_image"),
        terms=[plain_text(tag) for tag in _list(item, "tags") if isinstance(tag, str)],
        authors=_authors(item) or authors,
        published=[_field(item, "date_published")],
        updated=[_field(item, "date_modified")],
    )


def _authors(fields: dict[str, Any]) -> list[str]:
    people = _list(fields, "authors") or [fields.get("author")]
    return [_text(person, "name") for person in people if isinstance(person, dict)]


def _text(fields: dict[str, Any], name: str) -> str:
    """The format calls it plain, so a tag in it is text. WordPress writes entities there."""
    return plain_text(_field(fields, name).replace("<", "&lt;"))


def _field(fields: dict[str, Any], name: str) -> str:
    """Half of an emoji, which a text that was cut short may end in, is dropped."""
    value = fields.get(name)
    return str(value).encode(errors="ignore").decode().strip() if type(value) in (str, int) else ""


def _list(fields: dict[str, Any], name: str) -> list[Any]:
    return value if isinstance(value := fields.get(name), list) else []
