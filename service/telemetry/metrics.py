"""The Prometheus metrics. Their names are public."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import psutil
from cachetools import TTLCache
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    generate_latest,
    multiprocess,
)

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
NO_ADDRESS = "no_client_address"
FALLBACKS = (
    "overloaded",
    "stale_catalogue",
    "stale_model",
    "read_only_store",
    "starting_weights",
    "no_stored_history",
    "no_trends",
    "too_few_keyword_matches",
    "inline_text_cut",
    "too_many_duplicates",
    NO_ADDRESS,
)
EVENT_RESULTS = "stored", "duplicate", "refused"
BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


@dataclass
class Cost:
    """What one request spent. Seconds and FLOPs are by stage."""

    seconds: dict[str, float] = field(default_factory=dict)
    flops: dict[str, int] = field(default_factory=dict)
    ungated_flops: int = 0
    tokens: int = 0
    kept_tokens: int = 0

    def with_scoring(self, seconds: float, flops: int) -> Self:
        self.seconds["scoring"], self.flops["scoring"] = seconds, flops
        self.ungated_flops += flops
        return self


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "gateformer", "registry": self._registry}
        self.replica = ""
        """A label for every series, where replicas answer at one address."""
        self.read_at_scrape: Callable[[], Iterable[Metric]] = list
        """Figures that are the same for all workers, and that another program keeps."""

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, **ours)

        def histogram(name: str, meaning: str, label: str) -> Histogram:
            return Histogram(name, meaning, [label], buckets=BUCKETS, **ours)

        def gauge(name: str, meaning: str, *labels: str, mode: Any = "mostrecent") -> Gauge:
            return Gauge(name, meaning, labels, multiprocess_mode=mode, **ours)

        self.requests = counter("requests", "HTTP requests answered", "route", "method", "status")
        self.request_seconds = histogram("request_seconds", "Time to answer a request", "route")
        stage_seconds = histogram("stage_seconds", "Time in one stage of a request", "stage")
        flops = counter("flops", "Floating-point operations spent", "stage")
        self._ungated_flops = counter("ungated_flops", "What the same input costs with no gate")
        self._tokens = counter("tokens", "History tokens that the gate read")
        self._kept_tokens = counter("kept_tokens", "History tokens that the gate kept")
        self.vector_hits = counter("vector_cache_hits", "Article vectors that were already known")
        self.vector_misses = counter("vector_cache_misses", "Articles that the MFT had to encode")
        self.reader_hits = counter("reader_cache_hits", "Reader vectors that needed no inference")
        self.reader_misses = counter("reader_cache_misses", "Reader vectors that were computed")
        self.shared_pages = counter("shared_pages", "Pages that an earlier passer-by had filled")
        events = counter("events", "Events received", "result")
        self._events = [*map(events.labels, EVENT_RESULTS)]
        self.public_refused_events = counter("public_refused_events", "Browsers' unproven events")
        self.left_out = counter("public_left_out_events", "Those that move no article", "reason")
        self.rail_events = counter(
            "rail_events", "Events through a rail", "rail", "variant", "type"
        )
        self._degraded = counter("degraded", "Answers that used a fallback", "reason")
        self.reloads = counter("catalogue_reloads", "Times a worker lost its place in the log")
        self.catalogue_size = gauge("catalogue_articles", "Articles in the catalogue")
        self.model = gauge(
            "model_info", "A model being served", "version", "runtime", "device", mode="livemax"
        )
        self.switches = counter("model_switches", "Promotions that a worker met", "result")
        self.queue_depth = gauge("queue_depth", "Requests waiting for inference", mode="livesum")
        self.refused = counter("refused", "Requests that found their queue full", "queue")
        self.abandoned = counter("abandoned", "Requests dropped because their client had gone")
        self.store_up = gauge("store_up", "Whether all workers can use the store", mode="livemin")
        self.store_up.set(1)  # a worker that cannot read it while loading does not start
        self.store_read_only = gauge("store_read_only", "Whether it is a replica", mode="livemax")
        self.store_full = gauge("store_full", "Whether it has no room for writes", mode="livemax")
        self.retention_held = gauge("retention_held", "Whether a removal waits", mode="livemax")
        self.store_risks = gauge("store_unsafe_settings", "Settings that can lose a write")
        self.broken_rails = gauge(
            "broken_rails", "Rails whose events teach nothing", mode="livemax"
        )
        self.refills = counter("store_refills", "Times the store lost its data and was refilled")
        # A series that first appears at 1 shows no increase, so these start at 0.
        for labelled, values in [
            (self.switches, ("done", "refused")),
            (self.left_out, ("crawler", "prefetch", "address")),
            (self._degraded, (*FALLBACKS, "lost_click")),
        ]:
            for value in values:
                labelled.labels(value)
        self._logged: TTLCache[str, bool] = TTLCache(64, 60)
        self._logging = threading.Lock()
        working = ("gate", "transformer", "pooled", "scoring")
        self._flops = {stage: flops.labels(stage) for stage in working}
        self._seconds = {stage: stage_seconds.labels(stage) for stage in ("queue", *working)}

    def record(self, cost: Cost) -> None:
        for stage, seconds in cost.seconds.items():
            self._seconds[stage].observe(seconds)
        for stage, spent in cost.flops.items():
            self._flops[stage].inc(spent)
        self._ungated_flops.inc(cost.ungated_flops)
        self._tokens.inc(cost.tokens)
        self._kept_tokens.inc(cost.kept_tokens)

    def note_fallback(self, reason: str, request_id: str) -> None:
        """Count it, and log it at most once a minute."""
        self._degraded.labels(reason).inc()
        self._warn(f"answers are degraded: {reason}", request_id=request_id)

    def note_no_address(self) -> None:
        self._degraded.labels(NO_ADDRESS).inc()
        self._warn(
            f"{NO_ADDRESS}: browsers' events count with no bound on one caller; have your proxy"
            " send X-Forwarded-For, and list it in --trusted-proxies"
        )

    def note_events(self, stored: int, duplicates: int, refused: int) -> None:
        for series, count in zip(self._events, (stored, duplicates, refused), strict=True):
            series.inc(count)
        if refused:
            self._warn("events are refused: too many of their articles have not been uploaded")

    def collect(self) -> list[Metric]:
        """All workers' figures, whichever worker is asked."""
        registry = self._registry
        if SHARED_FOLDER_VARIABLE in os.environ:
            multiprocess.MultiProcessCollector(registry := CollectorRegistry())
        families = [*registry.collect(), *self.read_at_scrape()]
        for family in families if self.replica else ():
            label = {"replica": self.replica}
            family.samples = [s._replace(labels=s.labels | label) for s in family.samples]
        return families

    def render(self) -> bytes:
        return generate_latest(self)

    def _warn(self, message: str, **facts: str) -> None:
        with self._logging:
            if message not in self._logged:
                self._logged[message] = True
                logging.getLogger("gateformer").warning("%s", message, extra={"facts": facts})


def forget_dead_workers(folder: Path) -> None:
    """Their counts stay, but their gauges must go."""
    for pid in {int(path.stem.rpartition("_")[2]) for path in folder.glob("gauge_live*.db")}:
        if not psutil.pid_exists(pid):
            with suppress(FileNotFoundError):  # another new worker was quicker
                multiprocess.mark_process_dead(pid, folder)
