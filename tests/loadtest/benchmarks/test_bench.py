"""The benchmark's parts, on a tiny model. No test here asserts a speed."""

from contextlib import ExitStack, nullcontext

import pytest

from gateformer.errors import InputError
from loadtest import plot, visitors
from loadtest.benchmarks import catalogues, inference, rates, serving, stock
from loadtest.benchmarks.workload import Workload
from loadtest.processes import started
from service.runtimes.cascade import EXACT_UP_TO, Cascade
from service.runtimes.onnx import OnnxRuntime
from tests.servers import post
from training.data.mind import read_split


@pytest.fixture(scope="module")
def workload(bundle, split, tmp_path_factory):
    return Workload.prepare(bundle, read_split(split), tmp_path_factory.mktemp("workload"))


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rates, "P99_LIMIT", 60)
        patch.setattr(rates, "BISECTIONS", 1)
        patch.setattr(visitors, "OPENED", 20)
        patch.setattr(visitors, "CLICK_RATE", 1)
        yield


@pytest.fixture(scope="module")
def slates(workload, tmp_path_factory):
    """The figures, their folder, and what each baseline answered before it was measured."""
    folder, answers = tmp_path_factory.mktemp("slates"), []

    def start(*flags):
        if "compiled" in flags:
            raise InputError("no compiler")
        server = servers.enter_context(started(*flags))
        answers.append([server.call("POST", "/recommend", **b) for b in workload.requests()[:5]])
        return nullcontext(server)

    few = "eager, LitServe, batch 4", "onnx, FastAPI", "compiled, FastAPI"
    with pytest.MonkeyPatch.context() as patch, ExitStack() as servers:
        patch.setattr(serving, "BASELINES", {name: serving.BASELINES[name] for name in few})
        patch.setattr(serving, "started", start)
        # Any export may be the quickest, and only this one is as exact as PyTorch.
        export = stock.fastest_export
        patch.setattr(stock, "fastest_export", lambda *given: export(*given).with_stem("float32"))
        return serving.slates(workload, folder, 0.3), folder, answers


@pytest.fixture(scope="module")
def page_views(workload, tmp_path_factory):
    return serving.page_views(workload, tmp_path_factory.mktemp("views"), 0.3, readers=20)


def test_the_stock_export_reads_a_batch_as_pytorch_does(workload, slates):
    engines = "eager", str(slates[1] / "float32.onnx")
    eager, exported = (stock.Ranker(workload.bundle.path, engine) for engine in engines)
    batch = eager.batch(workload.histories()[:4])
    assert exported.engine(batch) == pytest.approx(eager.engine(batch), abs=1e-3)
    assert (slates[1] / "fused_int8_products.onnx").exists()


def test_the_baselines_compute_the_same_relevance_as_the_service(workload, slates, start):
    client, (one, other) = start(model=workload.bundle.path), slates[2]
    for body, *answers in zip(workload.requests()[:5], one, other, strict=True):
        ours = {item["id"]: item["relevance"] for item in post(client, **body)["items"]}
        for theirs in answers:
            scores = {item["id"]: item["score"] for item in theirs["items"]}
            assert scores == pytest.approx(ours, abs=0.02)


def test_slates_are_compared_with_eager_and_with_the_best_baseline_that_started(slates):
    theirs = {name: server["rps"] for name, server in slates[0]["servers"].items()}
    ours = theirs.pop("gateformer")
    assert theirs.keys() == {"eager, LitServe, batch 4", "onnx, FastAPI"}
    assert slates[0]["ratio"] == round(ours / theirs["eager, LitServe, batch 4"], 2) > 0
    assert slates[0]["vs_stock"] == round(ours / max(theirs.values()), 2)


def test_each_kind_of_page_view_is_measured_beside_the_floor(page_views):
    assert page_views["kinds"].keys() == visitors.KINDS.keys()
    assert page_views["per_second"] == page_views["servers"]["gateformer"]["rps"] > 0
    assert page_views["servers"]["floor"]["rps"] > 0
    assert page_views["cpu_ms"] == page_views["kinds"]["everyone"]["cpu_ms"] > 0
    assert page_views["learned_from"]["clicks"] > 0


def test_page_views_whose_events_are_turned_away_give_no_figure(workload, tmp_path, monkeypatch):
    monkeypatch.setattr(visitors, "BROWSER", "Googlebot/2.1")
    with pytest.raises(InputError, match="not every page view was answered in full"):
        serving.page_views(workload, tmp_path, 0.3, readers=2)


def test_the_figures_are_drawn(workload, slates, page_views):
    figures = {
        "page_views": page_views,
        "throughput": slates[0],
        "stages": inference.stages(workload, 3),
        "catalogues": {500: catalogues.request_times(workload, 500, 10)},
    }
    views, *others = plot.draw(figures).axes
    assert views.patches[0].get_width() == page_views["cpu_ms"]
    assert len(others) == 3


def test_feeds_and_starts_are_measured_on_a_grown_catalogue(workload, tmp_path):
    grown = catalogues.bundle_of(workload, 500, tmp_path / "grown")
    assert serving.feeds(workload, grown, tmp_path, 0.3, 20)["servers"]["gateformer"]["rps"] > 0
    starts = catalogues.workers(workload, grown, tmp_path / "state", requests=5)
    assert all(all(figures.values()) for figures in starts.values())


def test_the_tuned_path_is_compared_with_eager_and_with_reading_every_token(workload, tmp_path):
    eager = inference.against_eager(workload, 3)
    assert eager["ratio"] == round(eager["eager_ms"] / eager["tuned_ms"], 2)
    like = workload.bundle
    bundle = inference.random_paper_bundle(like, tmp_path, like.config.backbone)
    paper = inference.against_ungated(bundle, workload.full_histories(1))
    assert paper["ratio"] == round(paper["ungated_ms"] / paper["gated_ms"], 2)
    assert 4 < paper["flops_ratio"] < 10
    (longest,) = workload.real_histories(1)
    real = inference.against_ungated(bundle, [longest])
    assert real["tokens_an_article"] == round((longest.roles > 0).sum(1).mean(), 1)


def test_recall_is_high_beyond_the_exact_scan_and_falls_with_a_wrong_index(workload, monkeypatch):
    size, search = EXACT_UP_TO + 1000, Cascade.search
    figures = catalogues.request_times(workload, size, 10)
    assert figures["articles"] == size
    assert min(figures["recall_at_10"], figures["relevance_recall_at_10"]) >= 0.9
    monkeypatch.setattr(Cascade, "search", lambda i, query, *rest: search(i, -query, *rest))
    assert catalogues.request_times(workload, size, 10)["relevance_recall_at_10"] < 0.5


def test_the_drop_in_auc_is_small_and_grows_with_a_wrong_runtime(workload, monkeypatch):
    assert abs(inference.accuracy(workload)["drop"]) < 0.5
    read = OnnxRuntime.read
    monkeypatch.setattr(OnnxRuntime, "read", lambda runtime, batch: read(runtime, batch[::-1]))
    figures = inference.accuracy(workload)
    assert figures["drop"] > figures["drop_ci95"]
