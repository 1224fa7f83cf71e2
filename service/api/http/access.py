"""Who may call what. With any key set, every rule is in force; with none, only this machine."""

import hashlib
import hmac
import re
from typing import Literal

from fastapi import HTTPException, Request

from service.public.callers import FOREIGN_PAGE, is_foreign_page
from service.settings import Settings

Role = Literal["read", "events", "write"]

RULES: dict[str, Role | None] = {
    "GET /healthz": None,
    "GET /readyz": None,
    "GET /metrics": "read",
    "GET /jobs": "read",
    "POST /recommend": "read",
    "POST /explain": "read",
    "GET /related/{id}": "read",
    "GET /articles": "read",
    "GET /articles/{id}": "read",
    "GET /categories": "read",
    "POST /events": "events",
    "PUT /articles": "write",
    "PATCH /articles/{id}": "write",
    "DELETE /articles/{id}": "write",
    "GET /edits/{id}": "write",
    "DELETE /edits/{id}": "write",
    "GET /pins": "write",  # a pin may name an embargoed article
    "PUT /pins": "write",
    "GET /feed": "write",
    "PUT /feed": "write",
    "DELETE /feed": "write",
    "GET /rails": "write",
    "GET /rails/{name}": "write",
    "PUT /rails/{name}": "write",
    "DELETE /rails/{name}": "write",
    "GET /rails/{name}/report": "write",
    "GET /users/{id}": "write",
    "DELETE /users/{id}": "write",
    # These exist only with a token secret, and a reader's token is in the body.
    "POST /public/readers": None,
    "POST /public/readers/erase": None,
    "POST /public/readers/join": None,
    "POST /public/recommend": None,
    "GET /public/rails/{name}": None,
    "POST /public/events": None,
    "GET /public/letters/{link}": None,
    "HEAD /public/letters/{link}": None,
}
"""The key that each route needs, besides which the write key will do. None is open to all."""

LOCAL_NAMES = r"([\w.-]+\.)?localhost\.?|127(\.\d+){1,3}|0\.0\.0\.0|\[::1\]"
PROXY_HEADER = re.compile(
    rb"forwarded|(real|client|connecting|remote)-(ip|addr)"
    rb"|^(via$|cdn-loop$|cf-|tailscale-|x-(envoy-|original-|varnish$|scheme$))"
)


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._digests = {role: _digest(key) for role, key in settings.keys.items()}

    def admit(self, request: Request, needed: Role) -> bool:
        """Refuse a caller whose key is not `needed`. Returns whether it is the write key."""
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        given = _digest(key.strip())
        # Digests are of one length, and all are compared, so the time taken tells nothing.
        held = [role for role, known in self._digests.items() if hmac.compare_digest(known, given)]
        if not held or scheme.lower() != "bearer":
            detail = "send a valid key, in the header Authorization: Bearer KEY"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if "write" not in held and needed not in held:
            raise forbidden("this route", needed)
        return "write" in held


class NoKeys:
    """This machine's own callers may do everything. With `--no-auth`, so may all others."""

    def __init__(self, settings: Settings) -> None:
        self._is_open, self._origins = settings.no_auth, set(settings.cors_origins.split(","))
        names = f"{LOCAL_NAMES}|{re.escape(settings.host)}"
        self._local = re.compile(rf"({names})(:\d+)?", re.IGNORECASE)

    def admit(self, request: Request, needed: Role) -> bool:
        if not self._is_open and (sign := self._sign_of_elsewhere(request)):
            raise HTTPException(
                403,
                f"with no key set, only this machine's direct callers are served, and {sign};"
                " start the service with GATEFORMER_WRITE_KEY, or with --no-auth",
            )
        if self._is_forged(request):
            raise HTTPException(403, FOREIGN_PAGE)
        return True

    def _sign_of_elsewhere(self, request: Request) -> str | None:
        """The service listens on loopback, so a stranger needs a proxy or a browser here."""
        headers = request.headers
        if not self._local.fullmatch(headers.get("host", "")):  # as after DNS rebinding
            return "this request's Host is not localhost"
        for name, _ in request.scope["headers"]:
            if PROXY_HEADER.search(name):
                return f"this request has a proxy's header, {name.decode('latin-1')}"
        if request.scope["http_version"] == "1.0":
            return "this request is in HTTP/1.0, as from nginx"
        page = headers.get("origin", "").partition("://")[2]
        if page and headers.get("sec-fetch-site") == "same-origin":
            return None if self._local.fullmatch(page) else "this page came through a proxy"
        return None

    def _is_forged(self, request: Request) -> bool:
        """Whether a page that is not allowed has made its visitor's browser send this."""
        headers = request.headers
        if "origin" not in headers:  # a program, a link, or a GET that a page embeds
            from_afar = headers.get("sec-fetch-site") in ("cross-site", "same-site")
            return from_afar and headers.get("sec-fetch-dest") != "document"
        # Behind a proxy our own pages can look foreign. But a page that is foreign needs the leave
        # of a preflight for all except a GET and a POST that is not JSON.
        is_json = headers.get("content-type", "").startswith("application/json")
        if self._is_open and (is_json or request.method not in ("GET", "POST")):
            return False
        return is_foreign_page(request, self._origins)


def forbidden(what: str, needed: Role = "write") -> HTTPException:
    challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
    return HTTPException(403, f"{what} needs the {needed} key", challenge)


def _digest(key: str) -> bytes:
    return hashlib.blake2s(key.encode()).digest()
