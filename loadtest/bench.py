"""Measure speed against the baselines, each pair interleaved. Run it on an idle machine."""

import argparse
import importlib.util
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from gateformer.errors import InputError, one_line_errors
from gateformer.scratch import scratch_folder
from model_store.bundle import Bundle
from training.data.mind import read_news, read_split

READERS = 300
CATALOGUE_SIZES = (5000, 50_000, 1_000_000)
WORKER_CATALOGUE, STORED_READERS = 50_000, 10_000
SECONDS = 6
HEADLINES = {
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
    with (
        one_line_errors(),
        scratch_folder() as folder,
        redirect_stdout(sys.stderr),  # ONNX Runtime's tools print their warnings
    ):
        figures = measure(args, folder)
    print(json.dumps(figures) if args.json else "\n".join(_lines(figures)))


def measure(args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    bundle, data = Bundle.open(args.model).verify(), read_split(args.data)
    if not data.rankable().any():
        raise InputError(f"{args.data}: no impression has both a clicked and an unclicked article")
    larger = data.with_articles(read_news(args.catalogue)) if args.catalogue else None
    if not importlib.util.find_spec("litserve"):
        raise ModuleNotFoundError(name="litserve")
    import torch
    from threadpoolctl import threadpool_limits

    from loadtest.benchmarks import catalogues, feeds, inference, throughput
    from loadtest.benchmarks.workload import Workload

    workload = Workload.prepare(bundle, data, folder / "models")
    source = Workload.prepare(bundle, larger, folder / "larger") if larger else workload
    threadpool_limits(1)
    torch.set_num_threads(1)  # its own MKL is out of threadpoolctl's reach
    steps: dict[str, Callable[[], dict[Any, Any]]] = {
        "eager": lambda: inference.against_eager(workload, READERS),
        "paper": lambda: inference.paper_against_ungated(workload, folder / "paper", readers=5),
        "paper_on_real_text": lambda: inference.paper_against_ungated(
            workload, folder / "real", readers=20, real=True
        ),
        "accuracy": lambda: inference.accuracy(workload),
        "throughput": lambda: throughput.against(
            throughput.baselines(workload, folder), workload, folder, SECONDS
        ),
    }
    if args.full:
        bundle_of = cache(lambda size: catalogues.bundle_of(source, size, folder / str(size)))
        steps |= {
            "feeds": lambda: feeds.by_user_id(
                workload, bundle_of(WORKER_CATALOGUE), folder, STORED_READERS, SECONDS
            ),
            "stages": lambda: inference.stages(workload, READERS),
            "catalogues": lambda: {
                size: catalogues.request_times(workload, source, size, READERS)
                for size in CATALOGUE_SIZES
            },
            "workers": lambda: {
                size: catalogues.workers(workload, bundle_of(size), folder / f"state-{size}")
                for size in CATALOGUE_SIZES[1:]
            },
        }
    if unknown := set(args.only or ()) - steps.keys():
        raise InputError(f"--only {min(unknown)}: the steps are {', '.join(steps)}")
    parts: dict[str, Any] = {}
    for name in args.only or steps:
        parts[name] = steps[name]()
        print(f"{name}: {parts[name]}", file=sys.stderr)
    found = {name: parts[step][key] for name, (step, key) in HEADLINES.items() if step in parts}
    return found | parts


def _lines(figures: dict[Any, Any], indent: str = "") -> list[str]:
    lines = []
    for name, value in figures.items():
        if isinstance(value, dict):
            lines += [f"{indent}{name}", *_lines(value, indent + "  ")]
        else:
            lines.append(f"{indent}{name!s:<{32 - len(indent)}}{value}")
    return lines


if __name__ == "__main__":
    main()
