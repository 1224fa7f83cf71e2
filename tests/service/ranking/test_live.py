"""Events, trends, freshness and the clock."""

import math

import pytest

from gateformer.wire.article import moment
from model_store.feed.counts import HOUR
from service.stores.base import Retention
from tests.servers import ids, post, report, upload


@pytest.fixture
def client(start, either_store):
    return start(**either_store)


def at(clock, hours):
    return moment(clock.now + hours * HOUR).isoformat()


def weight_of(bundle, term):
    """Among candidates, in the units of a score."""
    weights = bundle.manifest.weights.of("feed", slate=True)
    return weights[term] / weights["relevance"]


def terms(client, article_id, **body):
    (item,) = post(client, "/explain", history=["hotels-1"], candidates=[article_id], **body)[
        "items"
    ]
    assert item["score"] == pytest.approx(item["relevance"] + sum(item["terms"].values()))
    return item["terms"]


def test_a_click_shows_in_that_readers_next_request(client):
    assert report(client, "click", "wine-1", user_id="ada") == {"stored": 1, "duplicates": 0}
    stored = post(client, user_id="ada", history=["tennis-1"])
    assert stored["items"] == post(client, history=["wine-1", "tennis-1"])["items"]
    assert stored["items"] != post(client, history=["tennis-1"])["items"]


def test_a_reader_can_be_seen_and_forgotten(client, clock):
    fields = {"event_id": "e1", "position": 2, "request_id": "r"}
    answer = report(client, "click", "wine-1", 2, "a/b", at=at(clock, 5), **fields)
    assert answer == {"stored": 1, "duplicates": 1}
    click = {"article_id": "wine-1", "at": "2027-01-15T08:00:00Z"}  # clamped to now
    assert client.get("/users/a%2Fb").json() == {
        "user_id": "a/b",
        "history": [click],
        "events": [click | fields | {"type": "click", "user_id": "a/b"}],
    }
    assert client.delete("/users/a%2Fb").status_code == 204
    assert client.get("/users/a%2Fb").status_code == 404
    assert post(client, user_id="a/b")["items"][0]["relevance"] == 0


def test_the_trend_is_the_smoothed_click_rate_over_the_sites_and_decays(client, clock, bundle):
    report(client, "impression", "wine-1", 100)
    report(client, "impression", "wine-2", 100)
    report(client, "click", "wine-1", 12)
    weight = weight_of(bundle, "trend")
    assert terms(client, "wine-1")["trend"] == pytest.approx(weight * math.log(13 / 6))
    assert terms(client, "wine-2")["trend"] == pytest.approx(weight * math.log(1 / 6))
    assert terms(client, "wine-3")["trend"] == 0  # unseen: ahead of one that was passed over
    clock.now += 2 * HOUR
    assert terms(client, "wine-1")["trend"] == pytest.approx(
        weight * math.log(7 / (50 * 14 / 300 + 1))
    )


def test_the_order_of_events_and_a_restart_change_nothing(client, start, either_store, clock):
    for hours, kind in [(-1, "click"), (-9, "impression"), (0, "click"), (-3, "click")]:
        report(client, kind, "later", 5, at=at(clock, hours))
    upload(client, {"id": "later", "title": "An article that came after its events"})
    clicks = 5 * (2**-0.5 + 1 + 2**-1.5)
    shown = 5 * 2**-4.5
    expected = math.log((clicks + 1) / (shown * (clicks + 8) / (shown + 200) + 1))
    for instance in (client, start(**either_store)):
        weight = weight_of(instance.engine.bundle, "trend")
        assert terms(instance, "later")["trend"] == pytest.approx(weight * expected)


def test_freshness_halves_in_twelve_hours_and_needs_a_date(client, clock, bundle):
    upload(client, {"id": "new", "title": "Ferry returns", "published_at": at(clock, -12)})
    assert terms(client, "new")["freshness"] == pytest.approx(weight_of(bundle, "freshness") / 2)
    assert terms(client, "wine-1")["freshness"] == 0


def test_a_reader_with_no_history_gets_the_widely_read_and_the_new(client, clock):
    upload(client, {"id": "older", "title": "Comet seen", "published_at": at(clock, -5)})
    upload(client, {"id": "newer", "title": "Ferry returns", "published_at": at(clock, -1)})
    report(client, "click", "wine-1", 10, at=at(clock, -1))
    report(client, "click", "tennis-1", 40)
    items = post(client, k=4, collapse_duplicates=False)["items"]
    assert [i["id"] for i in items if i["source"] == "trending"] == ["tennis-1", "wine-1"]
    assert [i["id"] for i in items if i["source"] == "fresh"] == ["newer", "older"]


def test_as_of_replays_the_past_without_its_future(client, clock):
    report(client, "click", "wine-1", 4, "ada", at=at(clock, -49))
    asked = {"user_id": "ada", "as_of": at(clock, -48)}
    before = post(client, "/explain", **asked)["items"], terms(client, "wine-1", **asked)
    assert before[1]["trend"] > 0
    report(client, "click", "tennis-1", 50, "ada", at=at(clock, -47.99))
    report(client, "impression", "wine-1", 500)
    upload(client, {"id": "new", "title": "Ferry returns", "published_at": at(clock, -1)})
    assert ids(post(client, **asked)) == [item["id"] for item in before[0]]
    assert terms(client, "wine-1", **asked) == pytest.approx(before[1])
    assert post(client, candidates=["new"], **asked)["dropped"] == [
        {"id": "new", "reason": "embargoed"}
    ]


def test_an_expired_article_still_counts_as_history(client, clock):
    upload(client, {"id": "old", "title": "Ferry returns", "expires_at": at(clock, -1)})
    answer = post(client, history=["old"], candidates=["old", "wine-1"])
    assert [(item["id"], item["source"]) for item in answer["items"]] == [("wine-1", "personal")]
    assert answer["dropped"] == [{"id": "old", "reason": "expired"}]


def test_a_worker_that_falls_behind_the_log_reloads(client, start, either_store, clock):
    behind = start(**either_store)
    client.delete("/articles/wine-1")
    report(client, "click", "wine-2", 3)
    clock.now += 120
    client.engine.prune(Retention(1e9, 1e9, 1e9, changes=60))
    behind.engine.follower.poll()
    assert "gateformer_catalogue_reloads_total 1.0" in behind.get("/metrics").text
    assert post(behind, history=["wine-1"])["unknown_ids"] == ["wine-1"]
    assert terms(behind, "wine-2") == terms(client, "wine-2")
