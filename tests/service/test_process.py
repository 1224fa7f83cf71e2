"""What only a real process and real sockets can show: signals, a full disk, rude clients."""

import json
import signal
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from loadtest.processes import service
from service import server as command
from service.api.http.protocol import MAX_HEAD_BYTES
from tests.servers import PATIENT, eventually, free_port, ids, post, report, upload


@pytest.fixture(scope="module")
def server(bundle, tmp_path_factory):
    with service(bundle.path, tmp_path_factory.mktemp("state"), variables=PATIENT) as server:
        yield server


@contextmanager
def connected(server):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as connection:
        yield connection


def head(route, body, more=""):
    return f"{route} HTTP/1.1\r\nHost: [::1]\r\nContent-Length: {len(body)}\r\n{more}\r\n".encode()


@pytest.mark.slow
def test_sigterm_refuses_new_connections_and_finishes_the_write_in_hand(bundle, start, tmp_path):
    body = json.dumps({"articles": [{"id": "last", "title": "Ferry returns"}]}).encode()

    def refused():
        try:
            httpx.get(f"{server.url}/healthz", trust_env=False)
        except httpx.TransportError as error:
            return isinstance(error, httpx.ConnectError)

    with (
        service(bundle.path, tmp_path, variables=PATIENT) as server,
        connected(server) as connection,
    ):
        connection.sendall(head("PUT /articles", body, "Expect: 100-continue\r\n"))
        assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        server.signal(signal.SIGTERM)
        eventually(refused)
        connection.sendall(body)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert server.process.wait(60) == 0
    assert start(state=tmp_path).get("/articles/last").status_code == 200


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux")
def test_a_full_disk_refuses_writes_by_name_and_the_service_outlives_it(server):
    process, article = psutil.Process(server.process.pid), {"id": "new", "title": "Ferry returns"}
    roomy = process.rlimit(psutil.RLIMIT_FSIZE)
    client = server.client
    report(client, "click", "wine-1", user_id="ada")
    process.rlimit(psutil.RLIMIT_FSIZE, (1, roomy[1]))
    answer = client.put("/articles", json={"articles": [article]})
    assert answer.status_code == 503
    assert "free space" in answer.json()["detail"]
    assert post(client, user_id="ada")["items"][0]["source"] == "personal"
    assert not ids(post(client, candidates=["new"]))
    process.rlimit(psutil.RLIMIT_FSIZE, roomy)
    upload(client, article)
    assert ids(post(client, candidates=["new"])) == ["new"]


def test_waiting_work_is_dropped_when_its_client_goes(server):
    def slow(number):
        history = [{"title": f"Ferry {number} {n} " + "harbour " * 90} for n in range(50)]
        return json.dumps({"history": history}).encode()

    def leave_some_waiting(first):
        with connected(server) as one, connected(server) as two, connected(server) as three:
            for number, connection in enumerate([one, two, three], first):
                connection.sendall(head("POST /recommend", body := slow(number)) + body)

    numbers = iter(range(0, 3000, 3))
    client = server.client
    eventually(
        lambda: (
            leave_some_waiting(next(numbers))
            or "gateformer_abandoned_total 0.0" not in client.get("/metrics").text
        )
    )
    assert len(post(client, history=["wine-1"])["items"]) == 10
    assert "a request failed" not in server.log()


def test_endless_headers_and_what_is_not_http_get_a_problem(server):
    endless = b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(MAX_HEAD_BYTES + 1, b"a")
    for sent, status in [(endless, 431), (b"good morning\r\n\r\n", 400)]:
        with connected(server) as connection, connection.makefile("rb") as reply:
            connection.sendall(sent)
            assert json.loads(reply.read().partition(b"\r\n\r\n")[2])["status"] == status


def test_with_no_keys_a_proxy_that_adds_no_header_is_known_by_its_http_version(server):
    """These are the bytes of nginx with a bare `proxy_pass`."""
    for path, status in [("/pins", b"403"), ("/healthz", b"200")]:
        with connected(server) as connection:
            sent = f"GET {path} HTTP/1.0\r\nHost: 127.0.0.1:8000\r\nConnection: close\r\n\r\n"
            connection.sendall(sent.encode())
            assert connection.recv(4096).split()[1] == status


def test_an_address_beyond_loopback_is_refused_without_keys(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "log_as_json", lambda: None)
    monkeypatch.setattr("uvicorn.Server", lambda _: pytest.fail("it would have listened"))
    flags = f"--model {bundle.path} --state {tmp_path} --port {free_port()} --workers 1"
    with pytest.raises(SystemExit, match=r"GATEFORMER_WRITE_KEY.*--no-auth"):
        command.main([*flags.split(), "--host", "0.0.0.0"])
