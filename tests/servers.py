"""Real servers for tests: Redis, the service in this process, and the service as a command."""

import contextlib
import os
import shutil
import subprocess
import sys
import uuid

import httpx
import pytest
import redis
from fastapi.testclient import TestClient

from loadtest.processes import eventually, free_port, started_redis
from service.api.app import create_app
from service.engine.engine import Engine
from service.settings import Settings

PATIENT = {"GATEFORMER_STORE_WAIT_MS": "60000"}
"""So that a busy machine does not make an answer degraded."""


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(60)


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@contextlib.contextmanager
def redis_server(folder, port, *flags):
    need("redis-server")
    with started_redis(folder, port, *flags) as server:
        yield server.url


@contextlib.contextmanager
def served(*flags, command=(sys.executable, "-m", "service"), **options):
    """An HTTP client of the real command."""
    port, options["env"] = free_port(), PATIENT | dict(options.get("env", os.environ))
    with (
        running([*command, "--port", port, *flags], **options) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        eventually(
            lambda: process.poll() is not None or client.get("/readyz"), httpx.TransportError
        )
        assert process.poll() is None
        yield client


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis"), free_port()) as url:
        yield url


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    """A service on Redis notes its use there, and would take the next test's empty one for lost."""
    monkeypatch.setenv("GATEFORMER_STATE", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture
def redis_url(shared_redis):
    with redis.Redis.from_url(shared_redis) as client:
        client.flushall()
    return shared_redis


@pytest.fixture(params=["sqlite", "redis"])
def either_store(request, tmp_path):
    """The settings of an empty store."""
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    return {"state": tmp_path / "state", "redis": url}


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(bundle, tmp_path, clock):
    """Starts an instance in this process and returns its client."""
    with contextlib.ExitStack() as stack:
        # A busy machine must not make an answer degraded.
        defaults = {"model": bundle.path, "state": tmp_path / "state", "store_wait_ms": 60_000}

        def start(**settings):
            settings = Settings(**defaults | settings)
            engine = Engine(settings, clock=clock)
            app = create_app(engine, settings)
            client = stack.enter_context(TestClient(app, "http://127.0.0.1"))
            client.engine = engine
            return client

        yield start


@pytest.fixture
def client(start):
    return start()


def post(client, path="/recommend", **body):
    response = client.post(path, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def ids(answer):
    return [item["id"] for item in answer["items"]]


def upload(client, *articles):
    response = client.put("/articles", json={"articles": list(articles)})
    assert response.status_code == 200, response.text
    return response.json()


def report(client, kind, article_id, times=1, user_id=None, **fields):
    """Unless a reader is named, each event comes from a new one."""
    event = {"type": kind, "article_id": article_id, **fields}
    readers = [user_id or uuid.uuid4().hex for _ in range(times)]
    return post(client, "/events", events=[event | {"user_id": reader} for reader in readers])
