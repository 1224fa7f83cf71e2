import pytest

from service.public.people import People
from tests.browser import READERS_AGENT

PEOPLE = People(["198.51.100.0/24"])


def test_ipv6_is_known_by_its_64_and_ipv4_by_its_address_in_either_form():
    address_of = PEOPLE.address_of
    assert address_of("2001:db8:0:1::1") == address_of("2001:DB8:0:1:ffff::2")
    assert address_of("::ffff:192.0.2.1") == address_of("192.0.2.1")
    apart = ["2001:db8:0:1::1", "2001:db8:0:2::1", "::ffff:192.0.2.1", "::ffff:192.0.2.2", ""]
    assert len({*map(address_of, apart)}) == len(apart)


def test_a_proxys_address_is_no_visitors():
    proxies = "127.0.0.1", "::1", "172.17.0.1", "::ffff:10.1.2.3", "198.51.100.7", "unknown"
    assert {*map(PEOPLE.address_of, proxies)} == {""}


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"user-agent": READERS_AGENT}, ""),
        ({"user-agent": "okhttp/4.12.0"}, ""),
        ({"user-agent": "Dart/3.3 (dart:io)"}, ""),
        ({"user-agent": "Courier/2.1 (com.example.app; build:7; iOS 17.4.0) Alamofire/5.9.1"}, ""),
        ({"user-agent": f"{READERS_AGENT * 9} (compatible; Googlebot/2.1)"}, "crawler"),
        ({"user-agent": READERS_AGENT.replace("Chrome", "HeadlessChrome")}, "crawler"),
        ({"user-agent": "curl/8.5.0"}, "crawler"),
        ({"user-agent": READERS_AGENT, "sec-purpose": "prefetch;prerender"}, "prefetch"),
        ({"user-agent": READERS_AGENT, "x-moz": "prefetch"}, "prefetch"),
    ],
)
def test_people_are_told_from_crawlers_and_prefetches(headers, reason):
    assert PEOPLE.why_nobody(headers) == reason
