"""The console in a real browser, against a service with no keys."""

import json
import shutil
import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from service.telemetry.metrics import FALLBACKS
from tests.servers import free_port, post, report, upload
from tests.service.console.pages import (
    PHONE,
    assert_fits,
    copied,
    expect_feed,
    held,
    settled,
    stop_clock,
    submit,
)
from tests.service.console.proxy import proxy

OWN_SERVICE = {}
MARKUP = """<img src=x onerror="alert(1)"> <b>Ferry</b> &amp; </h3><script>throw 1</script>"""


def words(answer):
    return sorted(k["word"] for article in answer["history"] for k in article["keywords"])


def shown_words(page):
    return sorted(settled(page).locator("#history .keyword").all_text_contents())


def test_it_opens_on_keywords_and_reading_and_muting_change_the_feed(visit, service):
    page = visit()
    expect(page.locator("h1 .keyword")).to_have_count(3)
    expect(page.locator("#history li")).to_have_count(3)

    page.get_by_role("button", name="Clear", exact=True).click()
    expect(page.locator("#history")).to_contain_text("Nothing has been read")
    page.get_by_role("searchbox").fill("postman garden")
    expect(page.locator("#catalogue li")).to_have_count(1)
    page.locator("#catalogue .pick").click()
    answer = post(service, "/explain", history=["astronomy-3"])
    expect_feed(page, answer)
    assert shown_words(page) == words(answer)
    cost = answer["cost"]
    expect(page.locator("#strip")).to_contain_text(f"{cost['kept_tokens']} of {cost['tokens']}")
    expect(page.locator("#strip")).to_contain_text(
        f"{1 - cost['flops'] / cost['ungated_flops']:.0%}"
    )

    page.locator("#feed h3 button").first.click()
    history = ["astronomy-3", answer["items"][0]["id"]]
    expect_feed(page, before := post(service, "/explain", history=history))

    word = page.locator("#history .keyword").first.text_content()
    page.locator("#history .keyword").first.click()
    muted = post(service, "/explain", history=history, mute=[word])
    assert shown_words(page) == words(muted) != words(before)
    expect_feed(page, muted)
    page.get_by_role("button", name=f"Unmute {word}").click()
    assert shown_words(page) == words(before)
    page.go_back()
    expect(page.locator("#muted")).to_contain_text(word)


def test_the_encoders_are_compared_and_whole_articles_are_shown_beside_keywords(visit, service):
    def add_a_whole_article(route):
        answer = route.fetch().json()
        for item in answer["items"]:
            item["contributions"].insert(0, {"word": None, "article_id": "wine-1", "value": 100})
        route.fulfill(json=answer)

    page = visit("read=wine-1&read=tennis-1&encoder=both")
    for encoder in ("GateFormer", "Pooled"):
        answer = post(service, "/explain", history=["wine-1", "tennis-1"], encoder=encoder.lower())
        expect_feed(page, answer, f"[aria-label={encoder}]")
    expect(page.locator("#simulated")).to_be_hidden()

    page.route("**/explain", add_a_whole_article)
    page.evaluate("location.hash = 'read=wine-1'")
    expect(page.locator("#history li")).to_have_count(1)
    page.locator("#feed summary").first.click()
    page.locator("#feed summary.row").first.click()
    reasons = page.locator("#feed .sum")
    expect(reasons.locator(".whole")).to_have_text(page.locator("#history h3").text_content())
    expect(reasons.locator(".keyword").first).to_be_visible()
    expect(page.locator("h1 .keyword").first).to_be_visible()


def test_an_added_article_arrives_with_its_markup_shown_as_text(visit, service):
    page = settled(visit("read=wine-1", refusals=True))
    fields = {"title": MARKUP, "abstract": MARKUP, "category": "<i>x", "url": "javascript:alert(1)"}
    submit(page, "Add an article", **fields, id="wine-2")
    expect(page.get_by_role("dialog")).to_contain_text("already has this id")
    submit(page, id="<u>/new")
    expect(page.locator("#arrival h3")).to_have_text(MARKUP)
    expect(page.locator("#arrival")).to_contain_text("just now")
    expect(page.locator("#catalogue .title").first).to_have_text(MARKUP)
    assert service.get("/articles/%3Cu%3E%2Fnew").json().items() >= fields.items()
    assert service.get("/articles/wine-2").json()["title"] != MARKUP

    page.locator("#arrival h3 button").click()
    expect(page.locator("#history h3").first).to_have_text(MARKUP)
    expect(page.locator("#history .abstract").first).to_have_text(MARKUP)
    assert page.locator("main :is(img, script, u, h3 b, a)").count() == 0


def test_keywords_stand_in_place_after_emoji_whatever_the_id(visit, service):
    old = {"url": "https://example.org/a", "published_at": "1960-01-01T00:00:00Z"}
    page = settled(visit("ranker=newest"))
    for article_id, end in [("..", "derby"), ("https://example.org/a b?c=d&e#f", "final")]:
        text = {"title": "🚀🚀 Postman", "abstract": f"🚀🚀 comet 🚀 {end}"}
        upload(service, {"id": article_id, **text, **old})
        page.evaluate("view => location.hash = view", urlencode({"read": article_id}))
        expect(page.locator("#history .abstract")).to_have_text(text["abstract"])
        in_place = page.locator("#history :is(h3, .abstract) .keyword").all_text_contents()
        assert sorted(in_place) == words(post(service, "/explain", history=[article_id])) != []
        expect(page.locator("#history a")).to_have_attribute("href", old["url"])


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_a_reader_is_looked_up_and_their_request_copied_as_curl(visit, service, tmp_path):
    reader = '../o\'neill $(touch made) `touch made` \\ "é"'
    report(service, "click", "tennis-1", user_id=reader)
    page = settled(visit("read=wine-1"))
    held(page, "POST", lambda: submit(page, "Look up a reader", user_id="slow"), "**/explain")
    with page.expect_event("requestfailed"):
        page.keyboard.press("Escape")
    expect(page.locator("#notices")).to_be_empty()  # it was called off, and did not fail
    submit(page, "Look up a reader", user_id="nobody")
    expect(page.get_by_role("dialog")).to_contain_text("no stored click")
    submit(page, user_id=reader)
    expect(page.locator("#history .reader bdi")).to_have_text(reader)

    command = copied(page, page.locator("#copy-feed"))
    answer = json.loads(subprocess.check_output(["sh", "-c", command], cwd=tmp_path, timeout=60))
    assert [article["id"] for article in answer["history"]] == ["tennis-1"]
    expect_feed(page, answer)
    assert list(tmp_path.iterdir()) == []

    page.evaluate("delete Navigator.prototype.clipboard")  # as over plain HTTP
    page.locator("#copy-feed").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert page.evaluate("getSelection().toString()").strip() == command


def test_a_slow_answer_is_soon_mentioned_and_cannot_overwrite_a_newer_one(visit, service):
    page = settled(visit("read=wine-1", clock=True))
    slow = held(page, "POST", page.get_by_label("Pooled").check, "**/explain")
    page.clock.fast_forward(3000)
    expect(page.locator("#messages")).to_contain_text("The service is slow to answer")
    with page.expect_event("requestfailed"):
        page.get_by_label("GateFormer").check()
    slow.continue_()
    assert shown_words(page) == words(post(service, "/explain", history=["wine-1"]))
    expect(page.locator("#messages")).to_have_text("")


def test_refusals_and_fallbacks_are_shown_and_can_be_tried_again(visit):
    page = settled(visit("read=wine-1&read=gone", refusals=True))
    expect(page.locator("#history")).to_contain_text("1 unknown id: gone")
    stop_clock(page)

    def degrade(route):
        route.fulfill(json=route.fetch().json() | {"degraded": [*FALLBACKS, "something_new"]})

    outcomes = {
        "too busy. Try again in 3 s": lambda r: r.fulfill(status=429, headers={"Retry-After": "3"}),
        "answered 502": lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"),
        "cannot be reached": lambda route: route.abort(),
        "something_new.": degrade,
    }
    button = page.get_by_role("button", name="More of the feed")
    for notice, outcome in outcomes.items():
        page.route("**/explain", outcome, times=1)
        button.click()
        expect(page.locator("#notices")).to_contain_text(notice)
        button = page.get_by_role("button", name="Try again")
    expect(page.locator("#feed .item")).to_have_count(20)
    for reason in FALLBACKS:
        expect(page.locator("#notices")).to_contain_text(f"{reason}: ")  # and then what it means

    stale = {"X-Degraded": "stale_catalogue"}
    page.route("**/articles?*", lambda route: route.fulfill(response=route.fetch(), headers=stale))
    page.get_by_role("button", name="More articles").click()
    expect(page.locator("#notices")).to_contain_text("recent changes may be missing")
    expect(page.locator("#catalogue li")).to_have_count(60)


def test_after_a_429_it_waits_as_long_as_it_is_told_and_tries_again(visit):
    page, asked = settled(visit("read=wine-1", refusals=True)), []
    page.clock.install()
    page.route(
        "**/explain", lambda r: r.fulfill(status=429, headers={"Retry-After": "600"}), times=1
    )
    page.get_by_label("Pooled").check()
    expect(page.locator("#notices")).to_contain_text("too busy. Try again in 600 s")
    page.on("request", lambda sent: asked.append(sent.url))
    page.clock.fast_forward(300_000)
    assert (page.locator("#feed-panel .outdated").count(), asked) == (1, [])
    page.clock.fast_forward(300_000)
    expect(page.locator("#headline")).to_have_text("Recommended from 1 whole article.")
    expect(page.locator("#notices")).to_be_empty()


def test_behind_a_prefix_an_outage_is_in_view_and_ends_with_the_services_return(visit, service):
    upload(service, {"id": "cafe", "title": "Zoë’s Café reopens", "published_at": 1e9})
    port = free_port()
    with proxy(service, port) as home:  # `visit` fails on any request that is outside it
        page = visit("read=wine-1", refusals=True, home=home)
        expect(settled(page).locator("#catalogue li")).to_have_count(30)
        assert f"'{home}explain'" in copied(page, page.locator("#copy-feed"))
        page.wait_for_load_state("networkidle")
    page.clock.install()
    page.evaluate("scrollTo(0, 500)")
    page.get_by_role("searchbox").fill("zoe cafe")
    expect(page.get_by_text("cannot be reached")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") > 300
    expect(page.locator("#catalogue-panel header")).to_contain_text("out of date")
    expect(page.locator("#catalogue")).to_have_css("opacity", "0.45")

    with proxy(service, port):
        page.clock.fast_forward(5000)
        expect(page.locator("#catalogue .title")).to_have_text(["Zoë’s Café reopens"])
    expect(page.locator("#notices")).to_be_empty()
    expect(page.get_by_text("out of date")).to_have_count(0)


def test_it_works_by_keyboard_and_keeps_the_focus(visit):
    page = settled(visit("encoder=gateformer", refusals=True))
    page.keyboard.press("/")
    page.keyboard.type("postman garden")
    expect(page.locator("#catalogue li")).to_have_count(1)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#history h3")).to_contain_text("Postman")
    expect(page.locator("#catalogue .pick")).to_be_focused()

    def press(control, then):
        with page.expect_response("**/explain"):
            page.locator(control).first.press("Enter")
        expect(settled(page).locator(f":is({then}):focus")).to_have_count(1)

    press("#history .keyword", then="#history .keyword")
    press("#muted button", then="h1, h1 .keyword")
    press("h1 .keyword", then="h1 .keyword")
    third = "#feed .item:nth-child(3)"
    for summary in ("summary", "summary.row"):
        page.locator(f"{third} {summary}").first.press("Enter")
    press(f"{third} .sum .keyword", then=f"{third} *")
    press(f"{third} h3 button", then=f"{third} h3 button")
    press("#longer", then="#feed .item:nth-child(11) h3 button")
    press("#history .remove", then="#history .remove")
    press("#history .remove", then="#history-title")

    stop_clock(page)
    page.route("**/explain", lambda route: route.fulfill(status=502), times=1)
    press("#shuffle", then="#shuffle")
    press("#notices button", then="h1")
    page.get_by_role("button", name="Requests").press("Enter")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Requests")).to_be_focused()


def test_a_phone_shows_one_panel_at_a_time_and_follows_dark_mode(visit, service):
    upload(service, {"id": "long", "title": "Wine" * 200, "category": "c" * 200})
    page = settled(visit("read=wine-1&read=long&encoder=both", color_scheme="dark", **PHONE))
    panels = {"History": "#history", "Articles": "#catalogue", "Ranking": "#feed"}
    for name, panel in panels.items():
        page.get_by_role("button", name=name, exact=True).tap()
        expect(page.locator(panel)).to_be_visible()
        assert [other for other in panels.values() if page.is_visible(other)] == [panel]
        assert_fits(page)

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    dark = brightness()
    page.emulate_media(color_scheme="light")
    assert dark < 64 < 192 < brightness()


def test_the_browser_is_told_to_run_nothing_but_these_files(service):
    for path in ("/", "/console/main.js", "/console/index.html"):
        policy = service.get(path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy
