"""Reproduce a paper's tables on your data. `experiment dblp` converts DBLP's citations."""

import argparse
import fnmatch
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gateformer.errors import InputError
from training.data.flags import add_data_flags, read_data
from training.data.mind import read_split
from training.experiments import dblp
from training.recipe import PRESETS, load_recipe

if TYPE_CHECKING:
    from training.experiments.study import Study


def main(argv: Sequence[str], prog: str) -> None:
    if argv[:1] == ["dblp"]:
        return dblp.main(argv[1:], f"{prog} dblp")
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("paper", choices=("gateformer", "oleo"))
    add_data_flags(parser, several=False)
    add(
        "--test",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a MIND split to score, or several; by default the latest impressions",
    )
    add("--out", type=Path, default=Path("experiments"), metavar="DIR", help="(experiments)")
    add("--rows", nargs="+", default=["*"], metavar="NAME", help="names, or patterns as in 'mft-*'")
    add("--seeds", type=int, default=1, metavar="N", help="runs per row; 0 measures cost alone")
    add("--preset", choices=PRESETS, default="small")
    add("--config", type=Path, metavar="FILE", help="TOML as for fit, with [head] and [finetune]")
    add(
        "--weights",
        action="append",
        default=[],
        metavar="ROW=MODEL",
        help="another pretrained model for that row, by name or folder",
    )
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    args = parser.parse_args(argv)
    if args.seeds < 0:
        parser.error("--seeds cannot be negative")
    return _experiment(args)


def _experiment(args: argparse.Namespace) -> None:
    from training.experiments.rows import PAPERS
    from training.experiments.summary import write_report
    from training.experiments.trial import run_trial

    rows, failed = PAPERS[args.paper], {}
    chosen = _chosen(args.rows, rows)
    study = _study(args)
    for seed in range(args.seeds) or [None]:
        for name in chosen:
            try:
                if name not in failed:
                    run_trial(study, name, rows[name], seed)
            except InputError as error:
                failed[name] = f"{name}: {error}"
    write_report(study, args.paper)
    print(f"Wrote {args.out / args.paper}.md, with JSON and plots beside it")
    if failed:
        raise InputError(f"some rows could not run; {'; '.join(failed.values())}")


def _chosen(patterns: list[str], rows: Mapping[str, object]) -> list[str]:
    chosen = []
    for pattern in (part for given in patterns for part in given.replace(",", " ").split()):
        if not (matches := fnmatch.filter(rows, pattern.lower())):
            raise InputError(f"--rows {pattern}: the rows are {', '.join(rows)}")
        chosen += matches
    return [*dict.fromkeys(chosen)]


def _study(args: argparse.Namespace) -> "Study":
    from training.experiments.backbones import BACKBONES
    from training.experiments.study import Study, StudyRecipe
    from training.runner.run import choose_device

    names, weights = ["entity", *(backbone.name for backbone in BACKBONES)], {}
    for given in args.weights:
        name, _, source = given.partition("=")
        weights[name] = source
        if name not in names or not source:
            raise InputError(
                f"--weights {given}: expected ROW=MODEL, ROW one of {', '.join(names)}"
            )
    recipe, data = load_recipe(StudyRecipe, args.preset, args.config), read_data(args)
    if data.negatives == "none":
        raise InputError("an experiment needs clicks to measure by; give --clicks")
    tests = {path.resolve().stem: read_split(path) for path in args.test}
    if len(tests) < len(args.test):
        raise InputError("--test: two splits have one name, which the tables go by")
    splits = [*filter(None, [args.data]), *args.test]
    return Study(data, tests, recipe, args.out, choose_device(args.device), weights, splits)
