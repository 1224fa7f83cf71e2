"""Photograph the demo's console and its newspaper for the manual: make screenshot"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page

from tests.browser import chromium
from tests.servers import free_port, running

READ = ["baking-1", "football-4", "astronomy-3"]
WINDOW = {"width": 1500, "height": 950}
NEWSPAPER_WINDOW = {"width": 1280, "height": 880}


def main() -> None:
    parser = argparse.ArgumentParser("python -m docs.screenshot", description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, help="a model that the demo trained; by default it trains one")
    add("--read", nargs="+", default=READ, metavar="ID", help="the history to show")
    add("--only", choices=("console", "courier"), help="take one picture, and not both")
    args = parser.parse_args()

    port = free_port()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        if args.model:
            (Path(folder) / "models").symlink_to(args.model.resolve())
        command = [sys.executable, "-m", "gateformer", "demo", "--dir", folder, "--port", port]
        with running(command, stdout=subprocess.PIPE, text=True) as demo:
            address = next((line.split()[-1] for line in demo.stdout if "Courier at" in line), "")
            if not any(line.startswith("Ready.") for line in demo.stdout):
                sys.exit("the demo did not start")
            if args.only != "courier":
                page = browser.new_page(viewport=WINDOW, device_scale_factor=1.5)
                console(page, f"http://127.0.0.1:{port}/", args.read)
            if args.only != "console":
                courier(browser.new_page(viewport=NEWSPAPER_WINDOW), address, args.read)


def console(page: Page, address: str, read: list[str]) -> None:
    page.goto(f"{address}#{urlencode({'read': read}, doseq=True)}")
    page.wait_for_selector("#feed .reason")
    page.wait_for_selector("#box button")
    page.wait_for_selector("#catalogue button")
    page.screenshot(path=Path(__file__).with_name("console.png"), animations="disabled")


def courier(page: Page, address: str, read: list[str]) -> None:
    """Its front page, for a reader who has agreed and has read those stories."""
    page.goto(address)
    with page.expect_request(lambda request: '"token"' in (request.post_data or "")):
        page.get_by_role("button", name="Yes, remember").click()
    for story in read:
        with page.expect_response(lambda answer: '"click"' in (answer.request.post_data or "")):
            page.goto(f"{address}stories/{story}")
    page.goto(address)
    page.wait_for_selector("gateformer-rail[state=ready]")
    page.wait_for_load_state("networkidle")
    page.screenshot(path=Path(__file__).with_name("courier.png"))


if __name__ == "__main__":
    main()
