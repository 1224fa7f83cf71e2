"""Visitors with no identity, through the backend's routes and on both stores."""

from collections import Counter
from contextlib import closing

import pytest

from model_store.events.kinds import Event
from model_store.events.outcomes import key_of_page
from service.rails.report import totals_of
from service.rails.statistics import Sums
from service.ranking.query import Query
from service.stores import open_store
from service.stores.backups import read_backup, write_backup
from service.stores.base import Position
from service.stores.events import Events
from tests.servers import ids, post
from tests.service.rails.test_reports import report_of
from tests.service.rails.test_serving import HALVES, put
from tests.service.stores.conftest import FOREVER, all_events, counts_of, store  # noqa: F401


def tell(client, page, kind, *positions, view=""):
    mark = {"type": kind, "request_id": page["request_id"] + view}
    events = [mark | {"article_id": ids(page)[at - 1], "position": at} for at in positions]
    return post(client, "/events", events=events)


def test_each_event_counts_names_nobody_and_teaches_the_page_that_it_is_about(store):  # noqa: F811
    view = Event("click", "", "a", 1)
    shown = Event("impression", "", "a", 1, 1, request_id="r")
    for _ in range(2):
        Events(store).add([view, shown, shown._replace(type="click")] * 10, 0)
    (count,) = counts_of(store)
    assert (count.clicks, count.own_clicks) == (20, 20)
    assert not any(rows for _, rows in store.dump(["readers"]))
    assert {event.user_id for event in all_events(store)} == {""}
    ((_, _, rows),) = store.changes(Position())[1][-1].payload["outcomes"]
    assert sorted(rows) == [[key_of_page("r"), f"{t} 1 a", 10] for t in ("click", "impression")]


def test_a_repeated_event_id_counts_once(store):  # noqa: F811
    event = Event("click", "", "a", 1, event_id="e")
    assert [len(Events(store).add([event], now).stored) for now in (0, 5)] == [1, 0]


def test_a_dismiss_needs_a_reader(client):
    response = client.post("/events", json={"events": [{"type": "dismiss", "article_id": "a"}]})
    assert (response.status_code, "user_id" in response.json()["detail"]) == (422, True)


def test_views_are_split_by_the_shares(client):
    put(client, variants=[HALVES[0] | {"share": 0.2}, HALVES[1] | {"share": 0.8}])
    client.engine.follower.poll()
    rail = client.engine.rails["home"]
    drawn = Counter(rail.resolve(Query(), str(n)).query.variant for n in range(5000))
    assert drawn["control"] == pytest.approx(1000, abs=150)


def test_a_view_keeps_its_variant_and_is_one_unit_over_its_pages_and_calls(start, either_store):
    client = start(**either_store)
    test = put(client, query={"k": 2}, variants=HALVES)["test"]
    views = Counter()
    for _ in range(20):
        first = post(client, rail="home")
        second = post(client, rail="home", cursor=first["next_cursor"])
        third = post(client, rail="home", cursor=second["next_cursor"])
        assert first["variant"] == second["variant"] == third["variant"]
        assert set(ids(first)).isdisjoint(ids(second))
        views[first["variant"]] += 1
        tell(client, first, "impression", 1)
        tell(client, first, "impression", 2)
        tell(client, second, "impression", 1)
        tell(client, first, "click", 2)
    totals = totals_of(Events(client.engine.store).figures(f"home~{test}", 1, 2**31))
    for index, row in enumerate(report_of(client)["variants"]):
        n = views[row["name"]]
        assert (row["readers"], row["views"]) == (n, 2 * n)
        assert totals[str(index)].sums(1) == Sums(n, 3 * n, n, 9 * n, 3 * n, n)


def test_a_backend_that_caches_a_page_tells_its_views_apart_by_a_suffix(client):
    put(client)
    page = post(client, rail="home")
    for number in range(5):
        tell(client, page, "impression", 1, 2, view=f"~{number}")
    (row,) = report_of(client)["variants"]
    assert (row["readers"], row["views"], row["impressions"]) == (5, 5, 10)


def test_a_view_moves_with_a_backup_and_all_of_it_goes_with_its_events(
    start, either_store, clock, tmp_path
):
    client = start(**either_store)
    put(client)
    tell(client, page := post(client, rail="home"), "impression", 1)
    post(client, "/events", events=[{"type": "click", "article_id": "wine-1"}])
    held = write_backup(client.engine.store, tmp_path / "backup")
    assert held.endswith("2 events and 0 readers")
    with closing(open_store(tmp_path / "restored", None)) as restored:
        restored.fill(read_backup(tmp_path / "backup"))
    tell(restored := start(state=tmp_path / "restored"), page, "click", 1)
    (row,) = report_of(restored)["variants"]
    assert (row["readers"], row["impressions"], row["clicks"]) == (1, 1, 1)

    clock.now += 100
    client.engine.prune(FOREVER._replace(events=1))
    assert not any(rows for _, rows in client.engine.store.dump(["readers", "batches"]))
    assert report_of(client)["variants"][0]["readers"] == 1
