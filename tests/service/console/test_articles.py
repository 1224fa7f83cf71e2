"""An editor's work on articles, against a service with keys that is always overloaded."""

import json
import os
import shutil
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.servers import eventually, post, report, upload
from tests.service.console.pages import copied, fault_of, fill_in, settled, submit

READ_KEY, WRITE_KEY = "secret-to-read", "secret-to-write"
VARIABLES = {
    "GATEFORMER_READ_KEY": READ_KEY,
    "GATEFORMER_WRITE_KEY": WRITE_KEY,
    "GATEFORMER_POOLED_FROM": "0",
}


@pytest.fixture(scope="module", autouse=True)
def _as_an_editor(service):
    service.headers["Authorization"] = f"Bearer {WRITE_KEY}"


@pytest.fixture
def page(visit):
    page = visit("read=wine-1", refusals=True)
    expect(page.get_by_role("dialog")).to_contain_text("Bearer key")
    submit(page, "Key", key=WRITE_KEY)
    expect(page.locator("#history li")).to_have_count(1)
    return settled(page)


def titled(service, words):
    return [
        found["title"] for found in service.get("/articles", params={"q": words}).json()["articles"]
    ]


def held_upload(page, **fields):
    held = []
    page.route("**/articles", lambda route: held.append(route), times=1)
    submit(page, "Add an article", **fields)
    eventually(lambda: page.title() and held)
    return held[0]


def manage(page, title, tool=None):
    page.get_by_role("searchbox").fill(title)
    page.locator("#catalogue").get_by_label(f"Manage {title}").click()
    if tool:
        page.get_by_role("dialog").get_by_role("button", name=tool, exact=True).click()
        expect(page.get_by_role("dialog", name=f"{tool} the article")).to_be_visible()


def test_a_slow_publication_spares_the_next_draft_and_its_outcome_is_told(page, service):
    dialog, notices = page.get_by_role("dialog"), page.locator("#notices")
    expect(notices).to_contain_text("overloaded: the service is busy")
    first = held_upload(page, title="Quokka first")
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
    second.abort()
    expect(notices).to_contain_text("“Quokka second” may not have been published")
    page.get_by_role("button", name="Open the form").click()
    submit(page, "Add an article")
    expect(page.locator("#toast")).to_have_text("“Quokka second” was published.")
    assert sorted(titled(service, "quokka")) == ["Quokka first", "Quokka second"]


def test_publishing_again_after_a_time_out_makes_one_article(page, service):
    page.clock.install()
    assert held_upload(page, title="Wombat fery").fetch().ok  # stored, but the page is not told
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("dialog")).to_contain_text("took too long")
    submit(page, "Add an article", title="Wombat ferry")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert titled(service, "wombat") == ["Wombat ferry"]


def test_the_second_of_two_editors_who_use_one_id_is_refused(page, service):
    second = held_upload(page, title="Second story", id="  scoop ")
    upload(service, {"id": "scoop", "title": "First story"})
    second.continue_()
    expect(fault_of(page, "Id")).to_have_text("Another article already has this id.")

    # Nor does an attempt that got no answer make the other's article this editor's own.
    held_upload(page).abort()
    expect(page.get_by_role("dialog")).to_contain_text("cannot be reached")
    submit(page, "Add an article")
    expect(fault_of(page, "Id")).to_have_text("Another article already has this id.")
    assert service.get("/articles/scoop").json()["title"] == "First story"

    limits = [
        ("Title", {"title": " "}, "This cannot be empty."),
        ("Title", {"title": "x" * 2001}, "This can have at most 2,000 characters."),
        ("Tags", {"title": "x", "tags": "a," * 101}, "There can be at most 100 of these."),
        ("Tags", {"tags": f"a, {'b' * 257}"}, "This can have at most 256 characters."),
    ]
    for label, fields, sentence in limits:
        submit(page, "Add an article", **fields)
        expect(fault_of(page, label)).to_have_text(sentence)
        expect(page.get_by_label(label, exact=True)).to_be_focused()


@pytest.mark.parametrize("next_key", ["", READ_KEY])
def test_what_only_the_write_key_shows_goes_with_it(page, service, next_key):
    embargoed = {"id": "budget", "title": "Leaked budget", "published_at": time.time() + 1e5}
    private = {"id": "private", "title": "Embarrassing ailment", "expires_at": time.time() - 1}
    upload(service, embargoed, private | {"published_at": 1e9})
    report(service, "click", "private", user_id="reader-x")
    page.get_by_role("searchbox").fill("leaked budget")
    expect(page.locator("#catalogue")).to_contain_text("Leaked budget")
    submit(page, "Look up a reader", user_id=" reader-x\t")
    expect(page.locator("#history")).to_contain_text("Embarrassing ailment")

    page.route("**/explain", lambda route: None)  # so that it is not a new answer which hides them
    submit(page, "Key", key=next_key)
    expect(page.locator("#history")).to_be_empty()
    page.evaluate("document.querySelector('[data-tool=requests]').click()")
    expect(page.locator("#requests li").first).to_be_attached()
    everything = (page.content() + page.url).lower()
    assert [word for word in ("leaked", "embarrassing", "reader-x") if word in everything] == []


def test_a_rail_and_its_preview_go_with_the_write_key_too(page, service):
    upload(service, {"id": "deal", "title": "Secret merger", "published_at": time.time() + 1e5})
    pins = [{"article_id": "deal", "position": 1}]
    service.put("/rails/planned", json={"pins": pins}).raise_for_status()
    page.evaluate("location.hash = 'page=rails&rail=planned'")
    expect(page.locator("#rail")).to_contain_text("Secret merger")
    page.get_by_label("As reader").fill("reader-y")
    expect(page.locator("#preview-note")).to_contain_text("no stored click")

    submit(page, "Key", key=READ_KEY)
    expect(page.locator("#notices")).to_contain_text("This key is not enough")
    assert "Secret merger" not in page.content()
    submit(page, "Enter a key", key=WRITE_KEY)
    expect(page.get_by_label("As reader")).to_be_empty()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_a_copied_command_names_the_key_in_use(page):
    for key, variable in [(WRITE_KEY, "GATEFORMER_WRITE_KEY"), (READ_KEY, "GATEFORMER_READ_KEY")]:
        with page.expect_response("**/explain"):
            submit(page, "Key", key=key)
        command = copied(settled(page), page.locator("#copy-feed"))
        only = {"PATH": os.environ["PATH"], variable: key}
        assert json.loads(subprocess.check_output(["sh", "-c", command], env=only))["items"]
    expect(page.locator("#feed .manage").first).to_be_hidden()


def test_an_article_is_edited_field_by_field_expired_and_deleted_for_good(page, service):
    article = {"id": "a/b?c", "title": "Numbat sighting", "tags": ["Perth, WA", '6" tall']}
    article |= {"published_at": "2020-05-01T10:00:30Z", "metadata": {"n": 2**63 + 1}}
    upload(service, article | {"url": "https://example.org/n"})
    manage(page, "Numbat sighting", "Edit")
    tags = page.get_by_label("Tags", exact=True).input_value()
    upload(service, article | {"url": "https://example.org/n", "category": "Added meanwhile"})
    submit(page, "Save", title="Numbat sightings", tags=f"{tags}, rare", url="")
    expect(page.locator("#catalogue .title")).to_have_text("Numbat sightings")
    expect(page.locator("#catalogue .manage")).to_be_focused()
    changes = {"title": "Numbat sightings", "tags": [*article["tags"], "rare"], "url": None}
    stored = service.get("/articles/a%2Fb%3Fc").json()
    assert stored.items() >= (article | changes | {"category": "Added meanwhile"}).items()

    manage(page, "Numbat sightings", "Expire")
    submit(page, "Expire")
    expect(page.locator("#catalogue .badge")).to_have_text("expired")
    upload(service, article | {"title": "Numbat sightings doubted"})
    manage(page, "Numbat sightings")
    held = page.get_by_role("dialog").get_by_role("listitem")
    expect(held).to_have_count(4)
    expect(held.filter(has_text="Title")).to_contain_text("source: “Numbat sightings doubted”")
    expect(held.filter(has_text="Expires")).to_contain_text("source: none")
    page.get_by_label("Give back: Title").click()
    expect(held).to_have_count(3)
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#catalogue .title")).to_have_text("Numbat sightings doubted")
    expect(page.locator("#catalogue .badge")).to_have_text("expired")

    manage(page, "Numbat sightings", "Delete")
    submit(page, "Delete")
    expect(page.locator("#catalogue")).to_have_text("No article matches.")
    expect(page.locator("#catalogue-title")).to_be_focused()
    submit(page, "Add an article", title="Numbat", id=article["id"])
    expect(fault_of(page, "Id")).to_contain_text("An editor deleted")
    assert service.get("/articles/a%2Fb%3Fc").status_code == 404


def test_an_article_is_pinned_and_boosted_and_both_are_taken_back(page, service):
    upload(service, {"id": "gala", "title": "Bilby gala", "published_at": 1e9})
    other, tagged = {"article_id": "tennis-1", "position": 1}, {"tags": ["x"], "weight": 2}
    service.put("/pins", json={"pins": [other]}).raise_for_status()
    variants = [{"name": "plain", "share": 1, "query": {"boosts": []}}]
    rail = {"query": {"k": 3, "boosts": [tagged]}, "variants": variants}
    service.put("/rails/home", json=rail).raise_for_status()
    before = service.get("/pins").json(), service.get("/rails/home").json()

    manage(page, "Bilby gala", "Pin")
    for position, sentence in [("1", "“tennis-1” is pinned there"), ("0", "must be 1 or more")]:
        submit(page, "Pin", position=position)
        expect(fault_of(page, "Position")).to_contain_text(sentence)
    submit(page, "Pin", position="2")
    expect(page.locator("#feed h3").nth(1)).to_have_text("Bilby gala")

    manage(page, "Bilby gala", "Boost")
    page.get_by_label("Where").select_option("The rail “home”, but not in “plain”")
    submit(page, "Boost", weight="50")
    expect(page.locator("#toast")).to_contain_text("was boosted")
    own = service.get("/rails/home").json()["query"]  # every reader is in the variant
    first = post(service, "/explain", **own, pins=False)["items"][0]
    assert (first["id"], first["terms"]["boost"] > 0) == ("gala", True)

    manage(page, "Bilby gala")
    for text in ("Pinned at 2 in every list", "Boosted by +50 in the rail “home”"):
        page.get_by_label(f"Remove: {text}").click()
        expect(page.get_by_text(text)).to_have_count(0)
    assert (service.get("/pins").json(), service.get("/rails/home").json()) == before
