"""The names in a byline."""

import re
from collections.abc import Iterable

from gateformer.wire.article import MAX_LABEL, MAX_TAGS

NO_NAME = re.compile(r"<?[^\s@]+@\S+|https?://\S+|^by:?\s|^[\d.]+$", re.I)
BETWEEN = re.compile(r",? (?:and|&|und|et|og|och) |, ")


def authors_of(bylines: Iterable[str]) -> list[str]:
    """Without mail addresses and numbers. `Lee, Ann` and `Marks & Spencer` stay whole."""
    names = list[str]()
    for part in re.split("[;|、]", ";".join(bylines)):
        byline = re.sub(r"^\((.*)\)$", r"\1", NO_NAME.sub("", part.strip()).strip())
        several = BETWEEN.split(byline)
        names += several if all(" " in name.strip() for name in several) else [byline]
    return [name.strip()[:MAX_LABEL] for name in dict.fromkeys(names) if name][:MAX_TAGS]
