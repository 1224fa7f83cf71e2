import contextlib
import os

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.servers import served

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session: Playwright holds this thread's event loop while it runs.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def service(request, bundle, tmp_path_factory):
    """The real command, with the variables in the module's `VARIABLES`."""
    state = tmp_path_factory.mktemp("state")
    flags = ["--model", bundle.path, "--state", state, "--workers", 1]
    with served(
        *flags, "--no-access-log", env=os.environ | getattr(request.module, "VARIABLES", {})
    ) as client:
        client.state = state
        yield client


@pytest.fixture
def visit(browser, service):
    """Opens the console. No page may log an error, bar the `refusals` that it is meant to meet."""
    faults = []
    with contextlib.ExitStack() as stack:

        def visit(view="", refusals=False, home=None, **options):
            context = stack.enter_context(
                browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
            )
            context.set_default_timeout(PATIENCE_MS)
            page, home = context.new_page(), home or str(service.base_url)

            def logged(message):
                expected = refusals and message.text.startswith("Failed to load resource")
                if message.type in ("error", "warning") and not expected:
                    faults.append(message.text)

            page.on("console", logged)
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
            page.goto(f"{home.rstrip('/')}/#{view}")
            return page

        yield visit
    assert faults == []
