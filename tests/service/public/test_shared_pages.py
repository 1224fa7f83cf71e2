"""Passers-by share a page for a few seconds, and none can tell, unless by a count."""

import random

from service.public.shared_pages import SECONDS
from tests.servers import ids, report, upload
from tests.service.api.routes.test_public import (  # noqa: F401
    Browser,
    about,
    browser,
    put_rail,
    site,
)
from tests.service.api.routes.test_public_crowds import HALVES, crowd
from tests.service.rails.test_reports import report_of

# ruff: noqa: F811


def shared(backend):
    return backend.engine.metrics.shared_pages._value.get()


def test_only_counts_are_ever_old_and_for_a_few_seconds(browser, clock):
    put_rail(backend := browser.backend, query={"k": 4, "ranker": "most_read"})
    first = browser.rail(current="wine-1")
    report(backend, "click", "tennis-3", times=5)
    clock.now += SECONDS - 0.1
    for later in (
        browser.rail(current="wine-1"),
        browser.http.get("/public/rails/home?current=wine-1").json(),
    ):
        assert later["request_id"] != first["request_id"]
        assert later | {"request_id": ""} == first | {"request_id": ""}
    assert (shared(backend), "tennis-3" in ids(first)) == (2, False)
    assert ids(browser.rail(browser.anonymous(), current="wine-1"))[0] == "tennis-3"
    clock.now += 0.2
    assert (ids(browser.rail(current="wine-1"))[0], shared(backend)) == ("tennis-3", 2)


def test_a_shared_page_is_what_its_caller_would_have_got_after_any_change(site, clock):
    """The second instance fills every page anew."""
    ours, rng = Browser(backend := site()), random.Random(0)
    (alone := Browser(site())).backend.app.state.shared_pages.put = lambda *_: None
    asks = [{}, {"current": "wine-1"}, {"categories": ["sport"]}, {"language": "de"}]
    asks += [{"follow": {"categories": ["food"]}}, {"exclude": ids(ours.rail())[:1]}]
    for step in range(14):
        first, soon = ids(ours.rail())[0], clock.now + 0.15
        article = {"id": f"new-{step}", "title": f"Ferry number {step}", "published_at": soon}
        pin = {"article_id": f"tennis-{1 + step % 5}", "position": 1, "until": soon}
        boost = {"categories": ["travel"], "weight": 50, "until": soon}
        method, path, body = [
            ("DELETE", f"/articles/{first}", None),
            ("PATCH", f"/articles/{first}", {"title": f"Corrected {step}"}),
            ("PATCH", f"/articles/{first}", {"expires_at": soon}),
            ("PUT", "/articles", {"articles": [article]}),
            ("PUT", "/pins", {"pins": [pin]}),
            ("PUT", "/rails/home", {"public": True, "query": {"k": 3, "boosts": [boost]}}),
            ("PUT", "/rails/home", {"public": True, "query": {"k": 4}, "pins": [pin]}),
        ][step % 7]
        backend.request(method, path, json=body).raise_for_status()
        alone.backend.engine.follower.poll()
        for _ in range(3):  # the last is after what was to end soon
            for ask in [{}, *rng.sample(asks, 2)]:
                assert ours.rail(**ask)["items"] == alone.rail(**ask)["items"], (step, ask)
            clock.now += 0.1
    assert (shared(backend) > 30, shared(alone.backend)) == (True, 0)


def test_each_who_shares_a_page_is_a_unit_of_a_test_and_a_lesson_of_their_own(browser):
    variants = [HALVES[0], HALVES[1] | {"query": {"k": 3}}]
    put_rail(backend := browser.backend, query={"k": 4}, variants=variants)
    for visitor in crowd(backend, 20):
        page = visitor.rail(current="wine-1")
        assert len(page["items"]) == {"a": 4, "b": 3}[page["variant"]]
        events = about(page, 1), about(page, 2), about(page, 3), about(page, 2, "click")
        assert visitor.report(None, *events) == (4, 0, 0)
        more = visitor.rail(current="wine-1", cursor=page["next_cursor"])
        assert (more["variant"], {*ids(more)} & {*ids(page)}) == (page["variant"], set())
        visitor.report(None, about(more, 1))
    assert shared(backend) == 18
    assert sum(variant["readers"] for variant in report_of(backend)["variants"]) == 20
    backend.engine.follower.poll()
    backend.engine.learner.study()
    backend.engine.follower.poll()
    assert backend.get("/feed").json()["evidence"]["clicks"] == 20


def test_a_shared_page_says_what_is_degraded_now(browser):
    upload(backend := browser.backend, {"id": "ferry", "title": "Ferry"})
    assert browser.rail()["degraded"] == []
    backend.engine.promotions.refused = True
    assert (browser.rail()["degraded"], shared(backend)) == (["stale_model"], 1)
    assert 'degraded_total{reason="stale_model"} 1.0' in backend.get("/metrics").text
