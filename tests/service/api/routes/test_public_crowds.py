"""Who counts under `/public/`: passers-by do, crawlers do not, and one address does as a few."""

import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from model_store.events.outcomes import key_of_page
from service.public.bounds import FEW, LATELY, TEST_READERS
from service.stores import open_existing_store
from service.stores.base import Position
from tests.browser import READERS_AGENT
from tests.servers import eventually, ids, served
from tests.service.api.routes.test_public import (  # noqa: F401
    SECRET,
    SITE,
    Browser,
    about,
    browser,
    put_rail,
    reader_of,
    site,
    view,
)
from tests.service.rails.test_reports import report_of
from tests.service.stores.conftest import all_events, counts_of

# ruff: noqa: F811

HALVES = [{"name": name, "share": 0.5} for name in "ab"]


def crowd(backend, size):
    return [Browser(backend, f"203.0.113.{number}") for number in range(size)]


def counted(backend, article_id):
    """Page views, our own impressions and our own clicks."""
    counts = [c for c in counts_of(backend.engine.store) if c.article_id == article_id]
    shown = outcomes(backend, article_id).items()
    impressions = sum(amount for (_, kind), amount in shown if kind == "impression")
    return sum(c.clicks for c in counts), impressions, sum(c.own_clicks for c in counts)


def outcomes(backend, article_id=None):
    """By page and type."""
    position, found = Position(1, ""), Counter()
    while changes := backend.engine.store.log(position.number)[1]:
        position = changes[-1].position
        for _, _, rows in (b for change in changes for b in change.payload.get("outcomes", ())):
            for key, name, amount in rows:
                kind, _, about_id = name.split(" ", 2)
                if article_id in (None, about_id):
                    found[key, kind] += amount
    return found


def total(backend, name):
    return sum(variant[name] for variant in report_of(backend)["variants"])


def test_passers_by_draw_variants_count_and_are_reported_and_no_address_is_stored(
    site, either_store
):
    backend = site(**either_store)
    put_rail(backend, variants=HALVES, pins=[{"article_id": "wine-1", "position": 1}])
    drawn = Counter()
    for visitor in crowd(backend, 12):
        visitor.http.headers["User-Agent"] = "Mozilla/5.0 Gecko/20100101 Firefox/133.7"
        drawn[(page := visitor.rail())["variant"]] += 1
        dismissal = about(page, 2, "dismiss")
        assert visitor.report(None, view("wine-2"), about(page, 1), dismissal) == (2, 0, 1)
        assert visitor.report(None, about(page, 1), about(page, 1, "click")) == (1, 1, 0)
        assert outcomes(backend)[key_of_page(page["request_id"]), "click"] == 1
    assert (counted(backend, "wine-1"), counted(backend, "wine-2")) == ((0, 12, 12), (12, 0, 0))
    rows = report_of(backend)["variants"]
    assert {v["name"]: (v["readers"], v["clicks"]) for v in rows} == {
        name: (drawn[name], drawn[name]) for name in "ab"
    }
    held = repr([*backend.engine.store.dump()])
    assert not any(trace in held for trace in ("203.0.113", "cb0071", "Firefox"))


def test_a_passer_by_cannot_report_what_was_not_served_to_one(browser):
    page, readers = browser.rail(exclude=["wine-1"]), browser.rail(browser.anonymous())
    unproven = about(page, 1, request_id=page["request_id"].rpartition("~")[0])
    events = about(page, 1, article_id="wine-1"), about(readers, 1), unproven, view("absent")
    assert browser.report(None, *events) == (0, 0, 4)


def test_a_passers_by_page_view_after_a_click_or_a_reload_is_no_new_reader(browser):
    first, second, *_ = ids(page := browser.rail())
    browser.report(None, about(page, 1), about(page, 1, "click"))
    for article_id in (first, second, second):
        browser.report(None, view(article_id))
    assert [counted(browser.backend, id_) for id_ in (first, second)] == [(0, 1, 1), (1, 0, 0)]


@pytest.mark.parametrize("how", ["named views", "many addresses", "no address"])
def test_each_view_of_a_cached_page_is_a_unit_of_its_own(browser, how):
    put_rail(backend := browser.backend, variants=HALVES)
    response = browser.http.get("/public/rails/home", params={"current": "wine-1"})
    assert response.headers["cache-control"].startswith("public, max-age=")
    page = response.json()
    assert ids(page) == ids(browser.rail(current="wine-1"))
    visitors = crowd(backend, 8) if how == "many addresses" else [Browser(backend, "::1")] * 8
    tells = [
        partial(visitor.ask, "events", view=str(number) if how == "named views" else None)
        for number, visitor in enumerate(visitors)
    ]
    for events, some in [
        ([about(page, 1)], 8),
        ([about(page, 2)], 8),
        ([about(page, 1, "click")], 3),
    ]:
        for tell in tells[:some]:
            tell(events=events)
    figures = [total(backend, name) for name in ("readers", "views", "impressions", "clicks")]
    assert (figures, counted(backend, ids(page)[0])) == ([8, 8, 16, 3], (0, 8, 3))
    assert outcomes(backend)[key_of_page(page["request_id"]), "impression"] == 16


def test_a_cache_keeps_origins_apart_and_is_given_no_private_rail(browser):
    put_rail(browser.backend, "paywall", public=False)
    refusal = browser.http.get("/public/rails/paywall")
    assert (refusal.status_code, "cache-control" in refusal.headers) == (404, False)
    assert browser.http.get("/public/rails/home").headers["access-control-allow-origin"] == SITE
    del browser.http.headers["Origin"]
    assert "Origin" in browser.http.get("/public/rails/home").headers["vary"]


@pytest.mark.parametrize(
    ("reason", "headers"),
    [("crawler", {"User-Agent": "Googlebot/2.1"}), ("prefetch", {"Sec-Purpose": "prefetch"})],
)
def test_crawlers_and_prefetches_are_served_and_move_nothing(browser, reason, headers):
    browser.http.headers.update(headers)
    for token in (None, browser.anonymous()):
        page = browser.rail(token)
        events = [view("wine-1"), about(page, 1), about(page, 1, "click")]
        assert browser.send("events", token=token, events=events).headers["x-degraded"] == reason
    backend = browser.backend
    assert (counts_of(backend.engine.store), outcomes(backend)) == ([], {})
    assert total(backend, "views") == 0
    assert len(all_events(backend.engine.store)) == 3 * (reason == "crawler")
    assert f'left_out_events_total{{reason="{reason}"}} 6' in backend.get("/metrics").text


@pytest.mark.parametrize("fakes", [6, 40])
@pytest.mark.parametrize("tokens", [True, False])
def test_fake_readers_from_one_address_move_an_article_no_more_than_three_honest_ones(
    site, tmp_path, fakes, tokens
):
    def rank_after(name, visitors, tokens):
        backend = site(state=tmp_path / name)
        put_rail(backend, "all", query={"k": 1000, "collapse_duplicates": False})
        for visitor in visitors(backend):
            token = visitor.anonymous() if tokens else None
            visitor.report(token, view("wine-1"))
        return ids(Browser(backend).rail(rail="all")).index("wine-1"), counted(backend, "wine-1")

    honest = rank_after("honest", lambda backend: crowd(backend, FEW), True)
    faked = rank_after("faked", lambda backend: [Browser(backend)] * fakes, tokens)
    assert faked[0] >= honest[0]
    assert (faked[1], honest[1]) == ((FEW if tokens else 1, 0, 0), (FEW, 0, 0))


@pytest.mark.parametrize("tokens", [True, False])
def test_an_offices_clicks_count_only_with_their_impressions_and_all_keep_their_histories(
    browser, tokens
):
    put_rail(backend := browser.backend, pins=[{"article_id": "wine-1", "position": 1}])
    staff = [browser.anonymous() if tokens else None for _ in range(9)]
    visits = [(token, browser.rail(token)) for token in staff]
    for token, page in visits:
        assert browser.report(token, about(page, 1)) == (1, 0, 0)
    for token, page in visits[FEW - 1 :][::-1]:
        assert browser.report(token, about(page, 1, "click")) == (1, 0, 0)
        assert not token or browser.held(reader_of(token))["history"][0]["article_id"] == "wine-1"
    assert counted(backend, "wine-1") == (0, FEW, 1)
    assert sorted(kind for _, kind in outcomes(backend)) == ["click"] + ["impression"] * FEW
    assert (total(backend, "impressions"), total(backend, "clicks")) == (9, 7)
    assert 'left_out_events_total{reason="address"} 12' in backend.get("/metrics").text


def test_the_workers_of_a_real_service_share_an_addresss_bound(bundle, tmp_path):
    headers = {"X-Forwarded-For": "203.0.113.1", "User-Agent": READERS_AGENT, "Connection": "close"}

    def fake(_):
        token = service.post("/public/readers", headers=headers).json()["token"]
        body = {"token": token, "events": [view("wine-1")]}
        return service.post("/public/events", json=body, headers=headers).json()["stored"]

    flags = "--model", bundle.path, "--state", tmp_path, "--workers", 2
    variables, log = os.environ | {"GATEFORMER_TOKEN_SECRET": SECRET}, tmp_path / "log"
    with log.open("w") as file, served(*flags, env=variables, stderr=file) as service:
        eventually(lambda: log.read_text().count('"serving ') == 2)
        with ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(fake, range(60))) == 60
    with closing(open_existing_store(tmp_path, None)) as store:
        assert sum(count.clicks for count in counts_of(store)) == FEW
    assert "203.0.113" not in log.read_text()


def test_a_busy_office_is_served_with_the_default_limits(browser):
    assert len({browser.anonymous() for _ in range(700)}) == 700


def test_one_address_is_only_a_few_views_in_a_test(browser):
    put_rail(browser.backend, variants=HALVES)
    for _ in range(3 * TEST_READERS):
        page = browser.rail()
        browser.report(None, about(page, 1), about(page, 1, "click"))
    figures = {total(browser.backend, name) for name in ("readers", "impressions", "clicks")}
    assert figures == {TEST_READERS}


@pytest.mark.parametrize(
    ("peer", "headers"), [("127.0.0.1", {}), ("172.17.0.1", {"X-Forwarded-For": "203.0.113.1"})]
)
def test_behind_a_proxy_that_hides_addresses_all_count_and_the_service_says_so(
    site, clock, caplog, peer, headers
):
    backend = site(address_rate=5)
    assert "x-degraded" not in Browser(backend).send("events", events=[view("wine-2")]).headers
    assert backend.get("/readyz").json()["degraded"] == []
    for _ in range(20):
        response = Browser(backend, peer).send("events", headers, events=[view("wine-1")])
        assert response.headers["x-degraded"] == "no_client_address"
    assert counted(backend, "wine-1") == (20, 0, 0)
    assert backend.get("/readyz").json()["degraded"] == ["no_client_address"]
    assert 'degraded_total{reason="no_client_address"} 20' in backend.get("/metrics").text
    assert caplog.text.count("--trusted-proxies") == 1
    clock.now += LATELY
    assert backend.get("/readyz").json()["degraded"] == []


def test_events_are_taken_while_the_ranking_queue_is_full(site):
    visitor = Browser(backend := site(queue_limit=1))
    page, release = visitor.rail(), threading.Event()
    try:
        for _ in range(20):
            backend.engine.queue.call(release.wait)
        assert visitor.send("recommend", rail="home").status_code == 429
        assert visitor.report(None, view("wine-1"), about(page, 1)) == (2, 0, 0)
    finally:
        release.set()
