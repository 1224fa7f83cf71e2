"""The `gateformer` command. A subcommand is imported only when it is run."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from model_store.errors import one_line_errors

COMMANDS = {
    "demo": ("gateformer.demo.command", "train on a fictional newspaper and serve it"),
    "fit": ("training.fit", "train a model"),
    "evaluate": ("training.evaluate", "measure a model's accuracy"),
    "serve": ("service.server", "serve recommendations over HTTP"),
    "ingest": ("gateformer.ingest", "load feeds or article files into a running service"),
    "batch": ("gateformer.batch", "write recommendations for many readers"),
    "export": ("gateformer.export", "write the stored articles and events for fit"),
    "fetch": ("gateformer.fetch", "download the MIND data set"),
    "predict": ("training.predict", "write the MIND leaderboard's prediction.txt"),
    "bench": ("loadtest.bench", "measure speed against the baselines"),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "gateformer",
        description="News recommendations, explained in the reader's own keywords.",
        epilog="Each command has its own --help.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, purpose) in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    argv = sys.argv[1:] if argv is None else argv
    command = parser.parse_args(argv[:1]).command
    with one_line_errors():
        importlib.import_module(COMMANDS[command][0]).main(argv[1:], f"gateformer {command}")
