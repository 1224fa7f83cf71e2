"""The `gateformer` command. A subcommand is imported only when it is run."""

import argparse
import difflib
import importlib
import sys
from collections.abc import Sequence

from gateformer.errors import one_line_errors
from gateformer.hidden import HiddenPackages

# A module whose name starts with a dot is in `gateformer.commands`.
TOUR = {
    "See it work": {
        "demo": ("gateformer.demo.command", "train on a fictional newspaper and serve the console"),
        "recommend": (".ask:recommend", "print the feed for a reading history"),
        "explain": (".ask:explain", "print its keywords, and what each adds to a score"),
    },
    "Use your own articles": {
        "run": (".run", "go live from a feed: train, serve, follow it, retrain and back up"),
        "fit": ("training.fit", "train a model, with or without a click log"),
        "evaluate": ("training.evaluate", "measure its accuracy"),
        "serve": ("service.server", "serve the API and the console"),
        "ingest": (".ingest", "load feeds, article files or past clicks into the service"),
    },
    "Keep it running": {
        "rails": (".rails", "set up each list on your site, and report on its A/B test"),
        "retrain": (".retrain", "learn from the stored clicks, once or every night"),
        "export": (".export", "write the stored articles and events, to train again"),
        "models": (".models", "list, promote and roll back versions"),
        "batch": (".batch", "write a newsletter for each reader"),
        "backup": (".backup", "copy the store to a file"),
        "restore": (".restore", "fill a store from such a file"),
    },
    "Do research": {
        "fetch": (".fetch", "download the MIND data set"),
        "experiment": ("training.experiments.command", "reproduce the papers' tables"),
        "predict": ("training.predict", "write the MIND leaderboard's prediction.txt"),
        "bench": ("loadtest.bench", "measure speed against the baselines"),
    },
}
COMMANDS = {name: target for stop in TOUR.values() for name, (target, _) in stop.items()}
START = """\
Start with the demo and, once it is ready, ask it from another terminal:
  gateformer demo
  gateformer explain football-1 astronomy-2

Each command has its own --help."""


class Tour(argparse.ArgumentParser):
    def format_help(self) -> str:
        stops = [
            "\n".join([title, *(f"  {name:<12}{purpose}" for name, (_, purpose) in stop.items())])
            for title, stop in TOUR.items()
        ]
        what = "GateFormer recommends news, and explains each result in the reader's own keywords."
        return "\n\n".join([self.format_usage().strip(), what, *stops, START]) + "\n"


def main(argv: Sequence[str] | None = None) -> None:
    parser = Tour("gateformer")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("command", nargs="?", metavar="COMMAND ...")
    argv = sys.argv[1:] if argv is None else argv
    args = parser.parse_args(argv[:1])
    if args.version:
        print(f"gateformer {_version()}")
    elif args.command in (None, "help"):
        parser.print_help()
    elif args.command in COMMANDS:
        _run(args.command, argv[1:])
    else:
        near = difflib.get_close_matches(args.command, COMMANDS, 1)
        advice = f"did you mean {near[0]}?" if near else "see gateformer --help"
        parser.error(f"there is no command {args.command!r}; {advice}")


def _run(command: str, argv: Sequence[str]) -> None:
    module, _, function = COMMANDS[command].partition(":")
    if HiddenPackages not in sys.meta_path:
        sys.meta_path.insert(0, HiddenPackages)
    with one_line_errors():
        run = getattr(importlib.import_module(module, "gateformer.commands"), function or "main")
        run(argv, f"gateformer {command}")


def _version() -> str:
    from importlib import metadata

    try:
        return metadata.version("gateformer")
    except metadata.PackageNotFoundError:
        return "(a checkout, not installed)"
