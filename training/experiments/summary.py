"""All trials in a folder, as one figure and interval per row and measure."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from model_store.files import written_whole
from training import metrics
from training.experiments import plots, tables
from training.experiments.rows import PAPERS, versus
from training.experiments.study import Study
from training.experiments.trial import COST
from training.runner.carbon import Footprint

Trials = dict[int, dict[str, Any]]


def write_report(study: Study, paper: str) -> None:
    published = tomllib.loads(Path(__file__).with_name("published.toml").read_text("utf-8"))[paper]
    spent = {kind: Footprint(**saved) for kind, saved in study.all_saved("pretraining").items()}
    summary = {
        "paper": paper,
        "settings": study.saved("settings"),
        "pretraining": {kind: {"grams": f.grams, "basis": str(f)} for kind, f in spent.items()},
        "rows": {name: _row(study, name, published) for name in PAPERS[paper]},
    }
    study.save(paper, summary)
    with written_whole(study.folder / f"{paper}.md") as file:
        file.write(tables.markdown(summary).encode())
    for name, figure in plots.figures(summary):
        with written_whole(study.folder / f"{paper}-{name}.png") as file:
            figure.savefig(file, dpi=110)


def _row(study: Study, name: str, published: list[Any]) -> dict[str, Any]:
    own, rival = _trials(study, name), versus(name)
    row: dict[str, Any] = {"seeds": sorted(own), "versus": rival, "paper": {}}
    for table in published:
        row["paper"].update(zip(table["columns"], table["rows"].get(name, ()), strict=False))
    row |= study.saved(f"rows/{name}/{COST}")
    if own:
        grams = float(np.mean([trial["grams"] for trial in own.values()]))
        row |= own[min(own)] | {"grams": grams}
        other = _trials(study, rival) if rival != name else {}
        row["tests"] = {test: _test(test, own, other, grams) for test in row["tests"]}
    return row


def _test(test: str, own: Trials, other: Trials, grams: float) -> dict[str, Any]:
    """Each measure as [mean, half-width]. Seeds are averaged for each impression first."""

    def values(trials: Trials, seeds: set[int], measure: str) -> Any:
        return np.mean([trials[seed]["tests"][test][measure] for seed in seeds], 0)

    measures = own[min(own)]["tests"][test]
    figures: dict[str, Any] = {m: metrics.estimate(values(own, {*own}, m)) for m in measures}
    figures["auc_by_seed"] = [values(own, {seed}, "auc").mean() for seed in sorted(own)]
    figures["apc"] = (figures["auc"][0] - 50) / max(grams, 1e-12) * 100  # OLEO's AUC per carbon
    if both := own.keys() & other.keys():
        figures["paired"] = metrics.estimate(values(own, both, "auc") - values(other, both, "auc"))
    return figures


def _trials(study: Study, name: str) -> Trials:
    return {int(n): trial for n, trial in study.all_saved(f"rows/{name}").items() if n != COST}
