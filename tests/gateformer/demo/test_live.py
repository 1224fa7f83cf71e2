"""The demo's site is of the moment, whenever it starts and however long it runs."""

import httpx
import pytest

from gateformer.client import Client
from gateformer.demo import live
from gateformer.demo.live import LiveSite
from gateformer.demo.simulation import HOUR, MINUTE, Simulation
from tests.servers import post

DAY = 24 * HOUR


@pytest.fixture
def demo(client, monkeypatch):
    """A client of the service in this process, which notes what became of each batch of events."""
    monkeypatch.setattr(live, "BACKLOG", 8 * HOUR)

    def forward(request):
        if demo.down:
            return httpx.Response(500)
        headers = {"Content-Type": "application/json"}
        answer = client.request(
            request.method, request.url.path, content=request.content, headers=headers
        )
        if request.url.path == "/events":
            demo.reports.append(answer.json())
        return httpx.Response(answer.status_code, content=answer.content)

    with Client("http://127.0.0.1", transport=httpx.MockTransport(forward)) as demo:
        demo.reports, demo.down = [], False
        yield demo


def top_reason(client, ranker):
    return post(client, "/explain", ranker=ranker, k=1)["items"][0]["reason"]


@pytest.mark.parametrize("restarted", [True, False], ids=["restarted", "left running"])
def test_a_week_later_it_has_new_articles_and_readers_again(client, demo, clock, restarted):
    site = LiveSite(demo, clock)
    for _ in range(2):
        site.catch_up()
        assert top_reason(client, "newest") == "just published"
        assert top_reason(client, "most_read").endswith(("last hour", "last few hours"))
        assert (
            len(post(client, k=1000, max_age_hours=168, collapse_duplicates=False)["items"]) == 400
        )
        clock.now += 7 * DAY
        site = LiveSite(demo, clock) if restarted else site
    assert client.get("/articles").json()["total"] == 400


def test_a_restart_adds_only_what_has_happened_since(demo, clock):
    LiveSite(demo, clock).catch_up()
    clock.now += 10 * MINUTE
    LiveSite(demo, clock).catch_up()
    since = list(Simulation().clicks(clock.now - 10 * MINUTE, clock.now))
    assert demo.reports[-1]["stored"] == len(since) >= 10


def test_what_a_failure_held_up_is_sent_later_and_only_once(demo, clock, capsys):
    site = LiveSite(demo, clock)
    site.catch_up()
    began, demo.down, demo.reports = clock.now, True, []
    for step in range(6):
        clock.now += 50
        demo.down = step < 3
        site.catch_up()
    stored = sum(report["stored"] for report in demo.reports)
    assert stored == len(list(Simulation().clicks(began, clock.now))) > 0
    assert not any(report["duplicates"] for report in demo.reports)
    assert capsys.readouterr().err.count("warning") == 1


def test_a_story_that_an_editor_deleted_stays_deleted(client, demo, clock):
    assert client.delete("/articles/wine-1").is_success
    LiveSite(demo, clock).catch_up()
    assert client.get("/articles/wine-1").status_code == 404
    assert client.get("/articles/wine-2").json()["metadata"] == {"simulated_traffic": True}


def test_its_traffic_is_page_views_of_the_past_and_takes_in_the_named_readers(clock):
    clicks = list(Simulation().clicks(clock.now - live.BACKLOG, clock.now))
    assert all(click["at"].timestamp() < clock.now for click in clicks)
    assert not any("request_id" in click for click in clicks)
    assert {click["user_id"] for click in clicks} >= {f"reader-{n}" for n in range(1, 21)}
