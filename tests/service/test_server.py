"""The real command, in processes of its own."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from service import server
from service.settings import cores
from tests.servers import eventually, free_port, ids, post, redis_server, report, served, upload
from tests.service.stores.conftest import FOREVER

CLOSE = {"Connection": "close"}  # so that requests spread over the workers
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "onnx", "safetensors", "accelerate"]))
from service.server import main
main()
"""


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}


def test_every_worker_sees_a_write_at_once_and_the_metrics_add_up(bundle, tmp_path):
    with served("--model", bundle.path, "--state", tmp_path, "--workers", 2) as client:
        client.headers.update(CLOSE)
        costs = []
        for number in range(30):
            id_ = f"50%2F/{number}"
            upload(client, {"id": id_, "title": f"Ferry {number}"})
            answer = post(client, "/explain", history=[id_], candidates=[id_])
            assert ids(answer) == [id_]
            costs.append(answer["cost"])
        assert client.get(f"/articles/{quote(id_, safe='')}").status_code == 200
        client.get("/articles/gone")
        counted = {  # a worker counts a request after it has answered
            ("gateformer_requests_total", "/articles/{id}", "404", "GET"): 1,
            ("gateformer_requests_total", "/explain", "200", "POST"): 30,
            ("gateformer_request_seconds_count", "/explain"): 30,
            ("gateformer_catalogue_articles",): 430,
        }
        eventually(lambda: counted.items() <= samples(client).items(), seconds=60)
        found = samples(client)

    def total(name):
        return sum(cost[name] for cost in costs)

    stages = [
        found["gateformer_flops_total", stage] for stage in ("gate", "transformer", "scoring")
    ]
    assert (sum(stages), min(stages) > 0) == (total("flops"), True)
    assert found[("gateformer_ungated_flops_total",)] == total("ungated_flops")
    assert found[("gateformer_tokens_total",)] == total("tokens")
    assert found[("gateformer_kept_tokens_total",)] == total("kept_tokens")
    assert found["gateformer_stage_seconds_count", "transformer"] == 30
    assert found[("gateformer_vector_cache_misses_total",)] == 30
    assert found["gateformer_model_info", bundle.manifest.version, "cpu", "onnx"] == 1


def test_it_serves_from_variables_alone_with_no_torch_and_locust_finds_no_failure(bundle, tmp_path):
    variables = {"MODEL": bundle.path, "STATE": tmp_path, "WORKERS": 1}
    environment = os.environ | {
        f"GATEFORMER_{name}": str(value) for name, value in variables.items()
    }
    with served(command=(sys.executable, "-c", WITHOUT_TORCH), env=environment) as client:
        assert post(client, history=[{"title": "Ferry"}], encoder="pooled")["items"]
        locustfile = Path(__file__).parents[2] / "loadtest" / "locustfile.py"
        flags = f"-f {locustfile} --headless -u 30 -r 30 -t 2 --json -H {client.base_url}".split()
        flags += ["--stop-timeout", "60"]
        done = subprocess.run(
            [sys.executable, "-m", "locust", *flags], capture_output=True, timeout=120
        )
    assert done.returncode == 0, done.stderr
    routes = json.loads(done.stdout)
    assert {route["name"] for route in routes} >= {"/recommend", "/events", "/articles"}
    assert not any(route["num_failures"] for route in routes)


def test_instances_on_one_redis_follow_each_other_and_say_when_it_is_gone(
    bundle, start, clock, tmp_path
):
    port = free_port()
    flags = "--model", bundle.path, "--workers", 1, "--redis", f"redis://127.0.0.1:{port}"
    with contextlib.ExitStack() as services:
        with redis_server(tmp_path, port) as url:
            first, clock.now = services.enter_context(served(*flags)), time.time()
            second = start(redis=url)
            second.engine.run_upkeep(FOREVER)
            upload(first, {"id": "new", "title": "Ferry returns"})
            eventually(lambda: ids(post(second, candidates=["new"])))
            second.delete("/articles/new")
            eventually(lambda: not ids(post(first, candidates=["new"])))
            report(first, "click", "wine-1", user_id="ada")
            assert post(second, user_id="ada")["items"][0]["source"] == "personal"
            second.engine.upkeep.stop()

        eventually(lambda: first.get("/readyz").json()["degraded"])
        answer = post(first, user_id="ada", history=["wine-2"])
        assert (answer["degraded"], len(answer["items"])) == (
            ["stale_catalogue", "no_stored_history"],
            10,
        )
        assert first.delete("/articles/wine-1").status_code == 503
        assert samples(first)["gateformer_degraded_total", "stale_catalogue"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "nowhere"], "nowhere holds no bundle"),
        (["--workers", "0"], r"--workers \(GATEFORMER_WORKERS\)"),
        (["--redis", "redis://127.0.0.1:{port}"], "Redis: .*onnect"),
        (["--redis", "127.0.0.1"], "--redis"),
        (["--state", "{folder}"], "store.sqlite: file is not a database"),
    ],
)
def test_a_bad_setting_is_one_line(bundle, tmp_path, flags, message):
    (tmp_path / "store.sqlite").write_text("not a database, but long enough to be read as one" * 9)
    flags = [flag.format(port=free_port(), folder=tmp_path) for flag in flags]
    with pytest.raises(SystemExit, match=message):
        server.main(["--model", str(bundle.path), *flags])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_that_cannot_start_stops_the_service_with_no_traceback(bundle, tmp_path, workers):
    flags = f"--model {bundle.path} --state {tmp_path} --port {free_port()} --workers {workers}"
    command = [sys.executable, "-m", "service", "--device", "cuda", *flags.split()]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=hidden)
    assert done.returncode != 0
    assert "error: " in done.stderr
    assert "Traceback" not in done.stderr


def test_a_containers_cpu_limit_bounds_the_default_workers(tmp_path):
    (quota := tmp_path / "cpu.max").write_text("50000 100000\n")
    assert cores(quota) == 1
    quota.write_text("max 100000\n")
    assert cores(quota) == cores(tmp_path / "absent")
