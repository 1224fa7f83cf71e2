"""JSON Feed, versions 1 and 1.1, as the tree of an Atom feed."""

import re
from typing import Any

from lxml import etree

from gateformer.files.feeds.xml_tree import ILLEGAL, Element

VERSION = re.compile(rb'"version"\s*:\s*"https?:[\\/]+jsonfeed\.org')
SAME = "id title name author summary image external_url next_url"
TAGS = {name: name for name in SAME.split()} | {
    "items": "entry",
    "home_page_url": "link",
    "url": "link",
    "content_text": "content",
    "content_html": "content",
    "banner_image": "image",
    "tags": "category",
    "authors": "author",
    "date_published": "published",
    "date_modified": "updated",
}
"""Of two that become the same tag, the first is preferred."""


def is_json_feed(content: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*\{", content) and VERSION.search(content))


def as_atom(value: Any, key: str = "feed") -> Element:
    kind = "html" if key in ("summary", "content_html") else "text"
    element = etree.Element(TAGS.get(key, key), type=kind)
    if type(value) in (str, int):
        element.text = ILLEGAL.sub(" ", str(value))
    for key in filter(value.get, TAGS) if isinstance(value, dict) else ():
        items = value[key] if isinstance(value[key], list) else [value[key]]
        element.extend([as_atom(item, key) for item in items])
    return element
