"""Two replicas on a local Ray cluster."""

import os
import re
import subprocess
import sys
import tempfile

import httpx
import pytest

from gateformer.errors import InputError
from service.ray_serve import build
from tests.servers import PATIENT, eventually, free_port, ids, post, running, upload

CLUSTER = """
import signal, sys, ray
from ray import serve
from service.ray_serve import build

port, model, redis, folder = sys.argv[1:]
ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=10**8, _temp_dir=folder)
serve.start(http_options={"host": "127.0.0.1", "port": int(port)})
serve.run(build({"model": model, "redis": redis, "max_replicas": 2}))
print("running", flush=True)
signal.pause()
"""


@pytest.fixture
def cluster(bundle, redis_url, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("ray"), free_port()
    # Without this file, Ray asks the clouds' metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    variables = {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps a node on loopback
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",  # a busy machine misses the usual 5
        "GATEFORMER_WRITE_KEY": "editor",
    }
    with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 107 bytes
        command = [sys.executable, "-c", CLUSTER, port, bundle.path, redis_url, short]
        options = {"env": os.environ | PATIENT | variables, "stdout": subprocess.PIPE, "text": True}
        with (
            running(command, **options) as process,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
            ) as client,
        ):
            assert "running\n" in process.stdout
            yield client


def test_two_replicas_share_a_store_and_keep_the_keys(cluster):
    assert cluster.post("/recommend", json={}).status_code == 401
    cluster.headers["Authorization"] = "Bearer editor"
    assert upload(cluster, {"id": "a/b", "title": "Night ferry returns"})["encoded"] == 1
    assert cluster.get("/").headers["content-type"].startswith("text/html")
    sizes = {}

    def both_hold_it():
        pattern = r'^gateformer_catalogue_articles\{replica="(.*)"\} (.*)'
        sizes.update(re.findall(pattern, cluster.get("/metrics").text, re.M))
        return [*sizes.values()] == ["401.0", "401.0"]

    eventually(both_hold_it)
    answers = [post(cluster, history=["wine-1"], candidates=["a/b"]) for _ in range(20)]
    assert {(*ids(answer), answer["items"][0]["score"]) for answer in answers} == {
        ("a/b", answers[0]["items"][0]["score"])
    }
    assert cluster.get("/articles/a%2Fb").json()["id"] == "a/b"


def test_a_share_of_a_gpu_places_the_replica_and_a_range_scales_it():
    args = {"model": "models", "redis": "redis://redis", "no_auth": "1", "max_replicas": "16"}
    deployment = build(args | {"gpus": "0.25", "accelerator_type": "L4"})._bound_deployment
    placed = {"num_cpus": 1, "num_gpus": 0.25, "accelerator_type": "L4"}
    assert placed.items() <= deployment.ray_actor_options.items()
    scaling = deployment._deployment_config.autoscaling_config
    assert (scaling.min_replicas, scaling.max_replicas) == (2, 16)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"no_auth": "1"}, "give redis=URL"),
        ({"redis": "redis://redis"}, "set GATEFORMER_WRITE_KEY"),
        ({"port": "1"}, "port: under Ray"),
    ],
)
def test_a_deployment_that_would_be_wrong_is_refused(args, message):
    with pytest.raises(InputError, match=message):
        build({"model": "models"} | args)
