"""Reading the console, and using its dialogs."""

import time

from playwright.sync_api import expect

from tests.servers import eventually

KEYS = {"read": "secret-to-read", "write": "secret-to-write", "editor": "secret-of-ann"}
VARIABLES = {
    "GATEFORMER_READ_KEY": KEYS["read"],
    "GATEFORMER_WRITE_KEY": KEYS["write"],
    "GATEFORMER_EDITOR_KEYS": f"ann:{KEYS['editor']}",
}
PHONE = {"viewport": {"width": 320, "height": 740}, "is_mobile": True, "has_touch": True}


def expect_feed(page, answer, where="#feed"):
    expect(page.locator(f"{where} h3")).to_have_text([item["title"] for item in answer["items"]])


def answered(page, action):
    """What `/explain` told the page after the action."""
    with page.expect_response("**/explain") as response:
        action()
    return response.value.json()


def settled(page):
    expect(page.locator("#feed-panel")).to_have_attribute("aria-busy", "false")
    return page


def fill_in(form, **fields):
    for name, value in fields.items():
        form.locator(f"[name='{name}']").fill(value)


def top_dialog(page):
    return page.locator("dialog[open]").last


def submit(page, tool=None, **fields):
    """With no `tool` to open one, in the dialog that is on top."""
    if tool:
        page.get_by_role("button", name=tool, exact=True).click()
    fill_in(top_dialog(page), **fields)
    top_dialog(page).locator(".primary").click()


def sign_in(page, role):
    page.locator("[data-tool=key]").click()
    give_key(page, role)


def give_key(page, role):
    """Returns once its dialog has gone, since nothing behind that can be typed in."""
    dialog = page.get_by_role("dialog", name="Key").element_handle()
    submit(page, key=KEYS.get(role, ""))
    dialog.wait_for_element_state("hidden")


def stop_clock(page):
    """So that the console tries nothing again by itself."""
    page.clock.install(time=0)
    page.clock.pause_at(time.time())


def told(page, text):
    expect(page.locator("#toast")).to_have_text(text)


def held(page, method, action, url="**"):
    """The first request with this method that the action makes. It is not sent on."""
    routes = []

    def hold(route):
        if routes or route.request.method != method:
            return route.fallback()
        return routes.append(route)

    page.route(url, hold)
    action()
    eventually(lambda: page.title() and routes)
    return routes[0]


def manage(page, title, tool=None):
    page.get_by_role("searchbox").fill(title)
    page.locator("#catalogue").get_by_label(f"Manage {title}", exact=True).click()
    if tool:
        page.get_by_role("dialog").get_by_role("button", name=tool, exact=True).click()
        expect(page.get_by_role("dialog", name=f"{tool} the article")).to_be_visible()


def put_rail(service, name, **rail):
    return service.put(f"/rails/{name}", json=rail).raise_for_status().json()


def cells(scope, table):
    rows = scope.get_by_role("group", name=table).locator("tbody tr")
    rows.first.wait_for()
    return rows.evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.textContent.trim()))")


def assert_fits(page):
    """Neither the page, a dialog nor a table scrolls sideways, and no time is cut off."""
    too_wide = page.evaluate(
        """() => {
            const all = (what) => [...document.querySelectorAll(what)];
            const isCut = (input) => {
                const given = input.offsetWidth;
                input.style.cssText = "position: fixed; width: auto";
                const needed = input.offsetWidth;
                input.style.cssText = "";
                return given < needed;
            };
            return [
                ...all("html, dialog, .table").filter((e) => e.scrollWidth > e.clientWidth),
                ...all("[type=datetime-local]").filter(isCut),
            ].map((e) => e.outerHTML.slice(0, 80));
        }"""
    )
    assert (too_wide, page.evaluate("innerWidth")) == ([], page.viewport_size["width"])


def fault_of(scope, label):
    """The sentence beside the field with this label."""
    return scope.get_by_label(label, exact=True).locator("+ .fault")


def copied(page, button):
    page.locator("#toast").evaluate("toast => toast.replaceChildren()")  # of an earlier copy
    button.click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")
