"""Calls that come while the store is busy share one commit, and each gets its own answer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.api.queues.turns import Groups
from service.stores.base import StoreError
from tests.servers import eventually, post
from tests.service.api.routes.test_public import Browser, about, reader_of, site, view  # noqa: F401

# ruff: noqa: F811


def together(backend, monkeypatch, *calls, fault=None):
    """Their results, and the number of commits. They wait behind one that is held up."""
    store, began, release, commits = backend.engine.store, threading.Event(), threading.Event(), []
    commit, groups = store.commit, backend.app.state.admission._groups

    def held(*arguments):
        commits.append(began.set() or release.wait(120))
        if fault and len(commits) > 1:
            raise fault
        return commit(*arguments)

    monkeypatch.setattr(store, "commit", held)
    with ThreadPoolExecutor(len(calls)) as pool:
        try:
            futures = [pool.submit(calls[0])]
            assert began.wait(120)
            for call in calls[1:]:
                futures.append(pool.submit(call))
                eventually(lambda: sum(map(len, groups.values())) == len(futures) - 1)
            assert not any(future.done() for future in futures)
        finally:
            release.set()
    return [future.result() for future in futures], len(commits)


def test_browsers_in_one_commit_count_as_they_would_one_by_one(site, either_store, monkeypatch):
    backend = site(**either_store)
    ada, other = Browser(backend), Browser(backend, "192.0.2.2")
    page, theirs = ada.rail(token := ada.anonymous()), other.rail()
    results, commits = together(
        backend,
        monkeypatch,
        lambda: ada.report(token, view("wine-1")),
        lambda: ada.report(token, about(page, 1), about(page, 1, "click")),
        lambda: ada.report(token, view(about(page, 1)["article_id"]), about(page, 1)),
        lambda: other.report(None, about(theirs, 1), about(page, 2), view("absent")),
        lambda: other.report(None),
    )
    assert (results, commits) == ([(1, 0, 0), (2, 0, 0), (0, 2, 0), (1, 0, 2), (0, 0, 0)], 2)
    assert len(ada.held(reader_of(token))["history"]) == 2


@pytest.mark.parametrize(("fault", "status"), [(None, 200), (StoreError("gone"), 503)])
def test_no_backend_is_answered_before_its_commit_or_told_of_one_that_failed(
    client, monkeypatch, fault, status
):
    def call(*ids):
        events = [{"type": "click", "article_id": "wine-1", "event_id": id_} for id_ in ids]
        return lambda: client.post("/events", json={"events": events})

    answers, commits = together(
        client, monkeypatch, call("a"), call("b", "c"), call("c"), fault=fault
    )
    assert ([answer.status_code for answer in answers], commits) == ([200, status, status], 2)
    monkeypatch.undo()
    again = post(client, "/events", events=[{"type": "click", "article_id": "a", "event_id": "b"}])
    assert again["stored"] == bool(fault)
    assert fault or [answer.json()["stored"] for answer in answers] == [1, 2, 0]


def test_a_group_has_a_bound_and_a_larger_call_goes_alone():
    async def commit(calls):
        return [calls] * len(calls)

    async def groups_of(*sizes):
        groups = Groups(commit, most=10, pause=0)
        return await asyncio.gather(*(groups.join(size, size) for size in sizes))

    assert asyncio.run(groups_of(4, 6, 1, 11, 2)) == [[4, 6], [4, 6], [1], [11], [2]]


@pytest.mark.parametrize("by", ["browser", "backend"])
def test_an_erasure_does_not_overtake_the_events_that_came_before_it(site, monkeypatch, by):
    ada = Browser(backend := site())
    token, admission = ada.anonymous(), backend.app.state.admission
    add, after = backend.engine.add_events, admission.after_events
    began, erasing = threading.Event(), threading.Event()

    def slow(*calls, **options):
        began.set()
        assert erasing.wait(120)
        backend.get("/pins")  # by the threads that erase, so an erasure would be done by now
        return add(*calls, **options)

    monkeypatch.setattr(backend.engine, "add_events", slow)
    monkeypatch.setattr(admission, "after_events", lambda work: erasing.set() or after(work))
    with ThreadPoolExecutor() as pool:
        reported = pool.submit(ada.report, token, view("wine-1"))
        assert began.wait(120)
        if by == "browser":
            ada.ask("readers/erase", token=token)
        else:
            backend.delete(f"/users/{reader_of(token)}").raise_for_status()
    assert (reported.result(), ada.held(reader_of(token))) == ((1, 0, 0), None)
