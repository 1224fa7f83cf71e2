"""XML as sites write it, as a tree whose tags are plain names such as `title` and `media_title`."""

import html
import re
from contextlib import suppress

from lxml import etree

Element = etree._Element
ROOT = re.compile(r"<(\w+:)?(rss|feed|RDF|urlset|sitemapindex)[\s/>]", re.I)
PREFIXES = {
    "purl.org/rss/1.0/modules/content": "content",
    "purl.org/rss/1.0": "",
    "sitemaps.org/schemas/sitemap/0.9": "",
    "w3.org/2005/atom": "atom",
    "yahoo.com/mrss": "media",
    "purl.org/dc/": "dc",
    "sitemap-news": "news",
    "sitemap-image": "image",
    "atompub/tombstones": "at",
    "w3.org/2007/app": "app",
}
"""By a part of the namespace. Any other goes by the prefix that the feed gave it."""
TEXTS = "title|description|summary|content|content:encoded"
# Each fault would cost the parser some text. The first group is what to leave alone.
FAULTS = re.compile(
    r"(?P<sound><!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))"
    rf"|(?P<open><(?P<tag>{TEXTS})(?:\s[^<>]*)?(?<!/)>)"
    r"(?P<html>[^<]*+(?:<(?!!\[|/?(?P=tag)[\s>])[^<]*+)++)(?=</(?P=tag)\s*>)"
    r"|&#[xX]?[0-9a-fA-F]{1,16};|&(?!(?:amp|lt|gt|quot|apos);)|<(?![\w/?])",
    re.S,
)
ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def tree_of(text: str) -> tuple[Element, int | None] | None:
    """The root, and the line from which it is broken. None if it is no feed or sitemap.

    All before the root is dropped, so there is no DTD to declare an entity or name a file.
    """
    if not (start := ROOT.search(text)):
        return None
    mended = ILLEGAL.sub(" ", FAULTS.sub(_mended, text[start.start() :]))
    parser = etree.XMLParser(recover=True, huge_tree=True, remove_comments=True, remove_pis=True)
    if (root := etree.fromstring(mended, parser)) is None:
        return None
    own = "".join(_plain_name(root).rpartition("_")[:2])  # the format's own prefix, if it has one
    for element in root.iter(etree.Element):
        with suppress(ValueError):  # no legal name, so none that is looked for
            element.tag = _plain_name(element).removeprefix(own)
    lines = (error.line for error in parser.error_log.filter_from_fatals())
    return root, next((line + text.count("\n", 0, start.start()) for line in lines), None)


def text_of(element: Element, *paths: str) -> str:
    """Its own text, or that of the first of these paths that has any."""
    found = (child for path in paths for child in element.iterfind(path)) if paths else [element]
    return next(filter(None, ("".join(map(str, each.itertext())).strip() for each in found)), "")


def _mended(fault: re.Match[str]) -> str:
    if fault["sound"]:
        return fault[0]
    if fault["open"]:
        return f"{fault['open']}<![CDATA[{fault['html'].replace(']]>', ']]&gt;')}]]>"
    # Java and .NET write an emoji as two halves, neither of which is a character.
    return html.escape(html.unescape(fault[0])).replace("\ufffd", " ")


def _plain_name(element: Element) -> str:
    space, _, name = str(element.tag).lower().rpartition("}")
    prefix = next((ours for part, ours in PREFIXES.items() if part in space), element.prefix)
    return f"{prefix.lower()}_{name}" if prefix else name.replace(":", "_")
