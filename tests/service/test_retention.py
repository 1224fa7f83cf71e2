"""The `--keep-*` flags, from the real command to the store."""

import sys
import time

import pytest

from service.settings import Settings
from service.stores.events import Events
from tests.servers import eventually, report, served, upload

MINUTE, DAY = 60, 86_400
PRUNING_AT_ONCE = """
from service.engine import engine
from service.server import main
engine.PRUNE_SECONDS = 0.05
main()
"""


def test_each_flag_removes_what_is_older_and_keeps_what_is_younger(start, clock, bundle, tmp_path):
    writer, ages = start(no_seed=True), (7, 5, 3, 1)
    store = writer.engine.store
    for days in ages:
        clock.now = time.time() - days * DAY
        upload(writer, {"id": f"article-{days}", "title": "Night ferry returns"})
        report(writer, "click", "article-7", user_id=f"reader-{days}")
    for minutes in (50, 20):
        clock.now = time.time() - minutes * MINUTE
        report(writer, "click", "article-7")
    youngest_change = store.head()

    flags = "--model", bundle.path, "--state", tmp_path / "state", "--workers", 1
    flags += "--keep-events-days", 2, "--keep-readers-days", 4, "--keep-articles-days", 6
    flags += "--keep-changes-minutes", 40
    with served(*flags, command=(sys.executable, "-c", PRUNING_AT_ONCE)):
        # Removing an article is a change. The service finishes that pruning before it stops.
        eventually(lambda: store.head() != youngest_change, seconds=60)

    assert [days for days in ages if [*Events(store).of(f"reader-{days}")]] == [1]
    assert [days for days in ages if Events(store).reader(f"reader-{days}").clicks] == [3, 1]
    assert [days for days in ages if store.articles([f"article-{days}"], "")] == [5, 3, 1]
    assert store.log(0)[1][0].position == youngest_change


@pytest.fixture
def site(start, either_store):
    client = start(**either_store)
    report(client, "click", "wine-1", user_id="ada")
    client.retention = Settings(model="models").retention
    return client


def held(client):
    """How many articles, clicks in her history and events of hers there are."""
    reader = client.get("/users/ada").json()
    articles = client.get("/articles").json()["total"]
    return articles, len(reader.get("history", [])), len(reader.get("events", []))


def test_by_default_articles_outlive_everything_else(site, clock, caplog):
    caplog.set_level("INFO", "gateformer")
    for _ in range(400):
        clock.now += DAY
        site.engine.prune(site.retention)
    assert held(site) == (400, 0, 0)
    assert "retention removed 0 articles and 1 readers" in caplog.text
    assert "is held" not in caplog.text


@pytest.mark.parametrize("restarts", [False, True])
def test_a_clock_that_jumps_ahead_for_a_while_removes_nothing(
    site, start, either_store, clock, caplog, restarts
):
    retention, right = site.retention._replace(articles=90 * DAY), clock.now
    for minutes in (0, 5):
        clock.now = right + 365 * DAY + minutes * MINUTE
        site = start(**either_store) if restarts else site
        site.engine.prune(retention)
        assert held(site) == (400, 1, 1)
        assert site.get("/readyz").json()["degraded"] == ["retention_held"]
        assert "gateformer_retention_held 1.0" in site.get("/metrics").text
    assert "retention is held" in caplog.text
    clock.now = right + 10 * MINUTE
    site.engine.prune(retention)
    assert (held(site), site.get("/readyz").json()["degraded"]) == ((400, 1, 1), [])
    assert "gateformer_retention_held 0.0" in site.get("/metrics").text


def test_after_a_long_stop_retention_goes_on_within_days(site, clock):
    clock.now += 200 * DAY
    for expected in [(400, 1, 1)] * 3 + [(400, 0, 0)]:
        site.engine.prune(site.retention)
        assert held(site) == expected
        clock.now += DAY
    assert site.get("/readyz").json()["degraded"] == []
