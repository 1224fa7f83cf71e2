"""Whether a call comes from a person, and from which address."""

import ipaddress
import socket
from collections.abc import Iterable, Mapping
from functools import lru_cache

from gateformer.files.agents import LONGEST_AGENT, Crawlers

PRIVATE = (
    *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"),
    *("100.64.0.0/10", "::1/128", "fc00::/7", "fe80::/10"),
)
"""No visitor from the internet has such an address, so it is a proxy's."""
IPV4_MAPPED = bytes(10) + b"\xff\xff"
PURPOSE_HEADERS = "sec-purpose", "purpose", "x-purpose", "x-moz"


class People:
    def __init__(self, proxies: Iterable[str]) -> None:
        networks = map(ipaddress.ip_network, (*PRIVATE, *proxies))
        self._proxies = [(each[0].packed, each[-1].packed) for each in networks]
        self._is_crawler = lru_cache(1024)(Crawlers().__contains__)

    def address_of(self, host: str) -> str:
        """Empty if it is not the visitor's. One line has one IPv4 address, or a /64 of IPv6."""
        try:
            packed = socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
        except (OSError, ValueError):
            return ""
        packed = packed.removeprefix(IPV4_MAPPED)
        for first, last in self._proxies:
            if first <= packed <= last and len(packed) == len(first):
                return ""
        return packed[:8].hex()

    def why_nobody(self, headers: Mapping[str, str]) -> str:
        """`prefetch`, `crawler`, or empty for a person."""
        agent = ""
        for name, value in headers.items():
            if name in PURPOSE_HEADERS and ("prefetch" in value or "preview" in value):
                return "prefetch"
            if name == "user-agent":
                agent = agent or value[-LONGEST_AGENT:]
        return "crawler" if self._is_crawler(agent) else ""
