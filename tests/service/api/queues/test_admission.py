"""The inference thread is held up, so that the queue's depth is known at every step."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from service.api.queues.queue_limit import QueueLimit
from tests.servers import Clock, eventually, post, report


@contextmanager
def held(engine):
    began, release = threading.Event(), threading.Event()
    engine.queue.call(lambda: (began.set(), release.wait(120)))
    assert began.wait(120)
    with ThreadPoolExecutor(40) as callers:
        try:
            yield callers
        finally:
            release.set()


def test_a_long_queue_goes_to_the_pooled_encoder_and_a_full_one_refuses(start):
    client, waiting = start(pooled_from=1, queue_limit=4), []
    read = {"history": ["wine-1", "tennis-1"], "recall": "hybrid"}
    with held(client.engine) as callers:
        for body in (read, read, {"history": [{"title": "Ferry"}]}, {}):
            waiting.append(callers.submit(post, client, **body))
            eventually(lambda: client.engine.queue.depth == len(waiting))
        for method, path in [("POST", "/explain"), ("GET", "/related/a"), ("GET", "/articles")]:
            response = client.request(method, path)
            assert (response.status_code, response.headers["retry-after"]) == (429, "1")
            assert response.json()["status"] == 429
        assert report(client, "impression", "unknown")["stored"] == 1
        assert client.get("/readyz").is_success
        metrics = client.get("/metrics").text
    assert 'gateformer_refused_total{queue="ranking"} 3.0' in metrics
    assert "gateformer_queue_depth 4.0" in metrics
    answers = [future.result() for future in waiting]
    assert [answer["encoder"] == "pooled" for answer in answers] == [False, True, False, False]
    assert ["overloaded" in answer["degraded"] for answer in answers] == [False, True, False, False]
    assert answers[1]["items"] == post(client, history=read["history"], encoder="pooled")["items"]
    assert eventually(lambda: post(client, history=["wine-1"])["degraded"] == [], seconds=10)


def test_waiting_uploads_hold_up_no_reader_or_event_and_are_bounded(client, monkeypatch):
    engine, release = client.engine, threading.Event()
    put = engine.edit
    monkeypatch.setattr(engine, "edit", lambda *a, **k: release.wait(120) and put(*a, **k))
    with ThreadPoolExecutor(33) as callers:
        puts = [callers.submit(client.put, "/articles", json={"articles": []}) for _ in range(33)]
        try:
            eventually(lambda: any(put.done() for put in puts))
            report(client, "click", "wine-1", user_id="ada")
            assert post(client, user_id="ada")["items"][0]["source"] == "personal"
        finally:
            release.set()
    assert sorted(put.result().status_code for put in puts) == [200] * 32 + [429]


def test_a_flood_gets_a_queue_as_long_as_is_cleared_in_time_and_a_burst_all_of_it():
    clock = Clock()
    limit = QueueLimit(least=8, most=64, clock=clock)

    def flood(cleared_per_second):
        for _ in range(cleared_per_second):
            assert limit.is_full(64)
            limit.enter()
            clock.now += 1 / cleared_per_second
        return next(depth for depth in range(65) if limit.is_full(depth))

    assert not limit.is_full(63)
    assert [flood(rate) for rate in (610, 20, 5000, 410)] == [30, 8, 64, 20]
    clock.now += 1.5
    assert not limit.is_full(63)
