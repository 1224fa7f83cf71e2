"""The links of a newsletter. Each carries all that its click needs, sealed with the token secret.

So any instance can follow one with no store, and nobody else can read, change or make one.
"""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from model_store.feed.counts import DAY
from service.public.tokens import derived_key

COUNTED_SECONDS = 28 * DAY
"""A store keeps an event's id for 30 days by default, and could not tell a later click's repeat."""


class Link(NamedTuple):
    user_id: str
    request_id: str
    article_id: str
    position: int
    sent_at: int
    url: str


class Links:
    """The first secret seals, and all open."""

    def __init__(self, site_secrets: Sequence[str]) -> None:
        self._ciphers = [AESSIV(derived_key(secret, "letter")) for secret in site_secrets]

    def path_of(self, link: Link) -> str:
        sealed = self._ciphers[0].encrypt(orjson.dumps([*link]), None)
        return f"/public/letters/{base64.urlsafe_b64encode(sealed).decode().rstrip('=')}"

    def opened(self, text: str) -> Link | None:
        """`text` is what ends the path."""
        for cipher in self._ciphers:
            with suppress(InvalidTag, ValueError):
                sealed = base64.urlsafe_b64decode(text + "==")
                return Link(*orjson.loads(cipher.decrypt(sealed, None)))
        return None
