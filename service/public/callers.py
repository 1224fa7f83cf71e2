"""Which browsers are served: from what page, for which reader, and how often."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

from fastapi import HTTPException, Request

from service.public.bounds import Bounds
from service.public.day_table import DayTable
from service.public.links import Links
from service.public.people import People
from service.public.proofs import Proofs
from service.public.rates import Rate
from service.public.tokens import BadToken, Identity, Tokens, derived_key
from service.settings import ApiSettings

READERS_SHARE = 0.2
"""Of what an address may do."""
EVENTS_PER_CALL = 10
"""So many events count as one more call, since each takes room in the store."""
CROWD = 10
"""All whose address is not known share the allowance of so many addresses."""
FOREIGN_PAGE = "this page's origin is not in --cors-origins"
log = logging.getLogger("gateformer")


class Callers:
    """Only the event loop calls its methods."""

    def __init__(
        self, settings: ApiSettings, clock: Callable[[], float], shared: Path | None
    ) -> None:
        self.clock = clock
        self.tokens = Tokens(settings.token_secrets, clock)
        self.proofs = Proofs(settings.token_secrets, clock)
        self.links = Links(settings.token_secrets)
        self.people = People(settings.proxy_networks)
        key = derived_key(settings.token_secrets[0], "address")
        self.bounds = Bounds(DayTable(key, clock, shared))
        self._origins = set(settings.cors_origins.split(","))
        self._addresses = Rate(settings.address_rate, 60, clock)
        self._readers = Rate(READERS_SHARE * settings.address_rate, 60, clock)
        self._new_readers = Rate(settings.new_readers, 3600, clock)
        self._erasures = Rate(settings.new_readers, 3600, clock)
        self._warnings = Rate(1, 60, clock)

    def admit(self, request: Request) -> None:
        """Before the body is read. Another site's page spends none of its visitor's allowance."""
        if is_foreign_page(request, self._origins):
            raise HTTPException(403, FOREIGN_PAGE)
        self._charge_address(request, self._addresses, "calls from this address")

    def admit_events(self, request: Request, count: int) -> None:
        calls = count // EVENTS_PER_CALL
        if calls:
            self._charge_address(request, self._addresses, "events from this address", calls)

    def admit_erasure(self, request: Request) -> None:
        """Each is work for the store."""
        self._charge_address(request, self._erasures, "erasures and joins from this address")

    def identify(self, token: str) -> Identity:
        try:
            reader = self.tokens.read(token)
        except BadToken as error:
            raise HTTPException(401, str(error), {"WWW-Authenticate": "Bearer"}) from None
        _refuse_for(self._readers.wait(reader.user_id), "calls for this reader")
        return reader

    def new_reader(self, request: Request) -> str:
        self._charge_address(request, self._new_readers, "new readers from this address")
        return self.tokens.issue()

    def address_of(self, request: Request) -> str:
        scope = request.scope
        if "address" not in scope:
            scope["address"] = self.people.address_of((scope.get("client") or [""])[0])
        return scope["address"]

    def note_limited(self, request: Request) -> None:
        forwarded = ",".join(request.headers.getlist("x-forwarded-for"))
        is_proxy = forwarded and request.client and request.client.host not in forwarded
        if is_proxy and not self._warnings.wait("proxy"):
            log.warning(
                "a caller that forwards for others is being limited as one; if it is your proxy or"
                " CDN, add it to --trusted-proxies"
            )

    def _charge_address(self, request: Request, rate: Rate, what: str, calls: int = 1) -> None:
        address = self.address_of(request)
        if seconds := rate.wait(address, calls if address else calls / CROWD):
            self.note_limited(request)
        _refuse_for(seconds, what)


def is_foreign_page(request: Request, allowed: set[str]) -> bool:
    """Whether it has an `Origin` that is neither allowed nor the service's own."""
    headers = request.headers
    if not (origin := headers.get("origin")) or not allowed.isdisjoint((origin, "*")):
        return False
    # A proxy may change Host, but a browser says for itself that the page is from here.
    same_host = origin.partition("://")[2] == headers.get("host")
    return not same_host and headers.get("sec-fetch-site") != "same-origin"


def _refuse_for(seconds: float, what: str) -> None:
    if seconds:
        raise HTTPException(429, f"too many {what}", {"Retry-After": str(math.ceil(seconds))})
