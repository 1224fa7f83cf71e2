"""The system's own Chromium, driven by Playwright."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

PLAIN_HOST = "news.test"
"""A name for this machine whose pages are not a secure context, as on a site with plain http."""
READERS_AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/131.0 Safari/537.36"
"""The events of a browser that says that it is headless do not count."""


@contextlib.contextmanager
def chromium():
    """With its back/forward cache on, as a reader's is."""
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not path:
        pytest.skip("chromium is not installed")
    flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
    flags += [f"--user-agent={READERS_AGENT}"]
    flags += [f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=path, args=flags, ignore_default_args=["--disable-back-forward-cache"]
        ) as browser,
    ):
        yield browser
