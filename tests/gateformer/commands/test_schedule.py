"""Two instances' schedules over one real store, on a clock that the test moves."""

import threading
from contextlib import closing

import pytest

from gateformer.commands.schedule import CUT_SHORT, RETRY_SECONDS, Job, Schedule
from gateformer.errors import InputError
from model_store.feed.counts import DAY, HOUR
from service.stores import open_store
from service.stores.base import JOBS, PINS
from service.stores.jobs import LEASE_SECONDS, JobRecord


@pytest.fixture
def store(either_store):
    with closing(open_store(either_store["state"], either_store["redis"])) as store:
        store.put_document(PINS, "", b"{}", 1)
        yield store


class Work:
    """Counts its runs. Each lasts until `ends` is set, and raises `fault` if there is one."""

    def __init__(self, fault=None):
        self.runs, self.fault, self.ends = 0, fault, threading.Event()
        self.ends.set()

    def __call__(self, record):
        self.runs += 1
        self.ends.wait()
        if self.fault:
            raise self.fault
        return "done"


def settle(*schedules):
    """Each starts what is due, and then notes how that ended."""
    for schedule in schedules:
        schedule.tend()
    for thread in threading.enumerate():
        if thread.name in ("job", "other"):
            thread.join()
    for schedule in schedules:
        schedule.tend()


def status(store, clock, name="job"):
    return JobRecord.load(store.documents(JOBS, [name]).get(name)).status(name, clock())


def test_a_job_runs_once_an_interval_however_many_instances_start(store, clock):
    jobs = [Job("job", HOUR, work := Work())]
    first, second = Schedule(jobs, store, clock), Schedule(jobs, store, clock)
    for runs in (1, 2, 3):
        settle(first, second, Schedule(jobs, store, clock))
        assert work.runs == runs
        clock.now += HOUR - 1
        settle(first, second)
        assert work.runs == runs
        clock.now += 1
    clock.now += LEASE_SECONDS  # the first has gone
    settle(second)
    assert work.runs == 4


def test_of_two_instances_that_find_a_job_due_at_once_one_runs_it(store, clock, monkeypatch):
    jobs, read = [Job("job", HOUR, work := Work())], store.documents

    def overtaken(*asked):
        found = read(*asked)
        monkeypatch.setattr(store, "documents", read)
        settle(Schedule(jobs, store, clock))
        return found

    monkeypatch.setattr(store, "documents", overtaken)
    settle(Schedule(jobs, store, clock))
    assert work.runs == 1


def test_a_long_run_keeps_its_lease_and_a_dead_instances_is_taken_over(store, clock):
    (slow := Work()).ends.clear()
    first = Schedule([Job("job", 60, slow)], store, clock)
    second = Schedule([Job("job", 60, quick := Work())], store, clock)
    for _ in range(10):
        first.tend()
        clock.now += LEASE_SECONDS - 1
        second.tend()
    assert (status(store, clock).running, quick.runs) == (True, 0)
    clock.now += 1
    slow.fault = InputError("the outcome of a lapsed lease")
    slow.ends.set()
    settle(second, first)
    assert (quick.runs, status(store, clock).state) == (1, "well")


def test_a_job_that_takes_its_instance_with_it_twice_fails_and_waits(store, clock):
    jobs = [Job("job", DAY, work := Work())]
    for _ in range(3):
        (survivor := Schedule(jobs, store, clock)).tend()
        clock.now += LEASE_SECONDS
    settle(survivor)
    assert (work.runs, status(store, clock).detail) == (2, CUT_SHORT)


def test_a_run_that_a_shutdown_ends_is_no_failure_and_the_next_start_repeats_it(store, clock):
    schedule = Schedule([Job("job", DAY, Work(KeyboardInterrupt()))], store, clock)
    schedule.tend()
    (stopping := threading.Event()).set()
    schedule.keep(stopping)
    assert status(store, clock).state == "waiting"
    settle(Schedule([Job("job", DAY, Work())], store, clock))
    assert status(store, clock).state == "well"


@pytest.mark.parametrize(
    ("fault", "detail"),
    [
        (InputError("it answered 500"), "it answered 500"),
        (KeyError("ada"), "KeyError; see the log"),
    ],
)
def test_a_failure_stops_no_other_and_is_tried_again_within_the_hour_or_at_a_start(
    store, clock, fault, detail
):
    jobs = [Job("job", DAY, bad := Work(fault)), Job("other", DAY, good := Work())]
    settle(schedule := Schedule(jobs, store, clock))
    assert (status(store, clock).state, status(store, clock).detail) == ("failed", detail)
    clock.now += RETRY_SECONDS
    settle(schedule)
    assert (bad.runs, good.runs) == (2, 1)
    bad.fault = None
    settle(Schedule(jobs, store, clock))
    assert (bad.runs, good.runs, status(store, clock).state) == (3, 1, "well")


def test_a_wait_that_a_server_asked_for_outlasts_a_restart(store, clock):
    def refused(record):
        record.not_before = clock.now + HOUR
        raise InputError("it answered 429")

    settle(Schedule([Job("job", 60, refused)], store, clock))
    jobs = [Job("job", 60, work := Work())]
    for runs in (0, 1):
        clock.now += HOUR / 2
        settle(Schedule(jobs, store, clock))
        assert work.runs == runs


def test_a_job_can_wait_an_interval_or_for_another_and_be_done_once(store, clock):
    jobs = [Job("job", 0, once := Work(), ["other"]), Job("other", DAY, Work(), at_once=False)]
    for runs in (0, 0, 0, 1, 1, 1, 1):
        settle(schedule := Schedule(jobs, store, clock))
        settle(schedule)
        assert once.runs == runs
        clock.now += 0.4 * DAY


def test_a_run_that_hangs_is_late(store, clock):
    (work := Work()).ends.clear()
    Schedule([Job("job", HOUR, work)], store, clock).tend()
    for state in ("waiting", "late"):
        clock.now += 2 * HOUR
        assert status(store, clock).state == state
    work.ends.set()


def test_a_record_from_a_clock_that_ran_ahead_holds_up_nothing(store, clock):
    jobs = [Job("job", HOUR, work := Work())]
    for _ in range(2):
        settle(Schedule(jobs, store, clock))
        clock.now -= 365 * DAY
    assert work.runs == 2
