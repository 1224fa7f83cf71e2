"""Which of a file's headers stands for which of our columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# Only where to miss the column would publish a draft, or turn what was merely shown into a click.
ALSO_NAMED = {
    "status": ("post_status",),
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
                    matched[name] = places
                    break
        return matched

    def are_among(self, headers: Sequence[str]) -> bool:
        return self.matched(headers).keys() >= set(self.required)

    def _spellings(self, name: str) -> list[tuple[str, Sequence[str]]]:
        if name not in self.renamed:
            return [(header, ()) for header in (name, *ALSO_NAMED.get(name, ()))]
        outer, *way = self.renamed[name].split(".")
        return [(self.renamed[name], ()), (outer, way)]


def key_of(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
