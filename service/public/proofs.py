"""A public `request_id` ends in a proof of what was served, where, when and to whom.

Any instance can check it, so serving a rail still writes nothing. In bytes, a proof is its expiry,
its first position, a tag for each article in order, and a signature of those, the id and the
reader, who may be a passer-by or `EVERYONE`.
"""

import base64
import hashlib
import hmac
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import orjson

from service.public.tokens import derived_key

PROOF_SECONDS = 86_400
EVERYONE = None
"""For a page that a cache gives to many passers-by."""
HEAD = struct.Struct(">IH")
TAG_BYTES, SIGNATURE_BYTES = 4, 12
"""A tag is keyed, so an article that was not served passes for one that was once in 2³² tries."""


class Served(NamedTuple):
    request_id: str
    """The service's own, without the proof."""
    user_id: str | None
    positions: dict[bytes, int]
    key: bytes

    def position_of(self, article_id: str) -> int | None:
        return self.positions.get(_tag(self.key, article_id))


class Proofs:
    def __init__(self, site_secrets: Sequence[str], clock: Callable[[], float]) -> None:
        self._keys = [derived_key(secret, "proof") for secret in site_secrets]
        self._clock = clock

    def attach(
        self, request_id: str, user_id: str | None, first: int, articles: Sequence[str]
    ) -> str:
        """`first` is the position of the first of the articles."""
        key = _page_key(self._keys[0], request_id, user_id)
        facts = HEAD.pack(int(self._clock() + PROOF_SECONDS), first)
        facts += b"".join(_tag(key, article) for article in articles)
        proof = base64.urlsafe_b64encode(facts + _signature(key, facts))
        return f"{request_id}~{proof.decode().rstrip('=')}"

    def check(self, public_id: str, user_id: str | None) -> Served | None:
        """None if it is forged, altered, another reader's or too old."""
        request_id, _, text = public_id.rpartition("~")
        try:
            proof = base64.urlsafe_b64decode(text + "==")
        except ValueError:
            return None
        facts, signature = proof[:-SIGNATURE_BYTES], proof[-SIGNATURE_BYTES:]
        for key in (_page_key(each, request_id, user_id) for each in self._keys):
            if hmac.compare_digest(signature, _signature(key, facts)):
                expiry, first = HEAD.unpack_from(facts)
                tags = [
                    facts[at : at + TAG_BYTES] for at in range(HEAD.size, len(facts), TAG_BYTES)
                ]
                positions = {tag: position for position, tag in enumerate(tags, first)}
                served = Served(request_id, user_id, positions, key)
                return served if self._clock() < expiry else None
        return None


def _page_key(key: bytes, request_id: str, user_id: str | None) -> bytes:
    return hashlib.blake2s(orjson.dumps([request_id, user_id]), key=key).digest()


def _tag(key: bytes, article_id: str) -> bytes:
    return hashlib.blake2s(article_id.encode(), digest_size=TAG_BYTES, key=key).digest()


def _signature(key: bytes, facts: bytes) -> bytes:
    return hashlib.blake2s(facts, digest_size=SIGNATURE_BYTES, key=key).digest()
