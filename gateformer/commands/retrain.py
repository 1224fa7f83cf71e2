"""Export the store, fit from the current model, and promote the result if it is no worse."""

import argparse
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from gateformer.commands.apart import apart, fit
from gateformer.commands.export import ARTICLES, CLICKS, export_from
from gateformer.commands.ingest import duration
from gateformer.commands.schedule import Job, Schedule
from gateformer.errors import InputError, TooFewClicks
from gateformer.extras import require
from gateformer.scratch import scratch_folder
from model_store import pointer
from model_store.bundle import Bundle
from model_store.retraining import Result, Retraining
from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import open_existing_store
from service.stores.jobs import JobRecord
from service.telemetry.logs import log_as_json

LOCK, KEPT = ".retrain.lock", 5
FEWEST_CLICKS = 200
"""With fewer, the 15% that are held out could not tell a better model from a worse."""
GROWTH = 1.25


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    default = os.environ.get("GATEFORMER_MODEL") or "models"
    add("--model", type=Path, default=default, help="the folder (GATEFORMER_MODEL, or models)")
    add_flags(parser, StoreSettings)
    add("--every", type=duration, metavar="24h", help="keep retraining, at this interval")
    add("--keep", type=int, default=KEPT, metavar="N", help="newest versions to keep (%(default)s)")
    add("--config", type=Path, metavar="FILE", help="TOML that overrides the model's recipe")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    args = parser.parse_args(argv)
    if args.keep < 1:
        parser.error("--keep must be at least 1")
    store = from_flags(args, StoreSettings)
    require("torch", "transformers")
    if not pointer.current(args.model):
        raise InputError(f"--model {args.model}: no version is current; give the folder fit wrote")
    flags = {"config": args.config, "device": args.device}
    retrain = Retrain(args.model, store, flags, args.every or 0, args.keep)
    # As an exit, it also ends the step that is running and removes the exported clicks.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if args.every:
            log_as_json()
            with closing(open_existing_store(store.state, store.redis, store.namespace)) as opened:
                Schedule([retrain.job()], opened).keep(threading.Event())
        else:
            retrain.once()
    finally:
        signal.signal(signal.SIGTERM, before)


@dataclass(frozen=True)
class Retrain:
    models: Path
    store: StoreSettings
    flags: Mapping[str, object] = field(default_factory=dict)
    """For `fit`."""
    every: float = 0
    keep: int = KEPT

    def job(self, at_once: bool = True) -> Job:
        def work(_: JobRecord) -> str:
            try:
                held_back = self.once() == "held_back"
            except TooFewClicks as error:
                return str(error)
            current = pointer.current(self.models)
            return f"{current} stays, as the new model is worse" if held_back else f"made {current}"

        return Job("retrain", self.every, work, at_once=at_once)

    def once(self) -> Result:
        try:
            held = FileLock(self.models / LOCK).acquire(timeout=0)
        except Timeout:
            raise InputError(f"another retrain is running on {self.models}") from None
        with held:
            record = Retraining.read(self.models) or Retraining(fresh_at=time.time())
            record.every = self.every or record.every
            record.write(self.models)
            try:
                record.result, record.fresh_at = self._export_and_fit(), time.time()
            except TooFewClicks:
                record.result, record.fresh_at = "too_few_clicks", time.time()
                raise
            except (InputError, OSError):
                record.result = "failed"
                raise
            finally:
                record.write(self.models)
            for version in pointer.prune(self.models, self.keep):
                print(f"Removed the old version {version}", flush=True)
            return record.result

    def _export_and_fit(self) -> Result:
        before = pointer.versions(self.models)
        with scratch_folder() as folder:
            exported = apart("export", partial(export_from, self.store, folder), folder)
            flags = {"articles": folder / ARTICLES, "from": self.models, "out": self.models}
            if exported.later_clicks >= FEWEST_CLICKS:
                flags["clicks"] = folder / CLICKS
            elif not _is_outgrown(Bundle.open(self.models), exported.articles):
                raise TooFewClicks(
                    f"too few clicks yet, so the model stays: it takes {FEWEST_CLICKS} after"
                    f" readers' first, and the store has {exported.later_clicks}"
                )
            apart("fit", partial(fit, {**flags, **self.flags}), folder)
        written = [name for name in pointer.versions(self.models) if name not in before][-1]
        record = Bundle.open(self.models / written).manifest.training
        return "held_back" if record["held_back"] else "promoted"


def _is_outgrown(bundle: Bundle, articles: int) -> bool:
    """A model that knows only articles gains from more. One that knows clicks would lose them."""
    data = bundle.manifest.training.get("data", {})
    return data.get("negatives") == "none" and articles >= GROWTH * data["articles"]
