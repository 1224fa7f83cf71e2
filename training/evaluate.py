"""Score a bundle with MIND's metrics, in float32 and with no live terms."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gateformer.errors import InputError, one_line_errors
from model_store.bundle import Bundle
from training import metrics
from training.data.flags import add_data_flags, read_data


def main(argv: Sequence[str] | None = None, prog: str = "python -m training.evaluate") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, required=True, metavar="MODELS", help="the folder that fit wrote")
    add_data_flags(parser)
    add("--encoder", choices=("gateformer", "pooled", "mean"), default="gateformer")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    add("--json", action="store_true")
    args = parser.parse_args(argv)

    with one_line_errors():
        bundle, data = Bundle.open(args.model).verify(), read_data(args)
        if not data.rankable().any():
            raise InputError("no impression has both a clicked and an unclicked article")
        from training.runner.devices import choose_device
        from training.stages.frozen import encoded_corpus

        corpus = encoded_corpus(bundle, data, choose_device(args.device))
        figures = corpus.report(getattr(corpus, args.encoder), np.arange(len(data)))
    if args.json:
        print(json.dumps(figures | {"encoder": args.encoder, "data": data.summary()}))
    else:
        print(f"Read {json.dumps(data.summary())}")
        print(f"{args.encoder}  {metrics.as_line(figures)}  (95% intervals)")
        print(
            f"{figures['impressions']} impressions, and {figures['skipped']} skipped with one class"
        )


if __name__ == "__main__":
    main()
