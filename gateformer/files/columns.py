"""Which of a file's headers stands for which of our columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

# Columns that only say which rows count, or add to one. A file may have any of them twice.
SIGNS = {
    "state": ("workflow_state", "publish_status", "publication_status", "moderation_state"),
    "visibility": (),
    "is_published": ("published", "is_public", "public", "is_live", "is_visible", "visible"),
    "is_draft": ("draft",),
    "is_deleted": ("deleted", "is_trashed", "trashed", "deleted_at"),
    "is_private": ("private", "is_hidden", "hidden"),
    "password": ("post_password",),
    "protected": ("content.protected", "excerpt.protected"),
    "post_type": ("type",),
    "user_agent": ("http_user_agent", "ua", "agent", "cs(User-Agent)", "ClientRequestUserAgent"),
    "bot": ("is_bot", "robot", "is_robot", "crawler", "is_crawler", "is_spider"),
    "device_type": ("device", "device_category", "device_class", "br_type"),
    "http_status": ("status", "status_code", "response_status", "sc-status"),
    "shown": ("impression", "impressions", "article_ids_inview", "shown_ids"),
    "read_time": ("seconds", "dwell", "dwell_seconds", "read_seconds"),
}
# Mostly where to miss the column would publish a draft, or turn what was shown into a click.
ALSO_NAMED = SIGNS | {
    "status": ("post_status",),
    "authors": ("author", "byline"),
    "clicked": ("is_clicked", "is_click", "click"),
    "event_type": (
        "event_name",
        "event",
        "interaction_type",
        "interaction",
        "feedback_type",
        "action_type",
        "action",
        "type",
    ),
}


class Place(NamedTuple):
    number: int
    keys: Sequence[str] = ()
    """The way to a nested value, as in `--column title=fields.headline`."""


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str]
    renamed: Mapping[str, str]
    """From `--column`: our name for a column, and the file's."""

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)

    def matched(self, headers: Sequence[str]) -> dict[str, list[Place]]:
        """Where each of our columns stands. Case, spaces and punctuation do not count."""
        keys, matched = list(map(key_of, headers)), {}
        for name in self.names:
            for header, way in self._spellings(name):
                wanted = key_of(header)
                if places := [Place(n, way) for n, key in enumerate(keys) if key == wanted]:
                    matched[name] = places[:1] if name in SIGNS else places
                    break
        return matched

    def are_among(self, headers: Sequence[str]) -> bool:
        return self.matched(headers).keys() >= set(self.required)

    def _spellings(self, name: str) -> list[tuple[str, Sequence[str]]]:
        if name not in self.renamed:
            ways = (header.split(".") for header in (name, *ALSO_NAMED.get(name, ())))
            # The header `click` is no sign of anything once it is given as the article's id.
            taken = {key_of(self.renamed[each]) for each in self.required if each in self.renamed}
            return [(h, way) for h, *way in ways if not (name in ALSO_NAMED and key_of(h) in taken)]
        outer, *way = self.renamed[name].split(".")
        return [(self.renamed[name], ()), (outer, way)]


@lru_cache(4096)
def key_of(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
