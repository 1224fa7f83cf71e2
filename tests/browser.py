"""The system's own Chromium, driven by Playwright."""

import contextlib
import shutil

import pytest
from playwright.sync_api import sync_playwright

PLAIN_HOST = "news.test"
"""A name for this machine whose pages are not a secure context, as on a site with plain http."""
READERS_AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/131.0 Safari/537.36"
"""The events of a browser that says that it is headless do not count."""
FEATURES_OFF = [
    # Each new window would spend a second of CPU on the pop-ups of its address bar.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
    # This list replaces Playwright's own, of which these keep tests steady and off the network.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "ThirdPartyStoragePartitioning"),
    *("AvoidCorsURLLoaderRestartOnRedirect", "MediaRouter", "LensOverlay", "AimEnabled"),
    *("OptimizationHints", "NetworkTimeServiceQuerying", "PreconnectToSearch"),
]


@contextlib.contextmanager
def chromium():
    """With its back/forward cache on, as a reader's is."""
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not path:
        pytest.skip("chromium is not installed")
    flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
    flags += [f"--user-agent={READERS_AGENT}", f"--disable-features={','.join(FEATURES_OFF)}"]
    flags += [f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=path, args=flags, ignore_default_args=["--disable-back-forward-cache"]
        ) as browser,
    ):
        yield browser
