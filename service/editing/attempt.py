"""Who makes a write, and which version of the thing they had before them."""

from typing import NamedTuple

import xxhash
from pydantic_core import to_json

from gateformer.errors import InputError


class Stale(InputError):
    """A write's condition does not hold, and it has changed nothing."""


class Conflict(InputError):
    """What was asked does not fit how things now stand, and nothing was changed."""


class Attempt(NamedTuple):
    editor: str | None = None
    """None for the write key."""
    if_match: str | None = None
    only_new: bool = False

    def check(self, what: str, thing: object) -> None:
        """Against what the write is about to replace, which is None if there is nothing."""
        if self.only_new and thing is not None:
            raise Stale(f"{called(what)} exists already")
        if self.if_match is None:
            return
        if thing is None:
            raise Stale(f"{called(what)} no longer exists, so your change was not made")
        # Anywhere in the header, since proxies that compress add W/ or -gzip to a tag.
        if self.if_match != "*" and version_of(thing) not in self.if_match:
            raise Stale(
                f"{called(what)} has changed since you read it, so your change was not made"
            )


UNCONDITIONAL = Attempt()


def version_of(thing: object) -> str:
    """A hash of its JSON, so that every worker and the store agree on it with nothing to keep."""
    return xxhash.xxh3_128_hexdigest(to_json(thing))


def called(what: str) -> str:
    kind, _, name = what.partition("/")
    return f"the {kind.removesuffix('s')} {name!r}" if name else "the site's list of pins"
