"""The pages that edit a rail and show its results."""

import pytest
from playwright.sync_api import expect

from tests.servers import post, report, upload
from tests.service.console.pages import PHONE, copied, expect_feed, fault_of, fill_in, submit

MARKUP = "=<img src=x onerror=alert(1)> <b>Ferry</b>"
VARIANTS = [
    {"name": "control", "share": 0.5, "query": {"ranker": "newest"}},
    {"name": "feed", "share": 0.5, "query": {}},
]


def put(service, name, **rail):
    return service.put(f"/rails/{name}", json=rail).raise_for_status().json()


def save(page, label="Save"):
    page.get_by_role("button", name=label, exact=True).click()
    expect(page.locator("#rail-state")).to_have_text("Saved.")


def cells(page, table):
    rows = page.get_by_role("group", name=table).locator("tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


@pytest.fixture(scope="module")
def tested(service):
    """A rail whose first test had no traffic, and in whose second only `feed` is clicked much."""
    upload(service, {"id": "markup", "title": MARKUP, "published_at": 1e9})
    settings = {"query": {"k": 2}, "pins": [{"article_id": "markup", "position": 1}]}
    put(service, "tested", **settings, variants=[VARIANTS[0], VARIANTS[1] | {"name": "old"}])
    put(service, "tested", **settings, variants=VARIANTS)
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
    post(service, "/events", events=events)
    return service.get("/rails/tested/report").json()


def test_a_new_rail_is_previewed_before_it_is_saved_and_then_served_as_previewed(visit, service):
    put(service, "taken", query={"k": 2})
    report(service, "click", "tennis-1", user_id="ann")
    page = visit("page=rails", refusals=True)
    for name, sentence in [("a/b", "Use up to 64 letters"), ("taken", "already has this name")]:
        submit(page, "+ New rail", name=name)
        expect(fault_of(page.get_by_role("dialog"), "Name")).to_contain_text(sentence)
    submit(page, "+ New rail", name=" home ")
    expect(page.get_by_role("heading", level=1)).to_have_text("home")
    assert service.get("/rails/taken").json()["query"] == {"k": 2}

    form, preview = page.locator("#rail"), page.locator("#preview")
    fill_in(form, **{"query.k": "5000"})
    expect(fault_of(form, "Length")).to_have_text("This must be 1,000 or less.")
    expect(page.locator("#preview-panel")).to_contain_text("out of date")
    fill_in(form, **{"query.k": "4", "query.exclude_categories": "sport , food"})
    form.get_by_label("Ranker").select_option("Relevance")
    page.get_by_label("As reader").fill("ann")
    expect(page.locator("#preview-note")).to_have_text("From 1 article read.")
    expect(fault_of(form, "Length")).to_be_empty()

    page.get_by_role("button", name="Pin an article").press("Enter")
    page.get_by_role("searchbox").fill(" astronomy-3 ")
    page.get_by_role("dialog").get_by_role("button", name="Postman").press("Enter")
    expect(form.get_by_label("Position")).to_be_focused()
    form.get_by_label("Position").fill("3")
    expect(preview.locator(".item").nth(2)).to_contain_text("pinned")
    last = preview.locator("h3").last.text_content()
    preview.get_by_label(f"Boost {last}").click()
    form.get_by_label("Weight").fill("100")
    expect(preview.locator("h3").first).to_have_text(last)
    preview.get_by_label(f"Boost {last}").click()
    expect(page.locator("#toast")).to_contain_text("already has a boost")
    expect(form.get_by_label("Weight")).to_have_count(1)
    toast, button = (page.locator(part).bounding_box() for part in ("#toast", "#rail-save"))
    assert toast["y"] + toast["height"] < button["y"]
    assert service.get("/rails/home").json()["query"] == {}

    page.get_by_role("link", name="taken").click()  # the draft outlasts a look at another rail
    expect(form.get_by_label("Length")).to_have_value("2")
    page.go_back()
    expect(form.get_by_label("Length")).to_have_value("4")
    form.get_by_label("Public").check()
    save(page)
    expect_feed(page, post(service, rail="home", user_id="ann"), "#preview")
    assert service.get("/rails/home").json()["query"]["exclude_categories"] == ["sport", "food"]
    assert copied(page, page.get_by_role("button", name="Copy the snippet")).splitlines() == [
        f'<script type="module" async src="{service.base_url.join("/widget.js")}"></script>',
        '<gateformer-rail rail="home"></gateformer-rail>',
    ]

    submit(page, "Delete this rail")
    expect(page.get_by_role("link", name="home")).to_have_count(0)
    assert service.get("/rails/home").status_code == 404


def test_the_metadata_for_browsers_outlasts_a_save_and_can_be_changed_or_emptied(visit, service):
    put(service, "cards", metadata=["minutes"])
    page = visit("page=rails&rail=cards")
    for typed, kept in [
        ({"query.k": "3"}, ["minutes"]),
        ({"metadata": "image, byline"}, ["image", "byline"]),
        ({"metadata": ""}, []),
        ({"query.k": "4"}, []),
    ]:
        fill_in(page.locator("#rail"), **typed)
        save(page)
        assert service.get("/rails/cards").json()["metadata"] == kept


def test_it_says_before_saving_whether_a_new_test_starts(visit, service):
    until = {"tags": ["a, b"], "weight": -1, "until": "2040-01-01T00:00:30Z"}
    query = {"k": 3, "boosts": [until], "mute": ["wine"], "collapse_duplicates": False}
    first = put(service, "trial", query=query, variants=VARIANTS)
    page = visit("page=rails&rail=trial", refusals=True, timezone_id="Asia/Kolkata")
    form, state = page.locator("#rail"), page.locator("#rail-state")
    expect(form.get_by_label("Until")).to_have_value("2040-01-01T05:30")
    expect_feed(page, post(service, rail="trial", variant="control"), "#preview")
    readers = {post(service, rail="trial", user_id=f"r{n}")["variant"]: f"r{n}" for n in range(30)}
    for variant in ("feed", "control"):
        page.get_by_label("As reader").fill(readers[variant])
        expect(page.locator("#preview-note")).to_contain_text(f"is in the variant “{variant}”")
        expect_feed(page, post(service, rail="trial", user_id=readers[variant]), "#preview")
    page.get_by_label("As reader").fill("")
    page.locator("#preview-options").get_by_label("Variant").select_option("feed")
    expect_feed(page, post(service, rail="trial", variant="feed"), "#preview")

    fill_in(form, **{"query.k": "5"})
    expect(state).to_have_text("Not saved yet.")
    save(page)
    assert service.get("/rails/trial").json() == first | {"query": first["query"] | {"k": 5}}

    page.get_by_role("button", name="Add a variant").press("Enter")
    page.keyboard.type("third")
    expect(state).to_contain_text("Saving starts a new test")
    save(page, "Save and start a new test")
    second = service.get("/rails/trial").json()
    assert second["test"] != first["test"]
    assert [variant["name"] for variant in second["variants"]] == ["control", "feed", "third"]

    page.get_by_label("Remove Variant 3").press("Enter")
    expect(page.get_by_label("Remove Variant 2")).to_be_focused()
    fill_in(form, **{"variants.0.share": "180"})
    expect(form.get_by_text("This must be 100 or less.")).to_be_visible()
    fill_in(form, **{"variants.0.share": "80"})
    page.get_by_role("button", name="Save and start a new test").click()
    expect(form.get_by_text("The shares must add up to 100%.")).to_be_in_viewport()
    page.get_by_role("button", name="Discard").press("Enter")
    expect(state).to_have_text("Saved.")
    expect(form.get_by_label("Name", exact=True)).to_have_count(3)


def test_saving_over_another_editors_change_takes_a_second_press(visit, service):
    put(service, "shared")
    page = visit("page=rails&rail=shared", refusals=True)
    page.get_by_label("Length").fill("5")
    put(service, "shared", query={"k": 7})
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#rail")).to_contain_text("changed elsewhere")
    assert service.get("/rails/shared").json()["query"] == {"k": 7}
    save(page)
    assert service.get("/rails/shared").json()["query"] == {"k": 5}

    page.get_by_label("Length").fill("6")
    service.delete("/rails/shared").raise_for_status()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#rail")).to_contain_text("deleted elsewhere")
    assert service.get("/rails/shared").status_code == 404
    save(page)
    assert service.get("/rails/shared").json()["query"] == {"k": 6}


def test_the_results_are_the_reports_own_for_any_test_and_days(visit, service, tested):
    put(service, "aside")
    page = visit("page=results", refusals=True)  # it opens on the first rail that has a test
    expect(page.get_by_role("heading", level=1)).to_have_text(tested["summary"])
    expect(page.locator("#warnings li")).to_have_text(tested["warnings"])
    counted = ("readers", "views", "impressions", "clicks")
    for row, variant in zip(cells(page, "By variant"), tested["variants"], strict=True):
        assert row[0].startswith(variant["name"])
        assert row[1] == f"{variant['click_rate']:.2%}"
        assert row[5:] == [
            str(n) for n in (*map(variant.get, counted), variant["goals"]["subscribe"])
        ]
    assert row[2] == f"{variant['lift']['value']:+.1%}"
    assert cells(page, "Top articles")[0][:3] == [MARKUP, "feed", str(variant["clicks"])]
    assert [row[2] for row in cells(page, "Click rate by position")] == ["100.00%", "0.00%"]

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    csv = service.get("/rails/tested/report", params={"format": "csv"}).content
    assert download.value.path().read_bytes() == csv

    page.get_by_label("To", exact=True).fill("2020-01-01")
    expect(page.locator("#by-day")).to_have_text("Nothing was reported in these days.")
    page.get_by_label("To", exact=True).fill("")
    expect(page.locator("#by-day circle")).to_have_count(len(tested["days"]))
    page.get_by_label("Test", exact=True).select_option(index=1)
    expect(page.locator("#by-variant .variant")).to_have_text(["control", "old"])
    page.go_back()
    expect(page.locator("#by-variant .variant")).to_have_text(["control", "feed"])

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
    variants = [control, feed | {"lift": {"value": 0.25, "low": -0.031, "high": 0.6}}]
    page = visit("page=rails&rail=tested", timezone_id="America/Los_Angeles", **PHONE)
    expect(page.locator("#preview h3").first).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 360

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
    assert cells(page, "By variant")[1][2:4] == ["+25.0%", "−3.1% to +60.0%"]
    page.get_by_role("radio", name="Views").check()
    expect(dots.last).to_have_text("feed, 3 Mar: 9")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_special_cases_and_metadata_are_shown_and_outlast_a_save(visit, service):
    case = {"current_tags": ["sensitive"], "query": {"ranker": "newest", "exclude_tags": []}}
    put(service, "cases", when=[case], metadata=["minutes"])
    page = visit("page=rails&rail=cases")
    form = page.locator("#rail")
    expect(form.get_by_label("The open article has a tag of")).to_have_value("sensitive")
    page.get_by_role("button", name="Add a special case").click()
    fill_in(form, **{"when.1.current_tags": "obituary, crime"})
    save(page)
    rail = service.get("/rails/cases").json()
    assert rail["when"] == [case, {"current_tags": ["obituary", "crime"], "query": {}}]
    assert rail["metadata"] == ["minutes"]

    answer = post(service, rail="cases")
    about = {"article_id": answer["items"][0]["id"], "request_id": answer["request_id"]}
    for reader, seconds in ("ann", 30), ("bo", 90):
        report(service, "dwell", user_id=reader, seconds=seconds, **about)
        report(service, "impression", user_id=reader, **about)
    page = visit("page=results&rail=cases")
    expect(page.get_by_role("group", name="By variant")).to_contain_text("Seconds read")
    assert cells(page, "By variant")[0][-2:] == ["120", "60"]
