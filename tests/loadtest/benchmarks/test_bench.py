"""The benchmark's parts, on a tiny model. No test here asserts a speed."""

import asyncio
import math

import aiohttp
import httpx
import pytest
from aiohttp import web

from loadtest import plot
from loadtest.benchmarks import catalogues, feeds, inference, stock, throughput
from loadtest.benchmarks.workload import Workload
from loadtest.processes import started
from service.runtimes.cascade import EXACT_UP_TO, Cascade
from service.runtimes.onnx import OnnxRuntime
from tests.servers import free_port, post
from training.data.mind import read_split


@pytest.fixture(scope="module")
def workload(bundle, split, tmp_path_factory):
    return Workload.prepare(bundle, read_split(split), tmp_path_factory.mktemp("workload"))


@pytest.fixture(scope="module")
def others(workload, tmp_path_factory):
    histories = [body["history"] for body in workload.requests() if len(body["history"]) > 1][:5]
    export, times = stock.fastest_export(workload.bundle, histories, tmp_path_factory.mktemp("e"))
    assert {"float32", "fused_int8_products"} < times.keys()
    return {
        "eager, LitServe": ("--batch", 4),
        "onnx, FastAPI": ("--engine", export.with_stem("float32")),
    }


def test_the_stock_export_reads_a_batch_as_pytorch_does(workload, others):
    bodies = [body for body in workload.requests() if body["history"]][:4]
    engines = stock.EAGER, str(others["onnx, FastAPI"][-1])
    eager, exported = (stock.Ranker(workload.bundle.path, engine) for engine in engines)
    batch = eager.batch([body["history"] for body in bodies])
    assert exported.engine(batch) == pytest.approx(eager.engine(batch), abs=1e-3)


@pytest.mark.parametrize("name", ["eager, LitServe", "onnx, FastAPI"])
def test_a_baseline_computes_the_same_relevance_as_the_service(workload, others, name, start):
    client, flags = start(model=workload.bundle.path), ("--model", workload.bundle.path)
    with started(throughput.BASELINE, *flags, *others[name], probe="/health") as server:
        for body in workload.requests()[:5]:
            theirs = httpx.post(f"{server.url}/recommend", json=body, trust_env=False).json()[
                "items"
            ]
            ours = {item["id"]: item["relevance"] for item in post(client, **body)["items"]}
            assert {item["id"]: item["score"] for item in theirs} == pytest.approx(ours, abs=0.02)


def test_at_a_fixed_rate_a_stall_delays_no_arrival_and_a_lesser_answer_takes_forever():
    async def measure():
        arrived, everyone = [], asyncio.Event()

        async def answer(request):
            arrived.append(body := await request.read())
            if len(arrived) == 20:
                everyone.set()
            await asyncio.wait_for(everyone.wait(), 30)
            return web.Response(status=200 if body else 500, body=body)

        app = web.Application()
        app.router.add_post("/recommend", answer)
        await (runner := web.AppRunner(app)).setup()
        await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
        async with aiohttp.ClientSession() as session:
            url = f"http://127.0.0.1:{port}/recommend"
            bodies = [b"{}", b"", b"{}", b'{"degraded": ["overloaded"]}']
            latencies = await throughput._latencies(session, url, bodies, 100, 0.2)
        await runner.cleanup()
        return latencies

    assert [math.isinf(latency) for latency in asyncio.run(measure())] == [False, True] * 10


def test_every_figure_is_measured_and_drawn(workload, others, tmp_path, monkeypatch):
    monkeypatch.setattr(throughput, "P99_LIMIT", 60)
    monkeypatch.setattr(throughput, "BISECTIONS", 1)
    figures = {
        "throughput": throughput.against(others, workload, tmp_path, 0.3),
        "feeds": feeds.by_user_id(workload, workload.bundle, tmp_path, 20, 0.3),
        "stages": inference.stages(workload, 3),
        "catalogues": {500: catalogues.request_times(workload, workload, 500, 10)},
    }
    rates = {name: server["rps"] for name, server in figures["throughput"]["servers"].items()}
    ours = rates.pop("gateformer")
    assert figures["throughput"]["ratio"] == round(ours / rates["eager, LitServe"], 2) > 0
    assert figures["throughput"]["vs_stock"] == round(ours / max(rates.values()), 2)
    assert figures["feeds"]["servers"]["gateformer"]["rps"] > 0
    assert len(plot.draw(figures).axes) == 3

    eager = inference.against_eager(workload, 3)
    assert eager["ratio"] == round(eager["eager_ms"] / eager["tuned_ms"], 2)
    paper = inference.paper_against_ungated(
        workload, tmp_path / "paper", 1, workload.bundle.config.backbone
    )
    assert paper["ratio"] == round(paper["ungated_ms"] / paper["gated_ms"], 2)
    assert 4 < paper["flops_ratio"] < 10
    real = inference.paper_against_ungated(
        workload, tmp_path / "real", 1, workload.bundle.config.backbone, real=True
    )
    (longest,) = workload.longest_histories(1)
    assert real["tokens_an_article"] == round((longest.roles > 0).sum(1).mean(), 1)
    starts = catalogues.workers(workload, workload.bundle, tmp_path / "one", requests=5)
    assert all(all(figures.values()) for figures in starts.values())


def test_recall_is_high_beyond_the_exact_scan_and_falls_with_a_wrong_index(workload, monkeypatch):
    size, search = EXACT_UP_TO + 1000, Cascade.search
    figures = catalogues.request_times(workload, workload, size, 10)
    assert figures["articles"] == size
    assert min(figures["recall_at_10"], figures["relevance_recall_at_10"]) >= 0.9
    monkeypatch.setattr(Cascade, "search", lambda i, query, *rest: search(i, -query, *rest))
    wrong = catalogues.request_times(workload, workload, size, 10)
    assert wrong["relevance_recall_at_10"] < 0.5


def test_the_drop_in_auc_is_small_and_grows_with_a_wrong_runtime(workload, monkeypatch):
    assert abs(inference.accuracy(workload)["drop"]) < 0.5
    read = OnnxRuntime.read
    monkeypatch.setattr(OnnxRuntime, "read", lambda runtime, batch: read(runtime, batch[::-1]))
    figures = inference.accuracy(workload)
    assert figures["drop"] > figures["drop_ci95"]
