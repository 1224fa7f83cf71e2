"""One row with one seed: build it, train it, measure it, and keep what was found."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch

from model_store.files import written_whole
from training import metrics
from training.data.dataset import Dataset, Rows
from training.experiments.contender import Measures, Row, Scored
from training.experiments.cost import cost
from training.experiments.study import Study
from training.runner.carbon import Meter

COST = "cost"


def result_path(folder: Path, name: str, seed: int | str) -> Path:
    return folder / "rows" / name / f"{seed}.json"


def run_trial(study: Study, name: str, row: Row, seed: int | None) -> None:
    """With no seed, only the cost is measured, which needs no training."""
    run = study.run(f"{name}-{seed}", seed or 0)
    run.reseed("build")
    contender, device = row.build(study, run), study.accelerator.device
    if not result_path(study.folder, name, COST).exists():
        history = study.longest_history()
        figures = cost(lambda: contender.infer(history), device)
        _write(study, name, COST, figures | {"obstacle": contender.obstacle})
    if seed is not None and not contender.obstacle:
        meter = Meter(study.recipe, device)
        contender.train()
        result: dict[str, Any] = {"grams": meter.read().grams, "tests": {}}
        with torch.no_grad():
            for test, impressions in study.tests.items():
                scored = contender.score(impressions)
                result["tests"][test] = _ranking(study.data, impressions, scored) | scored.measures
            result |= contender.illustrate(next(iter(study.tests.values())))
        _write(study, name, seed, result)
    shutil.rmtree(run.folder)


def _ranking(data: Dataset, impressions: Rows, scored: Scored) -> Measures:
    """MIND's metrics, and Table 3's: its P@k is the share of slates with a click in the top k."""
    values = []
    for impression, scores in zip(impressions, scored.slates, strict=True):
        labels = data.labels[impression]
        ranks = metrics.click_ranks(scores, labels)
        citation = [ranks[0] <= 1, ranks[0] <= 5, metrics.ndcg(ranks, len(labels))]
        values.append([*metrics.impression_metrics(scores, labels), *citation])
    columns = 100 * np.ascontiguousarray(np.array(values).T)
    return dict(zip([*metrics.NAMES, "p1", "p5", "ndcg"], columns, strict=True))


def _write(study: Study, name: str, seed: int | str, result: dict[str, Any]) -> None:
    with written_whole(result_path(study.folder, name, seed)) as file:
        file.write(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
