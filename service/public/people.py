"""Whether a call comes from a person, and from which address."""

import ipaddress
import re
from collections.abc import Iterable, Mapping

from gateformer.files.agents import Crawlers

PRIVATE = (
    *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"),
    *("100.64.0.0/10", "::1/128", "fc00::/7", "fe80::/10"),
)
"""No visitor from the internet has such an address, so it is a proxy's."""
PURPOSE_HEADERS = "sec-purpose", "purpose", "x-purpose", "x-moz"


class People:
    def __init__(self, proxies: Iterable[str]) -> None:
        self._proxies = [*map(ipaddress.ip_network, (*PRIVATE, *proxies))]
        self._crawlers = Crawlers()

    def address_of(self, host: str) -> str:
        """Empty if it is not the visitor's. One line has one IPv4 address, or a /64 of IPv6."""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return ""
        address = getattr(address, "ipv4_mapped", None) or address
        if any(address in network for network in self._proxies):
            return ""
        return address.packed[:8].hex()

    def why_nobody(self, headers: Mapping[str, str]) -> str:
        """`prefetch`, `crawler`, or empty for a person."""
        if any(re.search("prefetch|preview", headers.get(name, "")) for name in PURPOSE_HEADERS):
            return "prefetch"
        return "crawler" if headers.get("user-agent", "") in self._crawlers else ""
