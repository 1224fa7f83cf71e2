"""What the site has taught, in the console."""

from playwright.sync_api import expect

from tests.servers import eventually, ids, post
from tests.service.console.pages import PHONE, assert_fits


def confirm(page, action):
    page.locator("#learned").get_by_role("button", name=action).click()
    page.get_by_role("dialog").get_by_role("button", name=action).click()


def test_it_says_what_was_learned_and_can_freeze_and_reset_that(visit, service):
    service.delete("/feed").raise_for_status()
    for _ in range(25):
        answer = post(service)
        seen = [("impression", id_) for id_ in ids(answer)] + [("click", ids(answer)[3])]
        mark = {"request_id": answer["request_id"]}
        post(service, "/events", events=[mark | {"type": t, "article_id": a} for t, a in seen])
    eventually(lambda: service.get("/feed").json()["evidence"]["clicks"] == 25)
    account, page = service.get("/feed").json(), visit("page=learning", **PHONE)
    expect(page.locator("#findings li")).to_have_text(account["summary"])
    expect(page.locator("#learned td b")).to_have_text(
        [f"{each['weight']:.2f}" for each in account["weights"]]
    )
    assert_fits(page)

    confirm(page, "Freeze")
    expect(page.locator("#learning-state")).to_contain_text("frozen")
    assert service.get("/feed").json()["frozen"]
    confirm(page, "Learn again")
    expect(page.locator("#learning-state")).to_contain_text("has taught")
    confirm(page, "Reset")
    expect(page.locator("#learning-state")).to_contain_text("has not learned")
    assert service.get("/feed").json()["evidence"]["clicks"] == 0
