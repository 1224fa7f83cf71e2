"""All trials in a folder, as one figure and interval per row and measure."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from training import metrics
from training.experiments.contender import Row
from training.experiments.study import pretraining
from training.experiments.trial import COST, result_path
from training.runner.carbon import auc_per_carbon

Trials = dict[int, dict[str, Any]]


def summarise(folder: Path, paper: str, rows: Mapping[str, Row]) -> dict[str, Any]:
    trials = {name: _trials(folder, name) for name in rows}
    published, summary = _published(paper), {}
    for name, row in rows.items():
        cost, own = result_path(folder, name, COST), trials[name]
        entry: dict[str, Any] = {"seeds": sorted(own), "versus": row.versus}
        entry["paper"] = published.get(name, {})
        entry |= orjson.loads(cost.read_bytes()) if cost.exists() else {}
        if own:
            grams = float(np.mean([trial["grams"] for trial in own.values()]))
            entry |= own[min(own)] | {"grams": grams}
            other = trials[row.versus] if row.versus != name else {}
            entry["tests"] = {test: _test(test, own, other, grams) for test in entry["tests"]}
        summary[name] = entry
    spent = {kind: {"grams": f.grams, "basis": str(f)} for kind, f in pretraining(folder).items()}
    settings = orjson.loads((folder / "settings.json").read_bytes())
    return {"paper": paper, "settings": settings, "pretraining": spent, "rows": summary}


def _test(test: str, own: Trials, other: Trials, grams: float) -> dict[str, Any]:
    """Each measure as [mean, half-width]. Seeds are averaged for each impression first."""

    def values(trials: Trials, seeds: set[int], measure: str) -> Any:
        return np.mean([trials[seed]["tests"][test][measure] for seed in seeds], 0)

    measures = own[min(own)]["tests"][test]
    figures: dict[str, Any] = {m: metrics.estimate(values(own, {*own}, m)) for m in measures}
    figures["auc_by_seed"] = [values(own, {seed}, "auc").mean() for seed in sorted(own)]
    figures["apc"] = auc_per_carbon(figures["auc"][0], max(grams, 1e-12))
    if both := own.keys() & other.keys():
        figures["paired"] = metrics.estimate(values(own, both, "auc") - values(other, both, "auc"))
    return figures


def _trials(folder: Path, name: str) -> Trials:
    paths = result_path(folder, name, COST).parent.glob("[0-9]*.json")
    return {int(path.stem): orjson.loads(path.read_bytes()) for path in paths}


def _published(paper: str) -> dict[str, dict[str, float]]:
    text = resources.files(__package__).joinpath("published.toml").read_text("utf-8")
    figures: dict[str, dict[str, float]] = {}
    for table in tomllib.loads(text)[paper]:
        for name, values in table["rows"].items():
            figures.setdefault(name, {}).update(zip(table["columns"], values, strict=False))
    return figures
