"""The metrics of `run` and `retrain`, from the records that they keep."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric

from gateformer.wire.jobs import TROUBLES, JobStatus
from model_store.retraining import Result, Retraining


def job_metrics(jobs: Sequence[JobStatus]) -> Iterator[Metric]:
    # The label `job` is Prometheus's own.
    trouble = GaugeMetricFamily(
        "gateformer_job_trouble", "1 while a job is in this state", labels=["name", "state"]
    )
    succeeded = GaugeMetricFamily(
        "gateformer_job_success_timestamp_seconds", "When a job last succeeded", labels=["name"]
    )
    for job in jobs:
        for state in TROUBLES:
            trouble.add_metric([job.name, state], job.state == state)
        succeeded.add_metric([job.name], job.succeeded_at.timestamp() if job.succeeded_at else 0)
    yield from (trouble, succeeded)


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
