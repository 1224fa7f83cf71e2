"""List the versions in a models folder, or change the one that every service on it runs."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from gateformer.errors import InputError
from model_store import pointer
from model_store.bundle import Bundle


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("action", choices=["list", "promote", "rollback"])
    add("version", nargs="?", help="for promote: a name from the list, or `latest`")
    default = os.environ.get("GATEFORMER_MODEL") or "models"
    add("--model", type=Path, default=default, help="the folder (GATEFORMER_MODEL, or models)")
    args = parser.parse_intermixed_args(argv)
    if (args.action == "promote") != (args.version is not None):
        parser.error("promote takes a version, and list and rollback take none")

    models: Path = args.model
    versions = pointer.versions(models)
    if not versions:
        raise InputError(f"--model {models}: no versions are there; give the folder that fit wrote")
    if args.action == "list":
        print("\n".join(_table(models, versions)))
        return
    if args.action == "promote":
        version = versions[-1] if args.version == "latest" else args.version.rstrip("/")
        if version not in versions:
            raise InputError(f"{models} has no version {version!r}; it has {', '.join(versions)}")
        _check(models / version)
        pointer.move(models, version)
    else:
        version = pointer.move_back(models, _check)
    print(f"{version} is current. Each service switches once it has loaded it; see its /readyz.")


def _check(path: Path) -> None:
    Bundle.open(path).verify()


def _table(models: Path, versions: list[str]) -> list[str]:
    states = dict.fromkeys(pointer.earlier(models)[-1:], "previous")
    states[pointer.current(models) or ""] = "current"
    width = max(map(len, ["version", *versions]))
    lines = [f"{'version':<{width}}  state     article encoder  validation AUC"]
    for version in versions:
        try:
            manifest = Bundle.open(models / version).manifest
            facts = f"{manifest.article_encoder[:8]:<15}  {_auc(manifest.training)}"
        except InputError as error:
            facts = str(error)
        lines.append(f"{version:<{width}}  {states.get(version, ''):<8}  {facts}")
    return lines


def _auc(training: dict[str, object]) -> str:
    figures: object = training
    for name in ("validation", "gateformer", "auc"):
        figures = figures.get(name) if isinstance(figures, dict) else None
    return f"{figures:.2f}" if isinstance(figures, float) else "-"
