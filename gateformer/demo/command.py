"""Train on The Harrowmere Courier, a fictional newspaper with simulated readers, and serve it."""

import argparse
import contextlib
import json
import logging
import os
import secrets
import shlex
import threading
import time
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import xxhash

from gateformer.client import Client, ServiceError
from gateformer.commands.apart import apart, fit
from gateformer.commands.site import train
from gateformer.commands.source import Source
from gateformer.demo.courier.website import Website
from gateformer.demo.live import LiveSite
from gateformer.demo.simulation import Simulation
from gateformer.extras import require
from model_store.bundle import CURRENT, Bundle
from service import server
from service.settings import ApiSettings

HISTORY = ["football-1", "astronomy-2", "football-5"]
ABOUT_THE_FIGURES = """
These figures come from simulated readers, who were made to like what the feed looks for: their own
topics, and what is new and popular. They show that training works, and say nothing of a real site.
"""
ABOUT_THE_TRAFFIC = """
The Courier's dates and traffic are simulated. While the demo runs, a made-up reader visits every
minute, and stories are published again in turn. Those readers also drive the A/B test on its
front page, whose result therefore says nothing of a real site."""


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--dir", type=Path, default=Path(".demo"), help="for the data, model and store (.demo)")
    add("--port", type=int, default=8000, help="to serve on (8000)")
    add("--feed", metavar="URL", help="train on this RSS or Atom feed instead, with no clicks")
    add("--config", metavar="FILE", help="TOML for fit")
    add("--device", default="cpu", metavar="D", help="to train on: cpu or cuda (cpu)")
    args = parser.parse_args(argv)

    folder, history = args.dir, HISTORY
    if args.feed:
        folder = args.dir / f"feed-{xxhash.xxh3_64_hexdigest(args.feed.encode())}"
    models = folder / "models"
    if (models / CURRENT).exists():
        print(f"Using the model in {models}; remove {folder} to train again.", flush=True)
        require("onnxruntime")
    else:
        require("onnxruntime", "torch")
        flags = {"out": models, "device": args.device, "config": args.config, "encoding": None}
        if args.feed:
            train(models, {args.feed: Source(args.feed).read()}, flags)
        else:
            apart("fit", partial(fit, _newspaper_data(folder) | flags), gently=False)
            print(ABOUT_THE_FIGURES, flush=True)
    bundle, url = Bundle.open(models), f"http://127.0.0.1:{args.port}"
    website = ""
    if args.feed:
        history = [article.id for article in islice(bundle.articles(), 2)]
    else:
        website = _open_website(url, args.port + 1, folder)
    site = url, bundle.manifest.version, history, website
    threading.Thread(target=_host, args=site, daemon=True).start()
    where = [f"--model={models}", f"--state={folder / 'state'}", f"--port={args.port}"]
    server.main([*where, "--workers=1", "--no-access-log"])


def _newspaper_data(folder: Path) -> dict[str, Path]:
    print("Training on a fictional newspaper and its simulated readers.", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    articles, clicks = folder / "articles.jsonl", folder / "clicks.jsonl"
    Simulation().write_week(articles, clicks)
    return {"articles": articles, "clicks": clicks}


def _open_website(service: str, port: int, folder: Path) -> str:
    """Serve the Courier's pages, and let them call the service. Returns their address."""
    website = Website(port, service)
    threading.Thread(target=website.serve_forever, daemon=True).start()
    # Its one visitor is on this machine, so there is no proxy to warn of.
    logging.getLogger("gateformer").addFilter(lambda r: "no_client_address" not in r.getMessage())
    origins = os.environ.get("GATEFORMER_CORS_ORIGINS", "")
    os.environ["GATEFORMER_CORS_ORIGINS"] = f"{origins},{website.url}"
    if not os.environ.get("GATEFORMER_TOKEN_SECRET"):
        # Kept, so that a browser is the same reader after a restart.
        (kept := folder / "token-secret").touch(0o600)
        if not kept.read_text():
            kept.write_text(secrets.token_urlsafe(32))
        os.environ["GATEFORMER_TOKEN_SECRET"] = kept.read_text()
    return website.url


def _host(url: str, version: str, history: list[str], website: str) -> None:
    keys = ApiSettings().keys
    with Client(url, key=keys.get("write") or keys.get("events")) as client:
        while True:
            time.sleep(0.5)
            with contextlib.suppress(ServiceError):
                # Not some other service that holds the port, which must get none of our events.
                if client.ready().model_version == version:
                    break
        if site := LiveSite(client, website=website) if website else None:
            site.catch_up()
            print(f"{ABOUT_THE_TRAFFIC}\n\nRead the Courier at {website}/")
        body = shlex.quote(json.dumps({"history": history, "k": 3}))
        line = f"curl -s {url}/explain -H 'Content-Type: application/json' -d {body}"
        print(f"\nReady. Open the console at {url}/ or ask the API:\n\n{line}\n", flush=True)
        if site:
            site.keep_up()
