"""All that one reading of a source says: its stories, and those that it has taken back."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from gateformer.errors import warn
from gateformer.wire.article import Article
from gateformer.wire.times import CLOCK, COMPACT, NUMBER

EASTMOST = timedelta(hours=14)
RECENT = timedelta(days=2)
ZONE = re.compile(r"[+-]\d|[A-Z]{2}|Z|[a-z]/[A-Z]|gmt|utc")


@dataclass
class Listing:
    name: str
    articles: dict[str, Article] = field(default_factory=dict)
    withdrawn: dict[str, str] = field(default_factory=dict)
    """Ids, each with the reason why it is no published story."""
    leeway: dict[str, timedelta] = field(default_factory=dict)
    """By id, how long before its `published_at` a story may really have come out."""

    def note_time(self, article: Article, text: str) -> None:
        """A time with no zone is read as UTC, though the site may lie to the east."""
        time = article.published_at
        if time and time > datetime.now(UTC) - RECENT and not _has_zone(text):
            self.leeway[article.id] = EASTMOST

    def dated(self, article: Article, stored: Article | None = None) -> Article:
        """Within its leeway, a story dates from when it was first seen."""
        time, leeway = article.published_at, self.leeway.get(article.id)
        if not time or not leeway:
            return article
        first = stored.published_at if stored else None
        now = datetime.now(UTC).replace(microsecond=0)
        for earlier in filter(None, (first, now)):
            if timedelta() <= time - earlier <= leeway:
                if earlier is now and leeway == EASTMOST:
                    warn(
                        f"{self.name}: {article.id!r} has a time with no zone that has not come in"
                        " UTC, so it counts as published now; an embargo needs a zone"
                    )
                return article.model_copy(update={"published_at": earlier})
        return article

    def add(self, later: "Listing") -> None:
        """What is already said of an id stands."""
        said = self.articles.keys() | self.withdrawn.keys()
        self.articles |= {id_: a for id_, a in later.articles.items() if id_ not in said}
        self.withdrawn |= {id_: why for id_, why in later.withdrawn.items() if id_ not in said}
        self.leeway |= {id_: span for id_, span in later.leeway.items() if id_ not in said}


def _has_zone(text: str) -> bool:
    if compact := COMPACT.fullmatch(text):
        return bool(ZONE.search(compact[7] or ""))
    if clock := CLOCK.search(text):
        return bool(ZONE.search(text[clock.end() :]))
    return bool(NUMBER.fullmatch(text))
