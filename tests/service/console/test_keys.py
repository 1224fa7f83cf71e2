"""What each key shows, and what goes when it does."""

import json
import os
import shutil
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.servers import post, report, upload
from tests.service.console.pages import (
    KEYS,
    copied,
    expect_feed,
    fill_in,
    give_key,
    manage,
    put_rail,
    settled,
    sign_in,
    submit,
    told,
    top_dialog,
)

SECRETS = ["leaked", "embarrassing", "reader-x"]


def look_at_secrets(page, service):
    embargoed = {"id": "budget", "title": "Leaked budget", "published_at": time.time() + 1e5}
    private = {"id": "private", "title": "Embarrassing ailment", "expires_at": time.time() - 1}
    upload(service, embargoed, private | {"published_at": 1e9})
    report(service, "click", "private", user_id="reader-x")
    page.get_by_role("searchbox").fill("leaked budget")
    expect(page.locator("#catalogue")).to_contain_text("Leaked budget")
    submit(page, "Look up a reader", user_id=" reader-x\t")
    expect(page.locator("#history")).to_contain_text("Embarrassing ailment")


def still_on(page, words):
    expect(page.locator("#history")).to_be_empty()
    page.evaluate("document.querySelector('[data-tool=requests]').click()")
    expect(page.locator("#requests li").first).to_be_attached()
    everything = (page.content() + page.url).lower()
    page.evaluate("document.querySelector('dialog:has(#requests)').close()")
    return [word for word in words if word in everything]


def refuse(page, key):
    """From now on the service takes that key for one that it does not know."""

    def spoil(route):
        is_withdrawn = route.request.headers.get("authorization") == f"Bearer {key}"
        route.fallback(
            headers=route.request.headers | {"authorization": "Bearer old"}
            if is_withdrawn
            else None
        )

    page.route("**", spoil)


def test_what_only_the_write_key_shows_goes_with_it(visit, service):
    page = settled(visit("read=wine-1", refusals=True, clock=True))
    for next_role in ("read", "editor", None):
        look_at_secrets(page, service)
        page.route("**/explain", lambda route: None)  # so that no new answer is what hides them
        page.locator("#report").evaluate("box => box.checked = true")
        sign_in(page, next_role)
        expect(page.locator("#report")).not_to_be_checked()
        secrets = SECRETS if next_role != "editor" else ["reader-x"]  # an editor sees all articles
        assert still_on(page, secrets) == []
        page.unroute("**/explain")
        if next_role:
            sign_in(page, "write")
        else:
            give_key(page, "write")

    look_at_secrets(page, service)
    refuse(page, KEYS["write"])
    page.clock.fast_forward(30_000)  # while nobody touches the page
    expect(page.locator("#notices")).to_contain_text("The service does not accept this key.")
    assert still_on(page, SECRETS) == []


def test_an_open_edit_outlasts_a_change_of_key(visit, service):
    upload(service, {"id": "koala", "title": "Koala"})
    page = settled(visit("read=wine-1", refusals=True))
    manage(page, "Koala", "Edit")
    refuse(page, KEYS["write"])
    submit(page, title="Koala census")
    expect(top_dialog(page)).to_contain_text("Your key")
    submit(page, key=KEYS["editor"])
    expect(top_dialog(page)).to_contain_text("“Koala census” was not saved.")
    submit(page)
    told(page, "“Koala census” was saved.")
    assert service.get("/changes").json()["changes"][0]["by"] == "ann"


def test_a_rail_goes_from_the_screen_with_the_key_and_its_draft_comes_back(visit, service):
    upload(service, {"id": "deal", "title": "Secret merger", "published_at": time.time() + 1e5})
    put_rail(service, "planned", pins=[{"article_id": "deal", "position": 1}])
    page = visit("page=rails&rail=planned", refusals=True)
    expect(page.locator("#rail")).to_contain_text("Secret merger")
    fill_in(page, **{"query.k": "4", "user_id": "reader-y"})
    expect(page.locator("#preview-note")).to_contain_text("no stored click")

    sign_in(page, "read")
    expect(page.locator("#notices")).to_contain_text(
        "The rails could not be loaded. Your key does not allow that."
    )
    assert "Secret merger" not in page.content()
    expect(page.locator("#pages a:visible")).to_have_text(["Feed"])
    submit(page, "Enter a key", key=KEYS["write"])
    expect(page.get_by_label("Real reader")).to_be_empty()
    expect(page.get_by_label("Length")).to_have_value("4")


def test_an_editor_is_named_sees_every_page_and_previews_with_sample_readers(visit, service):
    put_rail(service, "home", query={"ranker": "relevance"})
    page = visit("page=rails", role="read", refusals=True)
    sign_in(page, "editor")
    expect(page.locator("#tools button:visible")).to_have_text(
        ["Add an article", "Requests", "Key: ann"]
    )
    refused = []
    page.on("response", lambda answer: answer.status >= 400 and refused.append(answer.url))
    expect(page.locator("#preview .item")).to_have_count(10)
    expect(page.get_by_label("Real reader")).to_have_count(0)
    with page.expect_request("**/explain") as asked:
        page.get_by_label("Sample reader").select_option("Reads sport")
    history = asked.value.post_data_json["history"]
    assert [service.get(f"/articles/{id_}").json()["category"] for id_ in history] == ["sport"] * 3
    expect_feed(page, post(service, rail="home", history=history), "#preview")

    parts = {"Results": "#by-variant tr", "Learning": "#learned tr", "Feed": "#feed h3"}
    for name, part in parts.items():
        page.get_by_role("link", name=name).click()
        expect(page.locator(part).first).to_be_visible()
        expect(page.get_by_role("button", name="Freeze")).to_be_hidden()
    expect(page.get_by_label("Report my clicks")).to_be_hidden()
    assert refused == []


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_a_copied_command_names_the_key_in_use(visit):
    page = settled(visit("read=wine-1"))
    for role in ("write", "read"):
        with page.expect_response("**/explain"):
            sign_in(page, role)
        command = copied(settled(page), page.locator("#copy-feed"))
        only = {"PATH": os.environ["PATH"], f"GATEFORMER_{role.upper()}_KEY": KEYS[role]}
        assert json.loads(subprocess.check_output(["sh", "-c", command], env=only))["items"]
    expect(page.locator("#feed .manage").first).to_be_hidden()
