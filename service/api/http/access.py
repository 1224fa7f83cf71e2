"""Who may call what. With any key set, every rule is in force; with none, only this machine."""

import hashlib
import hmac
import re
from typing import NamedTuple

from fastapi import HTTPException, Request

from gateformer.wire.editors import Caller, Role
from service.public.callers import FOREIGN_PAGE, is_foreign_page
from service.ranking.query import Query
from service.settings import Settings


class Rule(NamedTuple):
    deed: str
    """In a refusal's words."""
    roles: tuple[Role, ...] = ()
    """Besides that of the write key, which may do everything."""


RANKING = Rule("asking for recommendations", ("read", "editor"))
BROWSING = Rule("looking up articles", ("read", "editor"))
ARTICLES = Rule("editing articles", ("editor",))
PINS = Rule("seeing or changing pins", ("editor",))  # one may name an embargoed article
RAILS = Rule("seeing or changing rails", ("editor",))
CHANGES = Rule("seeing or undoing changes", ("editor",))
LEARNING = Rule("freezing or resetting what the feed has learned")
READERS = Rule("seeing or erasing what a reader did")
RULES: dict[str, Rule | None] = {
    "GET /healthz": None,
    "GET /readyz": None,
    "GET /me": Rule("asking whose key it is", ("read", "events", "editor")),
    "GET /metrics": Rule("reading the metrics", ("read",)),
    "GET /jobs": Rule("seeing the jobs", ("read", "editor")),
    "POST /recommend": RANKING,
    "POST /explain": RANKING,
    "GET /related/{id}": RANKING,
    "GET /articles": BROWSING,
    "GET /articles/{id}": BROWSING,
    "GET /categories": BROWSING,
    "POST /events": Rule("reporting what readers did", ("events",)),
    "PUT /articles": ARTICLES,
    "PATCH /articles/{id}": ARTICLES,
    "DELETE /articles/{id}": ARTICLES,
    "GET /edits/{id}": ARTICLES,
    "DELETE /edits/{id}": ARTICLES,
    "GET /pins": PINS,
    "PUT /pins": PINS,
    "GET /feed": Rule("seeing what the feed has learned", ("editor",)),
    "PUT /feed": LEARNING,
    "DELETE /feed": LEARNING,
    "GET /rails": RAILS,
    "GET /rails/{name}": RAILS,
    "PUT /rails/{name}": RAILS,
    "DELETE /rails/{name}": RAILS,
    "POST /rails/{name}/winner": RAILS,
    "GET /rails/{name}/report": Rule("seeing a rail's results", ("editor",)),
    "GET /changes": CHANGES,
    "POST /changes/{id}/undo": CHANGES,
    "GET /users/{id}": READERS,
    "DELETE /users/{id}": READERS,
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
"""None is open to all."""
FIELD_RULES = {
    "user_id": Rule("seeing a real reader's recommendations", ("read",)),
    "as_of": Rule("ranking as at another time"),
    "variant": Rule("previewing a variant", ("editor",)),
    "draft": Rule("previewing an unsaved rail", ("editor",)),
}
"""Of a ranking request. A rail cannot give these, so the request's own are all that there are."""
EXPLAINING = Rule("seeing what a reader has read")
WRITE_KEY = Caller(name="write key", role="write")

LOCAL_NAMES = r"([\w.-]+\.)?localhost\.?|127(\.\d+){1,3}|0\.0\.0\.0|\[::1\]"
PROXY_HEADER = re.compile(
    rb"forwarded|(real|client|connecting|remote)-(ip|addr)"
    rb"|^(via$|cdn-loop$|cf-|tailscale-|x-(envoy-|original-|varnish$|scheme$))"
)


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._holders = []
        for holder, key in settings.keys.items():
            role, _, name = holder.partition(" ")
            caller = Caller.model_validate({"name": name or f"{role} key", "role": role})
            self._holders.append((_digest(key), caller))

    def admit(self, request: Request, rule: Rule) -> Caller:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        given = _digest(key.strip())
        # Digests are of one length, and all are compared, so the time taken tells nothing.
        held = [caller for known, caller in self._holders if hmac.compare_digest(known, given)]
        if not held or scheme.lower() != "bearer":
            detail = "send a valid key, in the header Authorization: Bearer KEY"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return _allowed(rule, *held)  # one key may serve both to read and to report events


class NoKeys:
    """This machine's own callers may do everything. With `--no-auth`, so may all others."""

    def __init__(self, settings: Settings) -> None:
        self._is_open, self._origins = settings.no_auth, set(settings.cors_origins.split(","))
        names = f"{LOCAL_NAMES}|{re.escape(settings.host)}"
        self._local = re.compile(rf"({names})(:\d+)?", re.IGNORECASE)

    def admit(self, request: Request, rule: Rule) -> Caller:
        if not self._is_open and (sign := self._sign_of_elsewhere(request)):
            raise HTTPException(
                403,
                f"with no key set, only this machine's direct callers are served, and {sign};"
                " start the service with GATEFORMER_WRITE_KEY, or with --no-auth",
            )
        if self._is_forged(request):
            raise HTTPException(403, FOREIGN_PAGE)
        return WRITE_KEY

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


def caller_of(request: Request) -> Caller:
    return request.scope["caller"]


def is_trusted(request: Request) -> bool:
    """Whether the caller may learn of embargoed articles."""
    return caller_of(request).role in ("write", "editor")


def admit_query(request: Request, query: Query, *, explain: bool = False) -> bool:
    """Refuses what the caller may not ask. Returns `is_trusted`."""
    for name, rule in FIELD_RULES.items():
        if getattr(query, name, None) is not None:
            _allowed(EXPLAINING if explain and name == "user_id" else rule, caller_of(request))
    return is_trusted(request)


def _allowed(rule: Rule, *callers: Caller) -> Caller:
    for caller in callers:
        if caller.role == "write" or caller.role in rule.roles:
            return caller
    keys = ["an editor's key" if role == "editor" else f"the {role} key" for role in rule.roles]
    detail = f"{rule.deed} needs {' or '.join(['the write key', *keys])}"
    raise HTTPException(403, detail, {"WWW-Authenticate": 'Bearer error="insufficient_scope"'})


def _digest(key: str) -> bytes:
    return hashlib.blake2s(key.encode()).digest()
