"""Train on The Harrowmere Courier, a fictional newspaper with simulated readers, and serve it."""

import argparse
import contextlib
import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import httpx

from gateformer.demo.newspaper import write_split
from model_store.bundle import CURRENT
from service import server

HISTORY = ["football-1", "astronomy-2", "football-5"]


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--dir", type=Path, default=Path(".demo"), help="for the data, model and store (.demo)")
    add("--port", type=int, default=8000)
    add("--config", metavar="FILE", help="TOML for fit")
    args = parser.parse_args(argv)

    models = args.dir / "models"
    if (models / CURRENT).exists():
        print(f"Using the model in {models}; remove {args.dir} to train again.", flush=True)
    else:
        print("Training on a fictional newspaper and its simulated readers.", flush=True)
        write_split(args.dir / "data")
        # In a process of its own, so that the service does not carry torch.
        fit = [sys.executable, "-m", "training.fit", "--data", args.dir / "data", "--out", models]
        if status := subprocess.call([*fit, *(["--config", args.config] if args.config else [])]):
            sys.exit(status)
    url = f"http://127.0.0.1:{args.port}"
    threading.Thread(target=_invite, args=(url, HISTORY), daemon=True).start()
    state = args.dir / "state"
    server.main([f"--model={models}", f"--state={state}", f"--port={args.port}", "--workers=1"])


def _invite(url: str, history: list[str]) -> None:
    while True:
        time.sleep(0.5)
        with contextlib.suppress(httpx.TransportError):
            httpx.get(f"{url}/readyz", trust_env=False)
            break
    body = shlex.quote(json.dumps({"history": history, "k": 3}))
    line = f"curl -s {url}/explain -H 'Content-Type: application/json' -d {body}"
    print(f"\nReady. Open {url}/docs, or try:\n\n{line}\n", flush=True)
