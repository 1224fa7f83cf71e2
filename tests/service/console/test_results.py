"""The page of a rail's results."""

import pytest
from playwright.sync_api import expect

from tests.servers import post, report, upload
from tests.service.console.pages import (
    PHONE,
    assert_fits,
    cells,
    held,
    put_rail,
    submit,
    told,
    top_dialog,
)

MARKUP = "=<img src=x onerror=alert(1)> <b>Ferry</b>"
VARIANTS = [
    {"name": "control", "share": 0.5, "query": {"ranker": "newest"}},
    {"name": "feed", "share": 0.5, "query": {}},
]


@pytest.fixture
def tested(service):
    """A rail whose first test had no traffic, and in whose second only `feed` is clicked much."""
    upload(service, {"id": "markup", "title": MARKUP, "published_at": 1e9})
    settings = {"query": {"k": 2}, "pins": [{"article_id": "markup", "position": 1}]}
    put_rail(service, "tested", **settings, variants=[VARIANTS[0], VARIANTS[1] | {"name": "old"}])
    put_rail(service, "tested", **settings, variants=VARIANTS, measure="goal:subscribe")
    events = []
    for reader in range(60):
        answer = post(service, rail="tested", user_id=f"r{reader}")
        who = {"user_id": f"r{reader}", "request_id": answer["request_id"]}
        seen = [
            who | {"article_id": i["id"], "position": n} for n, i in enumerate(answer["items"], 1)
        ]
        events += [event | {"type": "impression"} for event in seen]
        if answer["variant"] == "feed" or reader % 3 == 0:
            events += [seen[0] | {"type": "click"}, who | {"type": "goal", "name": "subscribe"}]
            events += [seen[0] | {"type": "dwell", "seconds": 30}]
    post(service, "/events", events=events)
    return service.get("/rails/tested/report").json()


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return download.value.path().read_bytes()


def test_the_results_are_the_reports_own_for_any_test_and_days(visit, service, tested):
    put_rail(service, "aside")
    page = visit("page=results", refusals=True)  # it opens on the first rail that has a test
    expect(page.get_by_role("heading", level=1)).to_have_text(tested["summary"])
    expect(page.locator("#warnings li")).to_have_text(tested["warnings"])
    counted = ("readers", "views", "impressions", "clicks")
    for row, variant in zip(cells(page, "By variant"), tested["variants"], strict=True):
        assert row[0].startswith(variant["name"])
        assert row[1] == f"{variant['click_rate']:.2%}"
        figures = *map(variant.get, counted), variant["seconds"], 30, variant["goals"]["subscribe"]
        assert row[3:] == [f"{n:,}" for n in figures]
    measures = {"Goal: subscribe decides": "goal:subscribe", "Clicks": "clicks"}
    assert [row[:3] for row in cells(page, "Lifts")] == [
        [label, "feed", f"{variant['lifts'][measure]['value']:+.1%}"]
        for label, measure in (measures | {"Reading time": "reading"}).items()
    ]
    assert cells(page, "Top articles")[0][:3] == [MARKUP, "feed", str(variant["clicks"])]
    assert [row[2] for row in cells(page, "Click rate by position")] == ["100.00%", "0.00%"]

    page.get_by_label("To", exact=True).fill("2020-01-01")
    expect(page.locator("#by-day")).to_have_text("Nothing was reported in these days.")
    page.get_by_label("To", exact=True).fill("")
    expect(page.locator("#by-day circle")).to_have_count(len(tested["days"]))
    page.get_by_label("Test", exact=True).select_option(index=1)
    expect(page.locator("#by-variant .variant")).to_have_text(["control", "old"])
    page.go_back()
    expect(page.locator("#by-variant .variant")).to_have_text(["control", "feed"])

    # Once the test has been ended elsewhere, the file is still the page's, and no winner is given.
    csv = service.get("/rails/tested/report", params={"format": "csv"}).content
    put_rail(service, "tested", variants=VARIANTS[::-1])
    assert downloaded(page) == csv
    page.get_by_role("button", name="Give everyone the winner").click()
    top_dialog(page).get_by_label("Variant").select_option("feed")
    submit(page)
    expect(top_dialog(page)).to_contain_text("not given to everyone. Someone else has ended this")
    page.keyboard.press("Escape")

    page.route("**/report?*", lambda route: route.abort())
    page.get_by_role("radio", name="Views").check()
    expect(page.locator("#results-page")).to_contain_text("out of date")


def test_the_chart_is_to_scale_and_leaves_gaps_and_both_pages_fit_a_phone(visit, tested):
    rates = {"2026-02-27": 0.04, "2026-02-28": 0.02, "2026-03-02": 0.0, "2026-03-03": None}
    days = [
        {"day": day, "variant": "feed", "views": 9, "impressions": 50, "clicks": 2, "click_rate": r}
        for day, r in rates.items()
    ]
    control, feed = tested["variants"]
    variants = [control, feed | {"lifts": {"clicks": {"value": 0.25, "low": -0.031, "high": 0.6}}}]
    page = visit("page=rails&rail=tested", timezone_id="America/Los_Angeles", **PHONE)
    expect(page.locator("#preview h3").first).to_have_text(MARKUP)
    assert_fits(page)

    fortnight = tested | {"days": days, "variants": variants}
    page.route("**/report?*", lambda route: route.fulfill(json=fortnight))
    page.get_by_role("link", name="Results").tap()
    dots = page.locator("#by-day circle")
    expect(dots).to_have_text(["feed, 27 Feb: 4.00%", "feed, 28 Feb: 2.00%", "feed, 2 Mar: 0.00%"])
    (x0, y0), (x1, y1), (x2, y2) = [
        (b["x"], b["y"]) for b in (d.bounding_box() for d in dots.all())
    ]
    assert (x2 - x1, y2 - y1) == pytest.approx((2 * (x1 - x0), y1 - y0), abs=1)
    assert min(x1 - x0, y1 - y0) > 20
    expect(page.locator(".series line")).to_have_count(1)
    assert cells(page, "Lifts")[1][2:4] == ["+25.0%", "−3.1% to +60.0%"]
    page.get_by_role("radio", name="Views").check()
    expect(dots.last).to_have_text("feed, 3 Mar: 9")
    assert_fits(page)


def test_the_winner_goes_to_everyone_and_the_page_stays_on_its_test(visit, service, tested):
    before = service.get("/rails/tested").json()
    page = visit("page=results", role="editor", refusals=True)
    expect(page.get_by_role("heading", level=1)).to_have_text(tested["summary"])
    answer = post(service, rail="tested", user_id="late")
    report(service, "impression", "markup", user_id="late", request_id=answer["request_id"])
    with page.expect_response("**/report?*"):
        page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#results-page")).to_have_attribute("aria-busy", "false")
    assert sum(int(row[3]) for row in cells(page, "By variant")) == 61

    submit(page, "Give everyone the winner")
    expect(top_dialog(page)).to_contain_text("No variant leads yet")
    expect(top_dialog(page)).to_contain_text("Choose one.")
    top_dialog(page).get_by_label("Variant").select_option("control")
    unanswered = held(page, "POST", lambda: submit(page))
    assert unanswered.fetch().ok
    unanswered.abort()
    told(page, "The variant “control” was given to everyone.")
    rail = service.get("/rails/tested").json()
    assert (rail["variants"], rail["pins"]) == ([], before["pins"])
    assert rail["query"] == {"k": 2, "ranker": "newest"}

    expect(page.locator("#report-tools")).to_contain_text("This test ended on")
    expect(page.locator("#by-variant .variant")).to_have_text(["control", "feed"])
    expect(page.get_by_role("button", name="Give everyone the winner")).to_have_count(0)
