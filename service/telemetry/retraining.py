"""The metrics of `gateformer retrain`, from the record that it keeps in the models folder."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric

from model_store.retraining import Result, Retraining


def retraining_metrics(models: Path, expected_hours: float) -> Iterator[Metric]:
    record = Retraining.read(models)
    yield GaugeMetricFamily(
        "gateformer_retrain_interval_seconds",
        "How often a retrain is expected; 0 if never",
        3600 * expected_hours or (record.every if record else 0),
    )
    yield GaugeMetricFamily(
        "gateformer_retrain_age_seconds",
        "Time since a retrain last ended without failing",
        time.time() - record.fresh_at if record else math.inf,
    )
    last = GaugeMetricFamily(
        "gateformer_retrain_last_result", "1 for how the last retrain ended", labels=["result"]
    )
    for result in get_args(Result):
        last.add_metric([result], record is not None and record.result == result)
    yield last
