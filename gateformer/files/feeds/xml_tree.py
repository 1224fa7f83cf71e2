"""XML as sites write it, as a tree whose tags are plain names such as `title` and `media_title`."""

import re
import sys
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
    r"|&#(?:[xX](?P<hex>[0-9a-fA-F]{1,16})|(?P<decimal>\d{1,20}));"
    r"|&(?!(?:amp|lt|gt|quot|apos);)|<(?![\w/?])",
    re.S,
)
ILLEGAL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
CHARSET = re.compile(r"""(?:encoding|charset)\s*=\s*["']?([\w-]+)""", re.I)
WIDER = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949"}
"""What browsers read under these names."""


def decoded(content: bytes, content_type: str) -> str:
    """What is valid as UTF-8 is UTF-8, whatever it claims."""
    if b"\0" in content[:4]:
        is_big_endian = content.startswith((b"\0", b"\xfe"))
        return content.decode("utf-16-be" if is_big_endian else "utf-16-le", "replace")
    claims = CHARSET.findall(f"{content[:2048].decode('latin-1')} {content_type}".lower())
    for name in ("utf-8", *claims):
        with suppress(LookupError, UnicodeError):
            return content.decode(WIDER.get(name, name))
    text = content.decode(errors="replace")  # a teaser may be cut in the middle of a character
    is_utf8 = len(re.findall("[^\0-\x7f\ufffd]", text)) > text.count("\ufffd")
    return text if is_utf8 else content.decode("cp1252", "replace")


def tree_of(text: str) -> tuple[Element, int | None] | None:
    """The root, and the line from which it is broken. None if it is no feed or sitemap.

    All before the root is dropped, so there is no DTD to declare an entity or name a file.
    """
    if not (start := ROOT.search(text)):
        return None
    mended = FAULTS.sub(_mended, ILLEGAL.sub(" ", text[start.start() :]))
    parser = etree.XMLParser(recover=True, huge_tree=True, remove_comments=True, remove_pis=True)
    if (root := etree.fromstring(mended, parser)) is None:
        return None
    own = "".join(_plain_name(root).rpartition("_")[:2])  # the format's own prefix, if it has one
    for element in root.iter(etree.Element):
        with suppress(ValueError):  # no legal name, so none that is looked for
            element.tag = _plain_name(element).removeprefix(own)
    lines = (error.line for error in parser.error_log.filter_from_fatals())
    return root, next((line + text.count("\n", 0, start.start()) for line in lines), None)


def text_of(element: Element | None, *paths: str) -> str:
    """Its own text, or that of the first of these paths that has any."""
    if element is None:
        return ""
    found = (child for path in paths for child in element.iterfind(path)) if paths else [element]
    return next(filter(None, ("".join(map(str, each.itertext())).strip() for each in found)), "")


def _mended(fault: re.Match[str]) -> str:
    if fault["sound"]:
        return fault[0]
    if fault["open"]:
        return f"{fault['open']}<![CDATA[{fault['html'].replace(']]>', ']]&gt;')}]]>"
    if fault["hex"] or fault["decimal"]:  # Java and .NET write an emoji as two halves
        code = int(fault["hex"], 16) if fault["hex"] else int(fault["decimal"])
        return " " if code > sys.maxunicode or ILLEGAL.match(chr(code)) else f"&#{code};"
    return "&amp;" if fault[0] == "&" else "&lt;"


def _plain_name(element: Element) -> str:
    space, _, name = str(element.tag).lower().rpartition("}")
    prefix = next((ours for part, ours in PREFIXES.items() if part in space), element.prefix)
    return f"{prefix.lower()}_{name}" if prefix else name.replace(":", "_")
