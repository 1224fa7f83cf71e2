"""Photograph the demo's console for the README: make screenshot"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from tests.browser import chromium
from tests.servers import free_port, running

READ = ["baking-1", "football-4", "astronomy-3"]
WINDOW = {"width": 1400, "height": 900}


def main() -> None:
    parser = argparse.ArgumentParser("python -m docs.screenshot", description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, help="a model that the demo trained; by default it trains one")
    add("--read", nargs="+", default=READ, metavar="ID", help="the history to show")
    args = parser.parse_args()

    port = free_port()
    view = urlencode({"read": args.read}, doseq=True)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        if args.model:
            (Path(folder) / "models").symlink_to(args.model.resolve())
        command = [sys.executable, "-m", "gateformer", "demo", "--dir", folder, "--port", port]
        with running(command, stdout=subprocess.PIPE, text=True) as demo:
            if not any(line.startswith("Ready.") for line in demo.stdout):
                sys.exit("the demo did not start")
            page = browser.new_page(viewport=WINDOW, device_scale_factor=1.5)
            page.goto(f"http://127.0.0.1:{port}/#{view}")
            page.wait_for_selector("#feed .keyword")
            page.wait_for_selector("#box button")
            page.wait_for_selector("#catalogue button")
            page.screenshot(path=Path(__file__).with_name("console.png"), animations="disabled")


if __name__ == "__main__":
    main()
