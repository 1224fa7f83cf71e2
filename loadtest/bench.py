"""Measure speed against the baselines, each pair in turns. Run it on an idle machine."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from gateformer.errors import InputError, one_line_errors
from gateformer.extras import require
from gateformer.scratch import scratch_folder
from loadtest.figures import Figures, as_lines
from model_store.bundle import Bundle
from training.data.mind import read_news, read_split

READERS, SECONDS = 300, 6
CATALOGUE_SIZES = (50_000, 1_000_000)
HEADLINES = {
    "page_views_per_second": ("page_views", "per_second"),
    "page_view_cpu_ms": ("page_views", "cpu_ms"),
    "times_the_floor": ("page_views", "times_the_floor"),
    "vs_stock": ("throughput", "vs_stock"),
    "vs_litserve": ("throughput", "ratio"),
    "vs_eager": ("eager", "ratio"),
    "paper_vs_ungated": ("paper", "ratio"),
    "paper_vs_ungated_on_real_text": ("paper_on_real_text", "ratio"),
    "auc_drop": ("accuracy", "drop"),
}


def main(argv: Sequence[str] | None = None, prog: str = "python -m loadtest.bench") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, required=True, metavar="MODELS", help="the folder that fit wrote")
    add("--data", type=Path, required=True, metavar="DIR", help="a MIND split")
    add("--json", action="store_true")
    add("--full", action="store_true", help="add feeds by user_id, stages and growth")
    add("--only", nargs="+", metavar="STEP", help="run these steps alone, as named in the output")
    add("--catalogue", type=Path, metavar="FILE", help="a larger news.tsv, for --full")
    args = parser.parse_args(argv)
    # ONNX Runtime's tools print their warnings.
    with one_line_errors(), scratch_folder() as folder, redirect_stdout(sys.stderr):
        figures = measure(args, folder)
    print(json.dumps(figures) if args.json else "\n".join(as_lines(figures)))


def measure(args: argparse.Namespace, folder: Path) -> Figures:
    bundle, data = Bundle.open(args.model).verify(), read_split(args.data)
    if not data.rankable().any():
        raise InputError(f"{args.data}: no impression has both a clicked and an unclicked article")
    larger = data.with_articles(read_news(args.catalogue)) if args.catalogue else data
    require("litserve")
    import torch
    from threadpoolctl import threadpool_limits

    from loadtest.benchmarks import catalogues, inference, serving
    from loadtest.benchmarks.workload import Workload

    # Each is made once, and only if a step needs it.
    source = cache(lambda: Workload.prepare(bundle, larger, folder / "larger"))
    own = cache(lambda: Workload.prepare(source().bundle, data, folder / "models"))
    paper = cache(lambda: inference.random_paper_bundle(bundle, folder / "paper"))
    grown = cache(lambda size: catalogues.bundle_of(source(), size, folder / str(size)))
    steps: dict[str, Callable[[], Figures]] = {
        "page_views": lambda: serving.page_views(own(), folder, SECONDS),
        "throughput": lambda: serving.slates(own(), folder, SECONDS),
        "accuracy": lambda: inference.accuracy(own()),
        "eager": lambda: inference.against_eager(own(), READERS),
        "paper": lambda: inference.against_ungated(paper(), own().full_histories(5)),
        "paper_on_real_text": lambda: inference.against_ungated(paper(), own().real_histories(20)),
    }
    further: dict[str, Callable[[], Figures]] = {
        "catalogues": lambda: {
            size: catalogues.request_times(source(), size, READERS)
            for size in (len(data.articles), *CATALOGUE_SIZES)
        },
        "stages": lambda: inference.stages(own(), READERS),
        "feeds": lambda: serving.feeds(own(), grown(CATALOGUE_SIZES[0]), folder, SECONDS),
        "workers": lambda: {
            size: catalogues.workers(own(), grown(size), folder / f"state-{size}")
            for size in CATALOGUE_SIZES
        },
    }
    names = args.only or [*steps, *(further if args.full else ())]
    if unknown := set(names) - (steps := steps | further).keys():
        raise InputError(f"--only {min(unknown)}: the steps are {', '.join(steps)}")
    own()  # on every core, before the measurements keep to one
    threadpool_limits(1)
    torch.set_num_threads(1)  # its own MKL is out of threadpoolctl's reach
    parts: Figures = {}
    for name in names:
        began, parts[name] = time.perf_counter(), steps[name]()
        print(f"{name}, in {time.perf_counter() - began:.0f} s: {json.dumps(parts[name])}")
    found = {name: parts[step][key] for name, (step, key) in HEADLINES.items() if step in parts}
    return found | parts


if __name__ == "__main__":
    main()
