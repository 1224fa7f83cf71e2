import contextlib
import json
import os

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.servers import served
from tests.service.console.pages import KEYS, VARIABLES

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session: Playwright holds this thread's event loop while it runs.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextlib.contextmanager
def started(bundle, state, variables):
    """The real command. Its client has the write key, if there is one."""
    flags = ["--model", bundle.path, "--state", state, "--workers", 1, "--no-access-log"]
    with served(*flags, env=os.environ | variables) as client:
        client.state, client.key = state, variables.get("GATEFORMER_WRITE_KEY")
        client.headers.update({"Authorization": f"Bearer {client.key}"} if client.key else {})
        yield client


@pytest.fixture(scope="module")
def own_service(request, bundle, tmp_path_factory):
    with started(bundle, tmp_path_factory.mktemp("state"), request.module.OWN_SERVICE) as client:
        yield client


@pytest.fixture(scope="session")
def newsroom(bundle, tmp_path_factory):
    with started(bundle, tmp_path_factory.mktemp("state"), VARIABLES) as client:
        yield client


@pytest.fixture
def service(request):
    """With the variables in the module's `OWN_SERVICE`, or else shared, with no rail or pin."""
    if hasattr(request.module, "OWN_SERVICE"):
        return request.getfixturevalue("own_service")
    client = request.getfixturevalue("newsroom")
    for rail in client.get("/rails").json()["rails"]:
        client.delete(f"/rails/{rail['name']}").raise_for_status()
    client.put("/pins", json={"pins": []}).raise_for_status()
    return client


@pytest.fixture
def visit(browser, service):
    """Opens the console. No page may log an error, bar the `refusals` that it is meant to meet."""
    faults = []
    with contextlib.ExitStack() as stack:

        def visit(view="", refusals=False, home=None, role="write", clock=False, **options):
            context = stack.enter_context(
                browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
            )
            context.set_default_timeout(PATIENCE_MS)
            if service.key and role:
                access = json.dumps({"key": KEYS[role], "role": role, "name": "ann"})
                context.add_init_script(f"sessionStorage['gateformer-key'] ??= '{access}'")
            if clock:
                context.clock.install()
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
