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
