import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice, repeat

from loadtest.benchmarks.rates import trial
from loadtest.traffic import Answer, Load, calls, offer


def test_a_stall_delays_no_arrival_and_a_lesser_answer_is_late():
    everyone = threading.Barrier(20, timeout=60)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            everyone.wait()
            self.send_response(500 if b"fail" in body else 200)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        bodies = islice(cycle([{}, {"fail": 1}, {}, {"degraded": ["overloaded"]}]), 20)
        offer(load := Load(calls(f"http://127.0.0.1:{server.server_port}", bodies), rate=100))
        server.shutdown()
    assert [load.answers[number].is_full for number in range(20)] == [True, False] * 10
    assert (load.late, load.summary()["degraded"]) == (10, {"overloaded": 5})


def test_a_trial_passes_with_under_one_late_visit_in_a_hundred_and_ends_once_it_cannot(monkeypatch):
    made = []

    async def visit(session):
        made.append(next(statuses))
        return Answer(made[-1])

    monkeypatch.setattr("loadtest.benchmarks.rates.P99_LIMIT", 60)
    statuses = iter([429] + [200] * 199)
    assert trial(repeat(visit), 2000, 0.1)["rps"] == 2000
    statuses = iter([429] * 2 + [200] * 198)
    assert trial(repeat(visit), 2000, 0.1) is None
    assert len(made) < 210


def test_a_full_answer_is_late_past_the_limit():
    async def visit(session):
        await asyncio.sleep(0.02)
        return Answer(200)

    offer(load := Load(repeat(visit, 3), limit=0.01))
    assert load.late == 3
