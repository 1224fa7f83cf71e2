"""HTML as the text that a reader of the page would see."""

import html
import re
import unicodedata

from selectolax.lexbor import LexborHTMLParser

INLINE = "a,abbr,b,cite,code,del,em,font,i,ins,mark,q,s,small,span,strong,sub,sup,time,u,wbr"
UNSEEN = ["script", "style", "template", "noscript", "iframe", "figcaption"]
# A comment, a closing tag, a tag with a value, or one that needs no closing. So `a < b` and
# `List<String>`, of which a parser would drop a part, stay text.
TAG = re.compile(
    r"<!--|</[a-z][\w:-]*\s*>|<[a-z][\w:-]*\s[^<>=]*=[^<>]*>|<(p|br|hr|li|wbr)\s*/?>", re.I
)
# With its semicolon only: a browser would also read the `&not` of `cash&notes`.
ENTITY = re.compile(r"&(#\d{1,7}|#x[\da-f]{1,6}|[a-z]\w{1,31});", re.I)


def without_markup(cell: str) -> str:
    """A cell that has none stays as it is. Some exports escape their HTML, or escape it twice."""
    if ENTITY.search(cell) and not TAG.search(cell):
        cell = plain_text(cell)
    return plain_text(cell) if TAG.search(cell) or ENTITY.search(cell) else cell


def plain_text(text: str) -> str:
    """With no tags or entities, single spaces between its words, and its accents composed."""
    if TAG.search(text):
        tree = LexborHTMLParser(f"<body>{text}")
        tree.strip_tags(UNSEEN)
        for caption in tree.css(".wp-caption-text"):
            caption.remove()
        for block in tree.css(f"body :not({INLINE})"):
            block.insert_before(" ")
            block.insert_after(" ")
        text = tree.text()
    else:
        text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return unicodedata.normalize("NFC", " ".join(text.split()))
