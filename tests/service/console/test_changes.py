"""Who changed what, and undoing it."""

from playwright.sync_api import expect

from tests.servers import upload
from tests.service.console.pages import (
    KEYS,
    PHONE,
    assert_fits,
    cells,
    held,
    put_rail,
    submit,
    told,
    top_dialog,
)


def test_changes_are_told_in_an_editors_words_and_undone_unless_changed_since(visit, service):
    upload(service, {"id": "owl", "title": "Owl seen"})
    for length in range(1, 21):
        put_rail(service, "home", query={"k": length})
    query = {"k": 3, "ranker": "most_read"}
    rail = {"query": query, "pins": [{"article_id": "owl", "position": 2}], "public": True}
    as_ann = {"Authorization": f"Bearer {KEYS['editor']}"}
    service.put("/rails/home", json=rail, headers=as_ann).raise_for_status()
    service.patch("/articles/owl", json={"title": "Owl <b>heard</b>"}).raise_for_status()

    page = visit("page=changes", role="editor", refusals=True, **PHONE)
    entries = page.locator("#changes li")
    expect(entries).to_have_count(20)
    assert entries.locator("h2").all_text_contents()[:2] == [
        "The write key changed the article “Owl <b>heard</b>”",
        "ann changed the rail “home”",
    ]
    assert cells(entries.first, "What changed") == [["Title", "Owl seen", "Owl <b>heard</b>"]]
    assert cells(entries.nth(1), "What changed") == [
        ["Length", "20", "3"],
        ["Ranker", "not set", "Most read"],
        ["Pins › “Owl <b>heard</b>”", "none", "Position: 2"],
        ["Public", "No", "Yes"],
    ]
    assert_fits(page)
    page.get_by_role("button", name="Earlier changes").tap()
    expect(entries.nth(21)).to_contain_text("The write key added the rail “home”")

    entries.nth(2).get_by_role("button", name="Undo").tap()
    submit(page)
    expect(top_dialog(page)).to_contain_text("The change was not undone.")
    expect(top_dialog(page)).to_contain_text("changed again since: Length.")
    page.keyboard.press("Escape")

    entries.nth(1).get_by_role("button", name="Undo").tap()
    unanswered = held(page, "POST", lambda: submit(page))
    assert unanswered.fetch().ok
    unanswered.abort()
    told(page, "The change was undone.")
    expect(entries.first.locator("h2")).to_have_text("ann changed the rail “home”")
    undone = {"query": {"k": 20}, "pins": [], "public": False}
    assert service.get("/rails/home").json().items() >= undone.items()
