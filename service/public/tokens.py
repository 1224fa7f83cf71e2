"""Reader tokens: JWTs that a site signs for its members, and the service for anyone else."""

import base64
import hmac
import re
import secrets
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jwt
from pydantic import BaseModel, Field, ValidationError

from gateformer.wire.article import Id

ALGORITHM = "HS256"
ANONYMOUS_ID = re.compile("anonymous-[0-9a-f]{32}")
ANONYMOUS_SECONDS = 365 * 86_400
ANONYMOUS_CLAIMS = base64.urlsafe_b64encode(b'{"sub":"anonymous-').decode()
KEPT = 4096
"""Tokens that were verified lately. A page view brings one several times."""
SKEW_SECONDS = 60
"""How far ahead of ours the clock of a site's backend may be."""


class BadToken(ValueError):
    pass


class Identity(NamedTuple):
    user_id: str
    anonymous: bool


class Claims(BaseModel):
    sub: Id
    exp: float = Field(lt=1e11, allow_inf_nan=False)  # milliseconds would never come
    nbf: float = Field(0, allow_inf_nan=False)


def derived_key(secret: str, purpose: str) -> bytes:
    """So that what is signed for one purpose is worth nothing for another."""
    return hmac.digest(secret.encode(), purpose.encode(), "sha256")


class Tokens:
    """The first secret signs, and all verify. Anonymous readers have keys and ids of their own."""

    def __init__(self, site_secrets: Sequence[str], clock: Callable[[], float]) -> None:
        self._clock = clock
        self._keys = [(derived_key(secret, "anonymous"), True) for secret in site_secrets]
        self._keys += [(secret.encode(), False) for secret in site_secrets]
        self._claims_of = lru_cache(KEPT)(self._verified)

    def issue(self, user_id: str | None = None) -> str:
        """For a new anonymous reader, or again for this one."""
        user_id = user_id or f"anonymous-{secrets.token_hex(16)}"
        claims = {"sub": user_id, "exp": int(self._clock() + ANONYMOUS_SECONDS)}
        return jwt.encode(claims, self._keys[0][0], ALGORITHM)

    def read(self, token: str) -> Identity:
        claims, anonymous = self._claims_of(token)
        if claims.exp <= self._clock():
            raise BadToken("the token has expired")
        if claims.nbf > self._clock() + SKEW_SECONDS:
            raise BadToken("the token is not valid yet")
        if anonymous != bool(ANONYMOUS_ID.fullmatch(claims.sub)):
            raise BadToken("a member's sub cannot have the form of an anonymous reader's id")
        return Identity(claims.sub, anonymous)

    def _verified(self, token: str) -> tuple[Claims, bool]:
        # Times go by the engine's clock, and `sub` may be a number, as a `user_id` may.
        ours: Any = {
            "verify_exp": False,
            "verify_nbf": False,
            "verify_iat": False,
            "verify_sub": False,
        }
        # Each key that fails costs as much as the one that fits.
        for key, anonymous in self._keys[:: 1 if ANONYMOUS_CLAIMS in token else -1]:
            try:
                return Claims.model_validate(jwt.decode(token, key, [ALGORITHM], ours)), anonymous
            except jwt.InvalidSignatureError:
                continue
            except jwt.InvalidAudienceError:
                raise BadToken("the token has an aud, so it is meant for another service") from None
            except jwt.InvalidTokenError:
                raise BadToken(f"the token is not a JWT signed with {ALGORITHM}") from None
            except ValidationError:
                raise BadToken("the token needs sub, an id, and exp, in seconds") from None
        raise BadToken("the token was not signed with this service's secret")
