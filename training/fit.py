"""Train the article encoder and both reader encoders, and write them as one bundle."""

import argparse
import json
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from model_store.bundle import Bundle
from model_store.errors import one_line_errors
from training import metrics
from training.data.mind import read_split
from training.recipe import PRESETS, load_recipe


def main(argv: Sequence[str] | None = None, prog: str = "python -m training.fit") -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="a MIND split")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", type=Path, metavar="MODELS", help="the folder of bundles")
    goal.add_argument("--check", action="store_true", help="only read and describe the data")
    add("--preset", choices=PRESETS, default="small")
    add("--config", type=Path, metavar="FILE", help="TOML that overrides values of the preset")
    add("--valid", type=Path, metavar="DIR", help="validate on this split, not the latest data")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    add("--seed", type=int, default=0, metavar="N")
    args = parser.parse_args(argv)

    with one_line_errors():
        recipe = load_recipe(args.preset, args.config)
        data = read_split(args.data)
        held_out = read_split(args.valid) if args.valid else None
        if args.check:
            print(json.dumps(data.summary()))
            return
        from training.devices import choose_device
        from training.pipeline import fit

        device = choose_device(args.device)
        args.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=args.out).close()  # fail now, not after training
        bundle = fit(data, recipe, args.out, held_out=held_out, device=device, seed=args.seed)
        print(summary(bundle))


def summary(bundle: Bundle) -> str:
    record, live = bundle.manifest.training, bundle.manifest.live
    validation, times = record["validation"], record["seconds"]
    lines = [
        f"\nWrote {bundle.path}",
        f"Validation on {validation['gateformer']['impressions']} impressions, with 95% intervals:",
        *(f"  {name:<11}{metrics.as_line(figures)}" for name, figures in validation.items()),
        f"Live weights: trend {live.trend}, freshness {live.freshness}",
        "Time: " + ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in times.items()),
        f"Serve it with: python -m service --model {shlex.quote(str(bundle.path.parent))}",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    main()
