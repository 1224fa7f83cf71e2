import pytest
from playwright.sync_api import expect

from tests.browser import chromium

PREFIX = "http://127.0.0.1/news/recs"


@pytest.mark.slow
def test_the_docs_page_sends_a_request_with_no_internet_and_behind_a_path_prefix(client):
    elsewhere = []

    def proxy(route):
        if not route.request.url.startswith(f"{PREFIX}/"):
            elsewhere.append(route.request.url)
            return route.abort()
        answer = client.get(route.request.url.removeprefix(PREFIX))
        return route.fulfill(
            status=answer.status_code, headers=dict(answer.headers), body=answer.content
        )

    with chromium() as browser:
        page = browser.new_page()
        page.route("**", proxy)
        page.goto(f"{PREFIX}/docs")
        page.get_by_text("/readyz").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        answer = page.locator(".live-responses-table")
        expect(answer).to_contain_text(client.engine.version, timeout=30_000)
    assert elsewhere == []
