"""Clients that hold a connection and do nothing with it."""

import resource
import socket
import sys
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
import pytest

from service.api.http import protocol
from tests.servers import eventually, post, served, upload

CROWD = 1050
PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
COMMAND = """
import resource
from service import server
from service.api.http import protocol
resource.setrlimit(resource.RLIMIT_NOFILE, {files})
protocol.PATIENCE_SECONDS = {patience}
server.main()
"""


@contextmanager
def serving(bundle, state, patience, files):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    command = sys.executable, "-c", COMMAND.format(patience=patience, files=files)
    with served(
        "--model", bundle.path, "--state", state, "--workers", 1, command=command
    ) as client:
        yield client


@pytest.fixture(scope="module")
def server(bundle, tmp_path_factory):
    """Impatient, and with the soft limit on open files that most shells give."""
    with serving(bundle, tmp_path_factory.mktemp("state"), 2, (1024, 4096)) as client:
        yield client


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(server, sent=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(60)
            connection.connect(("127.0.0.1", server.base_url.port))
            connection.sendall(sent)
            return connection

        yield connect


def answer_on(connection):
    """Its status. The body of each that is read here is a flat object or ends in an empty list."""
    received = b""
    while not received.endswith(b"}"):
        received += (more := connection.recv(4096))
        assert more
    return int(received.split()[1])


def is_closed_after(connection, sent):
    try:
        connection.sendall(sent)
    except ConnectionError:
        return True
    return False


def process_of(server):
    port = str(server.base_url.port)
    return next(child for child in psutil.Process().children() if port in child.cmdline())


def test_a_crowd_that_sends_nothing_is_closed(server, connect):
    crowd = [connect(server) for _ in range(CROWD)]
    assert all(connection.recv(1) == b"" for connection in crowd)
    assert 1.2 * protocol.PATIENCE_SECONDS < 30  # it looks ten times in that while


def test_a_trickle_does_not_keep_a_connection_open(server, connect):
    unasked_body = b"POST /nowhere HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n"
    first, later, blank, body = (
        connect(server, sent) for sent in (b"GET /", PROBE, PROBE, unasked_body)
    )
    assert [answer_on(connection) for connection in (later, blank, body)] == [200, 200, 404]
    later.sendall(b"GET /")
    drops = {first: b"a", later: b"a", blank: b"\r\n", body: b"a"}
    eventually(lambda: sum(is_closed_after(*each) for each in drops.items()) == len(drops))


def test_a_connection_is_kept_between_requests_and_during_a_slow_body(server, connect):
    start = b" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 13\r\n\r\n"
    resting, refused = connect(server, PROBE), connect(server, b"POST /nowhere" + start)
    slow = connect(server, b"POST /events" + start)
    assert (answer_on(resting), answer_on(refused)) == (200, 404)
    refused.sendall(b'{"events":[]}')
    for _ in range(2):
        assert connect(server).recv(1) == b""  # so the patience has run out
    for connection, sent in [(resting, PROBE), (refused, PROBE), (slow, b'{"events":[]}')]:
        connection.sendall(sent)
        assert answer_on(connection) == 200


@pytest.mark.parametrize("ending", [b"\r\n", b"Connection: close\r\n\r\n"])
def test_a_client_that_never_reads_its_answer_is_dropped(server, connect, ending):
    long = {"title": "Ferry", "abstract": "harbour " * 2400, "category": "long"}
    upload(server, *(long | {"id": f"long-{number}"} for number in range(400)))
    asked = b"GET /articles?category=long&limit=400 HTTP/1.1\r\nHost: localhost\r\n" + ending
    connection, process = connect(server, asked), process_of(server)
    assert connection.recv(12) == b"HTTP/1.1 200"
    address = connection.getsockname()
    eventually(lambda: all(held.raddr != address for held in process.net_connections()))


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_NOFILE"), reason="needs Linux")
def test_the_soft_limit_on_open_files_is_raised(server):
    assert process_of(server).rlimit(psutil.RLIMIT_NOFILE) == (4096, 4096)


def test_short_of_files_the_longest_idle_make_room_for_new_callers(bundle, tmp_path, connect):
    with serving(bundle, tmp_path, 3600, (1024, 1024)) as server:
        for sent in (b"", b"GET /", PROBE):
            crowd = [connect(server, sent) for _ in range(CROWD)]
            with httpx.Client(base_url=server.base_url, timeout=60, trust_env=False) as newcomer:
                assert newcomer.get("/healthz").is_success
                assert post(newcomer, user_id="ada")["degraded"] == []
            with suppress(ConnectionResetError):
                while crowd[0].recv(4096):
                    pass
