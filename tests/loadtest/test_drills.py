"""Each drill, cut short. What depends on the machine's speed is left to the full ones."""

import dataclasses

import pytest

from loadtest.drills import (
    erasure,
    fakes,
    faults,
    kills,
    overload,
    promotions,
    rails,
    schema,
    sizing,
)
from loadtest.drills.site import Site
from tests.servers import need


@pytest.fixture
def site(bundle, tmp_path):
    need("redis-server")
    return Site(bundle, tmp_path, rate=20, flags=["--queue-limit", 10_000])


def broken(figures):
    return [promise for promise, kept in figures["kept"].items() if not kept]


def test_redis_is_paused_killed_and_flushed_under_load(site):
    figures = faults.redis_faults(site, rounds=1, seconds=0.5, workers=1)
    assert not broken(figures), figures


def test_a_sentinel_replaces_a_killed_primary_under_load(site):
    figures = faults.failover(site, seconds=0.2, sentinels=1, patience_ms=500)
    assert not broken(figures), figures


def test_a_busy_reader_is_erased_beside_others(site):
    figures = erasure.erasure(site, events=2000)
    assert figures["kept"]["the search finds the reader before, and not after"]


def test_a_simulated_test_is_reported_as_it_was_sent(site):
    assert rails.rails(site, hours=1, turns=2)["kept"]["the report counts what was sent"]


def test_a_long_tests_report_counts_every_event(site):
    figures = rails.report(dataclasses.replace(site, store="sqlite"), events=5000)
    assert figures["kept"]["it counts every event"]


def test_kills_during_writes_lose_no_acknowledged_one(site):
    figures = kills.kills(site, count=1)
    assert not broken(figures), figures
    assert min(figures[store]["acknowledged"] for store in ("sqlite", "redis")) > 5


def test_two_replicas_follow_a_promotion_and_a_rollback_under_load(site, paper_bundle):
    figures = promotions.promotions(site, paper_bundle, count=1, live=20)
    assert not broken(figures), figures
    assert figures["scores_checked"]


def test_schemathesis_finds_no_failure(site):
    figures = schema.schema(site, examples=8, phases="examples,fuzzing")
    assert not broken(figures)
    assert figures["cases"] > 50


def test_a_flood_gets_fallbacks_and_refusals_and_nothing_worse(site, monkeypatch):
    # A capacity that is measured on a busy machine could give no flood, or one with no bound.
    monkeypatch.setattr(Site, "capacity", lambda *_: 50)
    site = dataclasses.replace(site, flags=["--pooled-from", 1, "--queue-limit", 2])
    figures = overload.overload(site, seconds=0.6, times=25)
    assert set(figures["during"]["statuses"]) == {200, 429}
    assert figures["during"]["degraded"]["overloaded"]


def test_readers_are_answered_beside_an_upload(site):
    assert overload.upload(site, articles=200, calls=1, seconds=0.3)["kept"][
        "every reader is answered"
    ]


def test_enough_addresses_lift_an_article_and_bury_another(site, unfitted, monkeypatch):
    monkeypatch.setattr(fakes, "LEARN_SECONDS", 0)  # a later step shows what an earlier one taught
    monkeypatch.setattr(fakes, "FLOOD", 4)
    site = dataclasses.replace(site, bundle=unfitted)  # the tiny model's weights ignore views
    (row,) = fakes.fakes(site, audiences=[(40, 4)], most=100)["addresses_needed"]
    assert row["panel"]
    assert None not in row.values()


@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_sizing_finds_what_the_store_spends_on_each_kind_of_page_view(site, store, monkeypatch):
    monkeypatch.setattr("loadtest.visitors.OPENED", 10)
    figures = sizing.sizing(dataclasses.replace(site, store=store), readers=20, views=300)
    assert figures["kept"]["every reader is answered"]
    for kind in ("passer_by", "passer_by_behind_a_cdn", "reader"):
        cost = figures[f"page_view_of_a_{kind}"]
        assert figures["impression"]["event_bytes"] < cost["event_bytes"] < 10_000
        assert cost["change_log_bytes"] > 0
        assert (cost.get("redis_cpu_us", 0) > 0) == (store == "redis")
    assert 10 < figures["impression"]["event_bytes"] < 1000
    assert figures["reader"]["lasting_bytes"] > 0


def test_a_soak_mixes_reads_events_and_uploads(site):
    figures = overload.soak(site, seconds=0.5)
    assert figures["kept"]["no request fails"]
    assert all(figures["requests"][kind][200] for kind in ("feeds", "events", "uploads"))
