"""Reading the console, and using its dialogs."""

from playwright.sync_api import expect


def expect_feed(page, answer, where="#feed"):
    expect(page.locator(f"{where} h3")).to_have_text([item["title"] for item in answer["items"]])


def answered(page, action):
    """What `/explain` told the page after the action."""
    with page.expect_response("**/explain") as response:
        action()
    return response.value.json()


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def submit(page, tool, **fields):
    if not page.get_by_role("dialog").is_visible():
        page.get_by_role("button", name=tool, exact=True).click()
    for name, value in fields.items():
        page.get_by_role("dialog").locator(f"[name={name}]").fill(value)
    page.get_by_role("dialog").locator(".primary").click()


def copied(page, button):
    button.click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")
