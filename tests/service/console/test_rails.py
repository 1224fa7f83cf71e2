"""The page that edits a rail."""

from playwright.sync_api import expect

from tests.servers import post, report, upload
from tests.service.console.pages import (
    PHONE,
    assert_fits,
    copied,
    expect_feed,
    fault_of,
    fill_in,
    held,
    put_rail,
    submit,
    told,
    top_dialog,
)

PAST = "2021-01-01T00:00"
SAVED = "No unsaved changes."
VARIANTS = [
    {"name": "control", "share": 0.5, "query": {"ranker": "newest"}},
    {"name": "feed", "share": 0.5, "query": {}},
]


def press_save(page):
    page.locator("#rail-save").click()


def save(page, label="Save"):
    page.get_by_role("button", name=label, exact=True).click()
    expect(page.locator("#rail-state")).to_have_text(SAVED)


def pin(article, position, **more):
    return {"article_id": article, "position": position, "until": None} | more


def test_a_new_rail_is_previewed_before_it_is_saved_and_then_served_as_previewed(visit, service):
    put_rail(service, "taken", query={"k": 2})
    report(service, "click", "tennis-1", user_id="rita")
    page = visit("page=rails", refusals=True)
    page.get_by_role("button", name="New rail").click()
    for name, sentence in [("a/b", "Use up to 64 letters"), ("taken", "already has this name")]:
        submit(page, name=name)
        expect(fault_of(page.get_by_role("dialog"), "Name")).to_contain_text(sentence)
    submit(page, name=" home ")
    expect(page.get_by_role("heading", level=1)).to_have_text("home")
    assert service.get("/rails/taken").json()["query"] == {"k": 2}

    form, preview = page.locator("#rail"), page.locator("#preview")
    fill_in(form, **{"query.k": "5000"})
    expect(fault_of(form, "Length")).to_have_text("This must be 1,000 or less.")
    expect(page.locator("#preview-panel")).to_contain_text("out of date")
    fill_in(form, **{"query.k": "4", "query.exclude_categories": "sport , food"})
    form.get_by_label("Ranker").select_option("Relevance")
    page.get_by_label("Real reader").fill("rita")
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
    expect(page.locator("#toast")).to_contain_text("already a boost")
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
    expect_feed(page, post(service, rail="home", user_id="rita"), "#preview")
    assert service.get("/rails/home").json()["query"]["exclude_categories"] == ["sport", "food"]
    assert copied(page, page.get_by_role("button", name="Copy the snippet")).splitlines() == [
        f'<script type="module" async src="{service.base_url.join("/widget.js")}"></script>',
        '<gateformer-rail rail="home"></gateformer-rail>',
    ]

    submit(page, "Delete this rail")
    expect(page.get_by_role("link", name="home")).to_have_count(0)
    assert service.get("/rails/home").status_code == 404


def test_the_measure_special_cases_and_metadata_outlast_a_save_and_can_be_changed(visit, service):
    case = {"current_tags": ["sensitive"], "query": {"ranker": "newest", "exclude_tags": []}}
    put_rail(service, "cases", when=[case], metadata=["minutes"], measure="reading")
    page = visit("page=rails&rail=cases", role="editor")
    form = page.locator("#rail")
    expect(form.get_by_label("The open article has a tag of")).to_have_value("sensitive")
    page.get_by_role("button", name="Add a special case").click()
    fill_in(form, **{"when.1.current_tags": "obituary, crime"})
    save(page)
    rail = service.get("/rails/cases").json()
    assert rail["when"] == [case, {"current_tags": ["obituary", "crime"], "query": {}}]
    assert (rail["metadata"], rail["measure"]) == (["minutes"], "reading")

    form.get_by_label("Measure of success").select_option("A goal")
    expect(fault_of(form, "The goal’s name")).to_have_text("This cannot be empty.")
    for typed, kept in [
        ({"goal": "subscribe", "metadata": "image, byline"}, ["image", "byline"]),
        ({"metadata": ""}, []),
        ({"query.k": "4"}, []),
    ]:
        fill_in(form, **typed)
        save(page)
        rail = service.get("/rails/cases").json()
        assert (rail["metadata"], rail["measure"]) == (kept, "goal:subscribe")


def test_it_says_before_saving_whether_a_new_test_starts(visit, service):
    until = {"tags": ["a, b"], "weight": -1, "until": "2040-01-01T00:00:30Z"}
    query = {"k": 3, "boosts": [until], "mute": ["wine"], "collapse_duplicates": False}
    first = put_rail(service, "trial", query=query, variants=VARIANTS)
    page = visit("page=rails&rail=trial", refusals=True, timezone_id="Asia/Kolkata")
    form, state = page.locator("#rail"), page.locator("#rail-state")
    expect(form.get_by_label("Until")).to_have_value("2040-01-01T05:30")
    expect_feed(page, post(service, rail="trial", variant="control"), "#preview")
    readers = {post(service, rail="trial", user_id=f"r{n}")["variant"]: f"r{n}" for n in range(30)}
    for variant in ("feed", "control"):
        page.get_by_label("Real reader").fill(readers[variant])
        expect(page.locator("#preview-note")).to_contain_text(f"is in the variant “{variant}”")
        expect_feed(page, post(service, rail="trial", user_id=readers[variant]), "#preview")
    page.get_by_label("Real reader").fill("")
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
    expect(state).to_have_text(SAVED)
    expect(form.get_by_label("Name", exact=True)).to_have_count(3)


def test_two_editors_changes_are_merged_and_only_a_real_conflict_is_put_to_them(visit, service):
    sport, food = ({"categories": [name], "weight": 1} for name in ("sport", "food"))
    pins = [pin("wine-1", 1), pin("wine-2", 2)]
    put_rail(service, "shared", query={"boosts": [sport, food]}, pins=pins)
    page = visit("page=rails&rail=shared", refusals=True, role="editor")
    fill_in(page, **{"query.k": "5", "query.boosts.0.weight": "2", "pins.0.position": "3"})
    mine = held(page, "PUT", lambda: press_save(page))
    query = {"max_per_category": 9, "boosts": [sport, food | {"weight": 3}]}
    put_rail(service, "shared", query=query, pins=[pins[0], pin("tennis-1", 4)], public=True)
    mine.continue_()
    told(page, "The rail “shared” was saved.")
    rail = service.get("/rails/shared").json()
    boosts = [sport | {"weight": 2}, food | {"weight": 3}]
    assert rail["query"] == {"k": 5, "max_per_category": 9, "boosts": boosts}
    assert (rail["pins"], rail["public"]) == ([pin("wine-1", 3), pin("tennis-1", 4)], True)
    expect(page.get_by_label("Most per category")).to_have_value("9")

    fill_in(page, **{"query.k": "6", "query.max_age_hours": "1000000", "pins.0.position": "1"})
    rail |= {"query": rail["query"] | {"k": 7}, "pins": [pin("wine-3", 1), *rail["pins"]]}
    theirs = service.put("/rails/shared", json=rail).json()
    page.locator("#rail-save").dblclick()
    expect(page.locator(".clash legend")).to_have_text(["Length", "Pins"])
    yours, others = page.locator(".clash").first.locator("span").all()
    assert (yours.text_content(), others.text_content()) == ("6", "7")
    assert yours.bounding_box()["y"] == others.bounding_box()["y"]
    top_dialog(page).locator(".primary").dblclick()
    expect(top_dialog(page)).to_contain_text("Choose one.")
    page.keyboard.press("Escape")
    expect(page.locator("#rail")).to_contain_text("The rail “shared” was not saved.")
    assert service.get("/rails/shared").json() == theirs

    press_save(page)
    page.get_by_role("radio", name="Theirs").first.check()
    page.get_by_role("radio", name="Yours").last.check()
    submit(page)
    expect(page.locator("#rail-state")).to_have_text(SAVED)
    rail = service.get("/rails/shared").json()
    assert (rail["query"]["k"], rail["query"]["max_age_hours"]) == (7, 1e6)
    assert rail["pins"] == [pin("wine-1", 1), pin("tennis-1", 4)]


def test_discard_shows_what_is_stored_now_and_a_deleted_rail_is_not_remade_unasked(visit, service):
    put_rail(service, "shared")
    page = visit("page=rails&rail=shared", refusals=True, role="editor")
    length, discard = page.get_by_label("Length"), page.get_by_role("button", name="Discard")
    length.fill("5")
    put_rail(service, "shared", query={"k": 7})
    discard.click()
    expect(length).to_have_value("7")

    length.fill("6")
    service.delete("/rails/shared").raise_for_status()
    press_save(page)
    expect(page.locator(".clash span").last).to_have_text("deleted")
    assert service.get("/rails/shared").status_code == 404
    page.get_by_role("radio", name="Yours").check()
    submit(page)
    told(page, "The rail “shared” was saved.")
    assert service.get("/rails/shared").json()["query"] == {"k": 6}

    length.fill("8")
    service.delete("/rails/shared").raise_for_status()
    discard.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("No rail is named “shared”.")
    expect(page.locator("#rail")).to_be_hidden()


def test_a_pin_from_a_preview_that_is_behind_goes_to_the_draft_in_the_form(visit, service):
    put_rail(service, "behind")
    page = visit("page=rails&rail=behind")
    title = page.locator("#preview h3").first.text_content()
    page.route("**/explain", lambda route: None)
    fill_in(page, **{"query.k": "4"})
    save(page)
    page.get_by_label(f"Pin {title}", exact=True).click()
    expect(page.locator("#rail .entry legend")).to_have_text([title])


def test_on_a_phone_it_points_out_what_would_have_no_effect(visit, service):
    upload(service, {"id": "long", "title": "Platypus" * 20})
    boosts = [{"tags": ["x"], "weight": 1, "until": seconds} for seconds in (1.6e9, 4e9)]
    twins = [{"name": name, "share": 0.5, "query": {"boosts": boosts}} for name in "ab"]
    rail = put_rail(service, "idle", query={"k": 3}, pins=[pin("long", 5)], variants=twins)
    page = visit("page=rails&rail=idle", role="editor", **PHONE)
    form, preview = page.locator("#rail"), page.locator("#preview")
    expect(form.locator(".warnings li")).to_have_text(rail["warnings"])
    assert rail["warnings"]
    expect(form.locator("legend .badge")).to_have_text(["ended", "ended"])
    expect(preview).to_contain_text("that list ends at position 3")
    assert_fits(page)

    fill_in(form, **{"query.categories": "sport, sprot"})
    expect(form.locator(".caution").filter(has_text="category")).to_have_text(
        "No live article has the category “sprot”."
    )
    late = held(page, "POST", lambda: fill_in(form, **{"pins.0.until": PAST}), "**/explain")
    press_save(page)
    expect(form.get_by_text("This time has passed.")).to_be_in_viewport()
    late.continue_()
    expect(page.locator("#preview-panel")).to_have_attribute("aria-busy", "false")
    expect(form.get_by_text("This time has passed.")).to_be_visible()
    assert service.get("/rails/idle").json() == rail
    fill_in(form, **{"pins.0.until": "", "pins.0.position": "1"})
    save(page)
    for text in ("was saved.", "the filters leave it out", rail["warnings"][0]):
        expect(page.locator("#notices")).to_contain_text(text)
    page.get_by_role("button", name="Dismiss").tap()

    # The variant's own boosts replace the rail's, so that is where a new one goes.
    expect(page.locator("#preview-panel")).to_have_attribute("aria-busy", "false")
    title = preview.locator("h3").last.text_content()
    preview.get_by_label(f"Boost {title}").tap()
    expect(page.locator("#toast")).to_contain_text("to the variant “a”")
    expect(preview.locator(".item", has_text=title)).to_contain_text("boosted")
