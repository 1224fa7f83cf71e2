"""Asking a site for its feed: proxies, refusals and further pages."""

import math
import socketserver
import threading
import time
from email.utils import formatdate

import pytest

from gateformer import Client, ServiceError, cli
from gateformer.errors import InputError
from gateformer.files.feeds.feed import Feed
from gateformer.wire.article import Article
from tests.gateformer.files.test_feeds import FERRY, SPACES, item, rss


@pytest.fixture
def socks_proxy(monkeypatch):
    """It forwards nothing: it answers with an empty feed, and keeps what it `heard`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            for reply in server.replies:
                server.heard += self.request.recv(4096)
                self.request.sendall(reply)

    for name in ("no", "all", "http", "https"):
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name}_proxy".upper(), raising=False)
    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = b""
        server.replies = [b"\5\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.0 200 OK\r\n\r\n" + rss()]
        monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_feed_is_fetched_through_a_socks_proxy_under_the_given_name(socks_proxy, capsys):
    cli.main(["ingest", "http://courier.invalid/rss", "--user-agent", "Courier/2 (desk)"])
    assert b"courier.invalid" in socks_proxy.heard
    assert b"User-Agent: Courier/2 (desk)\r\n" in socks_proxy.heard
    with pytest.raises(SystemExit):
        cli.main(["ingest", "http://courier.invalid/rss", "--user-agent", "a\nCookie: b"])
    assert "one line of ASCII" in capsys.readouterr().err


def test_a_proxy_that_cannot_be_used_is_an_error_and_loopback_needs_none(
    socks_proxy, site, monkeypatch
):
    socks_proxy.replies = [b"HTTP/1.0 400 Bad Request\r\n\r\n"]
    with pytest.raises(InputError, match="cannot read"):
        Feed("http://courier.invalid/rss").read()
    with Client("http://recs.invalid", retries=0) as client, pytest.raises(ServiceError):
        client.ready()

    monkeypatch.setenv("ALL_PROXY", "socks://user:secret@127.0.0.1:1")
    for attempt in (Feed("http://courier.invalid/rss").read, lambda: Client("http://recs.invalid")):
        with pytest.raises(InputError, match=r"^(?!.*secret).*socks5://"):
            attempt()
    site.pages["/rss"] = rss(FERRY)
    assert Feed(f"{site.url}/rss").read()
    Client(site.url).close()


@pytest.mark.parametrize("form", ["seconds", "date", "gone"])
def test_a_server_is_not_asked_again_before_it_allows(site, form):
    later = {"seconds": "600", "date": formatdate(time.time() + 600, usegmt=True)}.get(form)
    site.pages["/rss"] = (429, {"Retry-After": later}) if later else (410, {})
    feed = Feed(f"{site.url}/rss")
    for _ in range(2):
        with pytest.raises(InputError, match="Retry-After" if later else "410"):
            feed.read()
    assert site.asked == ["/rss"]
    assert feed.web.not_before == (pytest.approx(time.time() + 600, abs=120) if later else math.inf)


def paged(number, link):
    older = f'<a:link {SPACES} rel="next" href="{link}"/>'
    return rss(older, item(f"<guid>urn:{number}</guid>", number))


def test_further_pages_are_read_back_to_a_known_story_and_within_a_bound(site, capsys):
    site.pages |= {f"/{n}": paged(n, n + 1) for n in range(20)}
    feed, known = Feed(f"{site.url}/0"), {"urn:3": Article(id="urn:3", title="3")}
    site.pages["/2"] = 500, {}
    assert len(feed.listing(known.get).articles) == 2
    site.pages["/2"] = paged(2, 3)
    known["urn:0"] = known["urn:3"]
    assert [*feed.listing(known.get).articles] == ["urn:0", "urn:2", "urn:3"]
    assert len(feed.read()) == 11
    assert "only 10 further pages" in capsys.readouterr().err


def test_each_further_page_that_failed_is_read_later(site):
    feed = Feed(f"{site.url}/feed")
    for number in (1, 2):
        site.pages |= {"/feed": paged(f"new{number}", number), f"/{number}": (500, {})}
        feed.read()
    site.pages |= {f"/{number}": rss(item(f"<guid>urn:{number}</guid>")) for number in (1, 2)}
    known = {"urn:new2": Article(id="urn:new2", title="t")}
    assert feed.listing(known.get).articles.keys() == {"urn:new2", "urn:1", "urn:2"}


def test_a_further_page_is_found_for_wordpress_and_never_on_another_site(site):
    site.pages["/feed"] = rss("<generator>https://wordpress.org/?v=6</generator>", item("", "A"))
    site.pages["/feed?paged=2"] = paged(1, f"http://localhost:{site.server_port}/next")
    assert len(Feed(f"{site.url}/feed").read()) == 2
    assert site.asked == ["/feed", "/feed?paged=2"]


def test_no_warning_shows_the_password_or_the_token_of_a_feeds_address(site, capsys):
    site.pages["/feed?key=secret"] = rss("<generator>wordpress</generator>", FERRY, "<item/>")
    site.pages["/feed?key=secret&paged=2"] = 500, {}
    assert Feed(f"{site.url}/feed?key=secret".replace("//", "//desk:secret@")).read()
    skipped, missing = capsys.readouterr().err.splitlines()
    assert "entry 2 skipped" in skipped
    assert "answered 500" in missing
    assert "secret" not in skipped + missing
