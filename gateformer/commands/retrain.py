"""Export the store, fit from the current model, and promote the result if it is no worse."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gateformer.commands.export import ARTICLES, CLICKS
from gateformer.commands.ingest import duration
from gateformer.errors import InputError
from gateformer.extras import require
from gateformer.scratch import scratch_folder
from model_store import pointer
from model_store.bundle import Bundle
from model_store.retraining import Result, Retraining
from service.flags import add_flags, from_flags
from service.settings import StoreSettings

LOCK = ".retrain.lock"
RETRY_SECONDS, PAUSE_SECONDS = 3600, 60


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    default = os.environ.get("GATEFORMER_MODEL") or "models"
    add("--model", type=Path, default=default, help="the folder (GATEFORMER_MODEL, or models)")
    add_flags(parser, StoreSettings)
    add("--every", type=duration, metavar="24h", help="keep retraining, at this interval")
    add("--keep", type=int, default=5, metavar="N", help="newest versions to keep (%(default)s)")
    add("--config", type=Path, metavar="FILE", help="TOML that overrides the model's recipe")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    args = parser.parse_args(argv)
    if args.keep < 1:
        parser.error("--keep must be at least 1")
    store = from_flags(args, StoreSettings)
    require("torch", "transformers")
    if not pointer.current(args.model):
        raise InputError(f"--model {args.model}: no version is current; give the folder fit wrote")
    # As an exit, it also ends the step that is running and removes the exported clicks.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if args.every:
            _repeat(args, store)
        else:
            _retrain(args, store)
    finally:
        signal.signal(signal.SIGTERM, before)


def _repeat(args: argparse.Namespace, store: StoreSettings) -> None:
    """The record holds the schedule, so a restart or a second process adds no run."""
    while True:
        record = Retraining.read(args.model)
        due = record.due_at if record and record.every == args.every else 0
        if 0 < (wait := due - time.time()) <= args.every:
            print(f"Next retrain: {datetime.fromtimestamp(due, UTC):%F %T} UTC", flush=True)
            time.sleep(wait)
            continue
        try:
            _retrain(args, store)
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
            time.sleep(min(args.every, PAUSE_SECONDS))  # it may have left the record as it was


def _retrain(args: argparse.Namespace, store: StoreSettings) -> None:
    models: Path = args.model
    try:
        held = FileLock(models / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another retrain is running on {models}") from None
    with held:
        began = time.time()
        record = Retraining.read(models) or Retraining(fresh_at=began)
        record.every = args.every or record.every
        record.write(models)
        try:
            record.result = _export_and_fit(args, store)
        except (InputError, OSError):
            record.result, record.due_at = "failed", time.time() + min(record.every, RETRY_SECONDS)
            record.write(models)
            raise
        record.fresh_at, record.due_at = time.time(), began + record.every
        record.write(models)
        for version in pointer.prune(models, args.keep):
            print(f"Removed the old version {version}", flush=True)


def _export_and_fit(args: argparse.Namespace, store: StoreSettings) -> Result:
    models: Path = args.model
    with scratch_folder() as folder:
        # A variable, since a Redis URL may hold a password and every user can read a flag.
        where = {"GATEFORMER_STATE": str(store.state), "GATEFORMER_REDIS": store.redis or ""}
        where["GATEFORMER_NAMESPACE"] = store.namespace
        env = os.environ | {"TMPDIR": str(folder)}  # so that a killed step leaves nothing either
        _step("export", {"out": folder}, env=env | where, stdout=subprocess.DEVNULL)
        if not (folder / CLICKS).stat().st_size:
            raise InputError("the store holds no clicks yet; report some, or use ingest --clicks")
        before = pointer.versions(models)
        files = {"articles": folder / ARTICLES, "clicks": folder / CLICKS}
        _step(
            "fit",
            files | {"from": models, "out": models, "config": args.config, "device": args.device},
            env=env,
        )
    written = [name for name in pointer.versions(models) if name not in before][-1]
    return (
        "held_back" if Bundle.open(models / written).manifest.training["held_back"] else "promoted"
    )


def _step(command: str, flags: Mapping[str, object], **options: Any) -> None:
    """In a process of its own, which returns its memory and may crash without ending this one."""
    given = [f"--{name}={value}" for name, value in flags.items() if value]
    done = subprocess.run(
        [sys.executable, "-m", "gateformer", command, *given], check=False, **options
    )
    if done.returncode:
        ending = f"was killed by signal {-done.returncode}" if done.returncode < 0 else "failed"
        raise InputError(f"{command} {ending}, so the current model stays")
