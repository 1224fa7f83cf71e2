"""Train the article encoder and both reader encoders, and write them as one bundle."""

import argparse
import json
import multiprocessing
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gateformer.errors import InputError, one_line_errors
from model_store.bundle import Bundle
from training import metrics
from training.data.flags import add_data_flags, read_data
from training.data.mind import read_split
from training.recipe import ENGLISH_BACKBONE, PRESETS, Recipe, load_recipe
from training.runner.carbon import Footprint

VALIDATED_ON = {
    "shown": "impressions",
    "live": "clicks, each against what others read at the time",
    "mixed": "impressions, and lone clicks against what others read at the time",
    "batch": "clicks, each against other readers' clicks",
    "none": "impressions",
}


def main(argv: Sequence[str] | None = None, prog: str = "python -m training.fit") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add_data_flags(parser)
    add, goal = parser.add_argument, parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", type=Path, metavar="MODELS", help="the folder of bundles")
    goal.add_argument("--check", action="store_true", help="only read the data, and describe it")
    add("--preset", choices=PRESETS, help="by default small, or with --from that bundle's recipe")
    add("--config", type=Path, metavar="FILE", help="TOML that overrides values of the preset")
    add("--backbone", metavar="NAME", help="an encoder's name or folder; by default, by language")
    add(
        "--from",
        dest="previous",
        type=Path,
        metavar="MODELS",
        help="keep this bundle's MFT if it reads the articles, and promote only a model no worse",
    )
    add("--no-promote", action="store_true", help="write the bundle without making it current")
    add("--valid", type=Path, metavar="DIR", help="validate on this split, not the latest data")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    add("--seed", type=int, default=0, metavar="N")
    args = parser.parse_args(argv)
    with one_line_errors():
        _fit(args)


def _fit(args: argparse.Namespace) -> None:
    previous = Bundle.open(args.previous).verify() if args.previous else None
    start = _inherited(previous, args.preset) if previous else args.preset or "small"
    recipe = load_recipe(Recipe, start, args.config)
    recipe = replace(recipe, backbone=args.backbone or recipe.backbone)
    data = read_data(args)
    held_out = read_split(args.valid) if args.valid else None
    if args.check:
        print(json.dumps(data.summary()))
        return
    if args.out.is_file():
        raise InputError(f"--out {args.out} is a file, not a folder")
    print(f"Read {json.dumps(data.summary())}", flush=True)

    from training.pipeline import Plan, fit
    from training.runner.run import choose_device

    plan = Plan(data, recipe, held_out, previous, args.seed, promote=not args.no_promote)
    if bundle := fit(plan, args.out, choose_device(args.device)):
        print("\n".join(summary(bundle, given_validation=held_out is not None)))


def _inherited(previous: Bundle, preset: str | None) -> dict[str, Any]:
    """Its recipe, or the preset's. Its backbone counts as named only if someone named it."""
    record = previous.manifest.training
    recipe = record.get("recipe", {})
    named = recipe.get("backbone")
    if named == ENGLISH_BACKBONE and "backbone" not in record:  # the default before format 3
        named = None
    return (PRESETS[preset] if preset else recipe) | {"backbone": named}


def summary(bundle: Bundle, given_validation: bool) -> Iterator[str]:
    from training.feed import pages

    record = bundle.manifest.training
    yield f"\nWrote {bundle.path}"
    if validation := record["validation"]:
        what = VALIDATED_ON["shown" if given_validation else record["data"]["negatives"]]
        yield f"Validation on {validation['gateformer']['impressions']} {what}, with 95% intervals:"
        yield from (f"  {name:<11}{metrics.as_line(row)}" for name, row in validation.items())
    else:
        yield "There were no clicks, so accuracy is not measured. Fit again once there are some."
    kept = (  # of steps that tie, training keeps the last
        f"{stage} {max(reversed(scores), key=scores.get)}"
        for stage, scores in record["checkpoints"].items()
        if scores
    )
    yield f"Steps kept: {', '.join(kept)}"
    weights = bundle.manifest.weights.of("feed")
    yield "The feed's weights: " + ", ".join(f"{name} {w:.2f}" for name, w in weights.items())
    yield "Time: " + ", ".join(f"{stage} {time:.0f} s" for stage, time in record["seconds"].items())
    yield f"CO₂E: {Footprint(**record['carbon'])}"
    if record["backbone_warning"]:
        yield f"Warning: {record['backbone_warning']}"
    if record["held_back"]:
        yield f"Not promoted: {record['held_back']}."
    if not multiprocessing.parent_process():  # `run`, `retrain` and `demo` see to that themselves
        served = bundle.path if record["held_back"] else bundle.path.parent
        yield f"Serve it with: python -m service --model {shlex.quote(str(served))}"
    if record["feed"]:
        yield "\nPages of ten from the whole catalogue, on the validation days:"
        yield from pages.table(record["feed"])
    yield pages.verdict(record["feed"])


if __name__ == "__main__":
    main()
