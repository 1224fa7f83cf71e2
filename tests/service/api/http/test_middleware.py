"""Request ids, the log and CORS."""

import json
import logging
import os

import pytest

from service.recommend.recommender import Recommender
from service.telemetry import logs
from tests.servers import eventually


@pytest.fixture
def logged(tmp_path, caplog):
    caplog.set_level(logging.INFO, "gateformer")
    with (tmp_path / "log").open("wb") as file:
        logging.getLogger("gateformer").addHandler(handler := logs.JsonLines(file.fileno()))
        yield lambda: [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
        logging.getLogger("gateformer").removeHandler(handler)
        handler.flush()


def test_the_log_has_each_requests_id_and_no_key_reader_or_history(start, logged, monkeypatch):
    client = start(write_key="private-key")
    client.get("/users/private-reader", headers={"Authorization": "Bearer private-guess"})
    client.headers["Authorization"] = "Bearer private-key"
    body = {"user_id": "private-reader", "history": ["private-article"]}
    ours = client.post("/recommend", json=body, headers={"X-Request-ID": '"}\t{"level": "x'})
    theirs = client.post("/recommend", json=body, headers={"X-Request-ID": "edge-7"})
    assert ours.json()["request_id"] == ours.headers["x-request-id"] != theirs.json()["request_id"]
    monkeypatch.setattr(Recommender, "_resolve", lambda _, site, job: {}[job.query.history[0]])
    failed = client.post("/recommend", json=body)
    assert failed.headers["x-request-id"] in failed.json()["detail"]

    eventually(lambda: len(logged()) == 5)
    assert [(line["request_id"], line.get("status")) for line in logged()[1:]] == [
        (ours.json()["request_id"], 200),
        ("edge-7", 200),
        (failed.headers["x-request-id"], None),
        (failed.headers["x-request-id"], 500),
    ]
    assert (logged()[0]["route"], logged()[3]["error"]) == ("/users/{id}", "KeyError")
    assert "private-" not in json.dumps(logged())


def test_a_log_that_nobody_reads_stops_nothing_and_counts_what_it_drops():
    reading, writing = os.pipe()
    handler, sent = logs.JsonLines(writing), 3 * logs.MOST_WAITING
    for _ in range(sent):
        handler.handle(logging.makeLogRecord({"msg": "early", "levelname": "INFO"}))
    with open(reading) as pipe:
        # More than the pipe held, so the queue now has room for the last line.
        lines = [json.loads(pipe.readline()) for _ in range(logs.MOST_WAITING)]
        handler.handle(logging.makeLogRecord({"msg": "last", "levelname": "INFO"}))
        while lines[-1]["message"] != "last":
            lines.append(json.loads(pipe.readline()))
    dropped = sum(line.get("lines_dropped", 0) for line in lines)
    assert (dropped > 0, len(lines) + dropped) == (True, sent + 1)


def test_only_the_named_origins_may_call_from_a_page(start):
    def allowed(client, origin):
        asks = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        asks["Access-Control-Request-Headers"] = "authorization, content-type"
        before = client.options("/events", headers=asks)
        refusal = client.post("/events", headers={"Origin": origin})
        return [r.headers.get("access-control-allow-origin") for r in (before, refusal)]

    assert allowed(start(), "https://a.example") == [None, None]
    client = start(cors_origins="https://A.example/, https://b.example", events_key="e")
    assert allowed(client, "https://a.example") == ["https://a.example"] * 2
    assert allowed(client, "https://c.example") == [None, None]
