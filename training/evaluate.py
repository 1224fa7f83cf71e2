"""Score a bundle's relevance on slates with MIND's metrics, or its feed against simple boxes."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gateformer.errors import InputError, one_line_errors
from model_store.bundle import ENCODINGS, Bundle
from training import metrics
from training.data.flags import add_data_flags, read_data

MOST_PAGES = 10_000


def main(argv: Sequence[str] | None = None, prog: str = "python -m training.evaluate") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, required=True, metavar="MODELS", help="the folder that fit wrote")
    add_data_flags(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--feed", action="store_true", help="replay the log over the whole catalogue")
    encoders = "gateformer", "pooled", "mean", "simple", "sections"
    what.add_argument("--encoder", choices=encoders, default="gateformer")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    add("--json", action="store_true")
    args = parser.parse_args(argv)

    with one_line_errors():
        _evaluate(args)


def _evaluate(args: argparse.Namespace) -> None:
    bundle, data = Bundle.open(args.model).verify(), read_data(args)
    if args.feed and data.negatives in ("none", "batch"):
        raise InputError("--feed replays clicks in time: give --clicks, without --negatives batch")
    if not args.feed and not data.rankable().any():
        raise InputError("no impression has both a clicked and an unclicked article")

    from training.baseline import baselines
    from training.corpus import encoded_corpus
    from training.feed import pages
    from training.feed.replay import Replay, page_views, spread
    from training.runner.run import choose_device

    corpus = encoded_corpus(bundle, data, choose_device(args.device))
    if args.feed:
        replay = Replay(corpus, bundle.array(ENCODINGS)["vector"])
        impressions = spread(np.flatnonzero(page_views(data)), MOST_PAGES)
        if not (figures := pages.judge(replay, impressions, bundle.manifest.weights)):
            raise InputError(
                "no click can be scored: that takes one with no request_id, on an article that was"
                " already published and new to its reader"
            )
        title = f"{figures['impressions']} pages of ten, with 95% intervals:"
        lines = [title, *pages.table(figures), pages.verdict(figures)]
    else:
        encoder, rows = getattr(corpus, args.encoder, None), np.arange(len(data))
        figures = corpus.report(encoder, rows) if encoder else baselines(corpus, rows)[args.encoder]
        lines = [
            f"{args.encoder}  {metrics.as_line(figures)}  (95% intervals)",
            "{impressions} impressions, and {skipped} skipped with one class".format(**figures),
        ]
        figures["encoder"] = args.encoder
    if args.json:
        print(json.dumps(figures | {"data": data.summary()}))
    else:
        print(f"Read {json.dumps(data.summary())}", *lines, sep="\n")


if __name__ == "__main__":
    main()
