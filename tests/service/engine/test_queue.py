import threading

import pytest

from service.engine.queue import Queue


def test_batches_fill_to_the_budget_in_order_and_one_fault_fails_one_job():
    batches, release = [], threading.Event()

    def run(jobs):
        batches.append(list(jobs))
        return [10 // job for job in jobs]

    queue = Queue(run, budget=10)
    assert queue.submit(5, tokens=99).result() == 2  # alone and over the budget, with no wait
    queue.call(release.wait)
    first = [queue.submit(job, tokens=4) for job in (1, 0, 2)]
    gone = queue.submit(7, tokens=4)
    queue.call(lambda: batches.append("change"))
    last = queue.submit(10, tokens=1)
    gone.cancel()
    release.set()
    queue.close()

    assert batches == [[5], [1, 0], [1], [0], [2], "change", [10]]
    assert [future.result() for future in (first[0], first[2], last)] == [10, 5, 1]
    with pytest.raises(ZeroDivisionError):
        first[1].result()


def test_an_urgent_call_overtakes_waiting_jobs_and_a_withdrawn_job_never_runs():
    order, began, release = [], threading.Event(), threading.Event()
    queue = Queue(lambda jobs: [order.append(job) for job in jobs], budget=0)
    queue.call(lambda: (began.set(), release.wait()))
    began.wait()
    withdrawn, _ = (queue.submit(job, tokens=1) for job in ("withdrawn", "job"))
    queue.call(lambda: order.append("change"), urgent=True)
    left, depth = queue.withdraw(withdrawn), queue.depth
    release.set()
    queue.close()
    assert (order, left, depth) == (["change", "job"], True, 2)
