"""An editor's work on articles, with an editor's key."""

import time

import pytest
from playwright.sync_api import expect

from tests.servers import post, upload
from tests.service.console.pages import (
    PHONE,
    assert_fits,
    fault_of,
    fill_in,
    held,
    manage,
    put_rail,
    settled,
    submit,
    told,
    top_dialog,
)

PAST = "2020-01-01T00:00"


@pytest.fixture
def page(visit):
    return settled(visit("read=wine-1", refusals=True, role="editor", clock=True))


def titled(service, words):
    found = service.get("/articles", params={"q": words}).json()["articles"]
    return [article["title"] for article in found]


def held_upload(page, *tool, **fields):
    return held(page, "PUT", lambda: submit(page, *tool, **fields))


def test_a_slow_publication_spares_the_next_draft_and_its_outcome_is_told(page, service):
    dialog, notices = page.get_by_role("dialog"), page.locator("#notices")
    first = held_upload(page, "Add an article", title="Quokka first")
    page.get_by_role("button", name="Cancel").click()
    expect(notices).to_contain_text("“Quokka first” is still being published")
    page.get_by_role("button", name="Add an article").click()
    expect(dialog.get_by_label("Title")).to_be_empty()
    fill_in(dialog, title="Quokka second")
    first.continue_()
    expect(notices).to_contain_text("“Quokka first” was published.")
    expect(dialog.get_by_label("Title")).to_have_value("Quokka second")
    assert titled(service, "quokka") == ["Quokka first"]

    second = held_upload(page)
    page.keyboard.press("Escape")
    second.fulfill(status=503, json={"detail": "the store is unavailable"})
    expect(notices).to_contain_text("“Quokka second” was not published. The store is unavailable.")
    page.get_by_role("button", name="Open the form").click()
    submit(page)
    told(page, "“Quokka second” was published.")
    assert sorted(titled(service, "quokka")) == ["Quokka first", "Quokka second"]


def test_after_a_time_out_nothing_is_said_or_changed_until_the_outcome_is_known(page, service):
    dialog = page.get_by_role("dialog")
    first = held_upload(page, "Add an article", title="Wombat ferry", id="wombta")
    assert first.fetch().ok  # stored, but the page is not told
    page.clock.fast_forward(3000)
    expect(dialog).to_contain_text("The service is slow to answer")
    page.route("**/articles/wombta", lambda route: route.abort())
    page.clock.fast_forward(30_000)
    expect(dialog).to_contain_text("cannot be reached. It is not yet known whether “Wombat ferry”")
    expect(dialog.get_by_label("Id")).to_be_disabled()  # or another id would make two articles
    page.unroute("**/articles/wombta")
    page.clock.fast_forward(3000)
    told(page, "“Wombat ferry” was published.")
    assert titled(service, "wombat") == ["Wombat ferry"]

    # A save that timed out, and arrives after the editor has put the old title back.
    manage(page, "Wombat ferry", "Edit")
    late = held(page, "PATCH", lambda: submit(page, title="Wombat barge")).request
    page.clock.fast_forward(30_000)
    told(page, "“Wombat barge” was saved.")
    manage(page, "Wombat barge", "Edit")
    submit(page, title="Wombat ferry again")
    told(page, "“Wombat ferry again” was saved.")
    condition = {"If-Match": late.headers["if-match"]}
    assert service.patch(late.url, json=late.post_data_json, headers=condition).status_code == 412
    assert titled(service, "wombat") == ["Wombat ferry again"]


def test_the_second_of_two_editors_who_use_one_id_is_refused(page, service):
    second = held_upload(page, "Add an article", title="Second story", id="  scoop ")
    upload(service, {"id": "scoop", "title": "First story"})
    second.continue_()
    expect(fault_of(page, "Id")).to_have_text("Another article already has this id.")

    # Nor does an attempt that got no answer make the other's article this editor's own.
    second = held_upload(page, id="scoop-2")
    upload(service, {"id": "scoop-2", "title": "Third story"})
    second.abort()
    expect(fault_of(page, "Id")).to_have_text("Another article already has this id.")
    assert service.get("/articles/scoop").json()["title"] == "First story"
    assert service.get("/articles/scoop-2").json()["title"] == "Third story"

    limits = [
        ("Title", {"title": " ", "id": ""}, "This cannot be empty."),
        ("Title", {"title": "x" * 2001}, "This can have at most 2,000 characters."),
        ("Tags", {"title": "x", "tags": "a," * 101}, "There can be at most 100 of these."),
        ("Tags", {"tags": f"a, {'b' * 257}"}, "This can have at most 256 characters."),
    ]
    for label, fields, sentence in limits:
        submit(page, **fields)
        expect(fault_of(page, label)).to_have_text(sentence)
        expect(page.get_by_label(label, exact=True)).to_be_focused()


def test_an_article_is_edited_field_by_field_expired_and_deleted_for_good(page, service):
    article = {"id": "a/b?c", "title": "Numbat sighting", "tags": ["Perth, WA", '6" tall']}
    article |= {"published_at": "2020-05-01T10:00:30Z", "metadata": {"n": 2**63 + 1}}
    upload(service, article | {"url": "https://example.org/n"})
    manage(page, "Numbat sighting", "Edit")
    tags = page.get_by_label("Tags", exact=True).input_value()
    upload(service, article | {"url": "https://example.org/n", "category": "Added meanwhile"})
    submit(page, title="Numbat sightings", tags=f"{tags}, rare", url="")
    expect(page.locator("#catalogue .title")).to_have_text("Numbat sightings")
    expect(page.locator("#catalogue .manage")).to_be_focused()
    changes = {"title": "Numbat sightings", "tags": [*article["tags"], "rare"], "url": None}
    stored = service.get("/articles/a%2Fb%3Fc").json()
    assert stored.items() >= (article | changes | {"category": "Added meanwhile"}).items()

    manage(page, "Numbat sightings", "Expire")
    submit(page)
    expect(page.locator("#catalogue .badge")).to_have_text("expired")
    upload(service, article | {"title": "Numbat sightings doubted"})
    manage(page, "Numbat sightings")
    holds = page.get_by_role("dialog").get_by_role("listitem")
    expect(holds).to_have_count(4)
    expect(holds.filter(has_text="Title")).to_contain_text("source: Numbat sightings doubted")
    expect(holds.filter(has_text="Expires")).to_contain_text("source: none")
    page.get_by_label("Give back: Title").click()
    expect(holds).to_have_count(3)
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#catalogue .title")).to_have_text("Numbat sightings doubted")
    expect(page.locator("#catalogue .badge")).to_have_text("expired")

    manage(page, "Numbat sightings doubted", "Delete")
    submit(page)
    expect(page.locator("#catalogue")).to_have_text("No article matches.")
    expect(page.locator("#catalogue-title")).to_be_focused()
    submit(page, "Add an article", title="Numbat", id=article["id"])
    expect(fault_of(page, "Id")).to_contain_text("An editor deleted")
    assert service.get("/articles/a%2Fb%3Fc").status_code == 404


def test_a_list_that_is_drawn_again_costs_neither_a_press_nor_the_place_of_the_focus(page, service):
    upload(service, {"id": "quoll", "title": "Quoll"})
    page.get_by_role("searchbox").fill("Quoll")
    expect(page.locator("#catalogue .title")).to_have_text(["Quoll"])
    search = held(page, "GET", lambda: page.get_by_role("searchbox").fill("quoll"), "**/articles?*")
    page.locator("#catalogue .manage").hover()
    page.mouse.down()
    with page.expect_event("requestfinished", lambda sent: sent.url == search.request.url):
        search.continue_()
    page.evaluate(
        "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame) }"
    )
    page.mouse.up()
    expect(top_dialog(page)).to_contain_text("Id quoll")
    page.keyboard.press("Escape")

    # The browser's own event comes late on a busy machine, and here never.
    page.evaluate("addEventListener('close', (event) => event.stopPropagation(), true)")
    for tool, end, place in [
        (None, lambda: page.keyboard.press("Escape"), "#catalogue .manage"),
        ("Expire", lambda: submit(page), "#catalogue .manage"),
        ("Delete", lambda: submit(page), "#catalogue-title"),
    ]:
        manage(page, "Quoll", tool)
        page.evaluate("dispatchEvent(new Event('outdated'))")  # the button that opened it goes
        end()
        expect(page.locator("dialog")).to_have_count(0)
        expect(page.locator(place)).to_be_focused()


def test_typed_text_and_large_numbers_outlast_escape_and_a_rivals_save(page, service):
    big = 1234567890123456789
    upload(service, {"id": "dingo", "title": "Dingo", "metadata": {"cms": big, "image": "a.jpg"}})
    manage(page, "Dingo", "Edit")
    page.get_by_text("Metadata", exact=True).click()
    metadata = page.get_by_label("Metadata, as JSON").input_value().replace("a.jpg", "b.jpg")
    submit(page, title="Dingo found", abstract="Mine", metadata=metadata[:-1])
    expect(fault_of(page, "Metadata, as JSON")).to_contain_text("This must be JSON")
    for _ in range(2):  # a browser lets a second Escape through
        page.keyboard.press("Escape")
        expect(top_dialog(page)).to_contain_text("Discard what you typed?")
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(1)

    theirs = {"title": "Dingo lost", "category": "Pets"}
    theirs["metadata"] = {"cms": big, "image": "a.jpg", "desk": big + 1}
    save = held(page, "PATCH", lambda: submit(page, metadata=metadata))
    service.patch("/articles/dingo", json=theirs).raise_for_status()
    save.continue_()
    expect(page.locator(".clash span")).to_have_text(["Dingo found", "Dingo lost"])
    page.get_by_role("radio", name="Theirs").check()
    submit(page)
    told(page, "“Dingo lost” was saved.")
    both = theirs | {"abstract": "Mine", "metadata": theirs["metadata"] | {"image": "b.jpg"}}
    assert service.get("/articles/dingo").json().items() >= both.items()

    manage(page, "Dingo lost", "Edit")
    fill_in(top_dialog(page), title="Never mind")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_an_article_is_pinned_and_boosted_and_both_are_taken_back(page, service):
    upload(service, {"id": "gala", "title": "Bilby gala", "published_at": 1e9})
    other, tagged = {"article_id": "tennis-1", "position": 1}, {"tags": ["x"], "weight": 2}
    service.put("/pins", json={"pins": [other]}).raise_for_status()
    plain = {"name": "plain", "share": 0.5, "query": {"boosts": []}}
    variants = [plain, {"name": "usual", "share": 0.5}]
    put_rail(service, "home", query={"k": 3, "boosts": [tagged]}, variants=variants)
    put_rail(service, "own", variants=[plain | {"share": 1}])
    before = service.get("/pins").json(), service.get("/rails/home").json()["query"]

    manage(page, "Bilby gala", "Pin")
    holder = service.get("/articles/tennis-1").json()["title"]
    for position, sentence in [("1", f"“{holder}” is pinned there"), ("0", "must be 1 or more")]:
        submit(page, position=position)
        expect(fault_of(page, "Position")).to_contain_text(sentence)
    submit(page, position="2", until=PAST)
    expect(fault_of(page, "Until")).to_have_text("This time has passed.")
    save = held(page, "PUT", lambda: submit(page, until=""))
    rivals = [other, {"article_id": "tennis-2", "position": 3}]
    service.put("/pins", json={"pins": rivals}).raise_for_status()
    save.continue_()
    expect(page.locator("#feed h3").nth(1)).to_have_text("Bilby gala")
    pins = service.get("/pins").json()["pins"]
    assert [pin["article_id"] for pin in pins] == ["tennis-1", "gala", "tennis-2"]
    service.put("/pins", json={"pins": pins[:2]}).raise_for_status()

    manage(page, "Bilby gala", "Boost")
    page.get_by_label("Where").select_option("own")
    submit(page, weight="50")
    expect(fault_of(page, "Where")).to_contain_text("Each of its variants has boosts of its own")
    page.get_by_label("Where").select_option("home")
    submit(page)
    expect(page.locator("#notices")).to_contain_text("was boosted. The variant “plain” has boosts")
    first = post(service, "/explain", rail="home", variant="usual", pins=False)["items"][0]
    assert (first["id"], first["terms"]["boost"] > 0) == ("gala", True)

    manage(page, "Bilby gala")
    for text in ("Pinned at 2 in every list", "Boosted by +50 in the rail “home”"):
        page.get_by_label(f"Remove: {text}").click()
        expect(top_dialog(page).get_by_text(text)).to_have_count(0)
    assert (service.get("/pins").json(), service.get("/rails/home").json()["query"]) == before


def test_a_pin_that_readers_would_not_see_is_refused_or_said_to_be_so(visit, service):
    upload(service, {"id": "emu", "title": "Emu"}, {"id": "yak", "title": "Yak"})
    upload(service, {"id": "gnu", "title": "Gnu", "published_at": time.time() + 1e5})
    put_rail(service, "short", query={"k": 3}, pins=[{"article_id": "yak", "position": 1}])
    put_rail(service, "sport", query={"categories": ["sport"]})
    page = settled(visit("read=wine-1", role="editor", **PHONE))
    page.get_by_role("button", name="Articles", exact=True).tap()
    manage(page, "Emu", "Pin")
    assert_fits(page)
    refusals = [("short", "4", "that list ends at position 3"), ("sport", "1", "the filters leave")]
    for rail, position, reason in refusals:
        page.get_by_label("Where").select_option(rail)
        submit(page, position=position)
        expect(top_dialog(page)).to_contain_text(
            f"was not pinned. Readers will not see “Emu” pinned in the rail “{rail}”: {reason}"
        )
        assert "emu" not in service.get(f"/rails/{rail}").text

    page.get_by_label("Where").select_option("")
    submit(page)
    notices = page.locator("#notices")
    expect(notices).to_contain_text("“Emu” was pinned.")
    expect(notices).to_contain_text("in the rail “short”: another article is pinned at position 1")
    expect(notices).to_contain_text("in the rail “sport”: the filters leave it out")
    assert post(service)["items"][0]["id"] == "emu"
    page.get_by_role("button", name="Dismiss").tap()

    manage(page, "Gnu", "Pin")
    page.get_by_label("Where").select_option("short")
    submit(page, position="2")
    expect(notices).to_contain_text("“Gnu” was pinned.")
    expect(notices).to_contain_text("it is under embargo")

    # The + of a short title with no category is clear of the ⋯.
    pick = page.locator("#catalogue .pick")
    for height in (8, pick.bounding_box()["height"] - 2):
        was_read = pick.get_attribute("aria-pressed")
        pick.tap(position={"x": pick.bounding_box()["width"] - 10, "y": height})
        expect(pick).not_to_have_attribute("aria-pressed", was_read)
    page.get_by_label("Category").select_option("sport")
    expect(page.locator("#catalogue")).to_have_text("No article in this category matches.")
