"""A dwell, from the route that takes it to the reports, the feed, the export and the erasure."""

import csv
import json
import math
from collections import Counter
from contextlib import closing

import pytest

from gateformer import cli
from gateformer.commands.export import export
from gateformer.commands.past_clicks import _calls
from gateformer.files.articles import read_articles
from gateformer.files.click_rows import clicks_in_order
from gateformer.files.tables import FileOptions
from gateformer.wire.schemas import MAX_SECONDS
from model_store.feed.terms import READING_PRIOR
from service.public.bounds import FEW, TEST_READERS
from service.stores import open_existing_store
from service.stores.events import Events
from tests.servers import ids, post, report
from tests.service.api.routes.test_public import (  # noqa: F401
    Browser,
    about,
    browser,
    put_rail,
    site,
)
from tests.service.stores.conftest import all_events, counts_of
from training.data.click_log import read_clicks

# ruff: noqa: F811


def reading(backend):
    variants = backend.get("/rails/home/report").json()["variants"]
    return tuple(sum(each[name] for each in variants) for name in ("seconds", "dwells"))


def counted(backend, article_id):
    """What the feed knows of its reading."""
    amounts = Counter()
    for bucket in backend.engine.events.traffic(-math.inf, math.inf):
        amounts.update({name: amount for key, name, amount in bucket.rows if key == article_id})
    return amounts["readings"], amounts["seconds"]


def test_a_dwell_needs_seconds_and_nothing_else_has_them(browser):
    dwell = {"type": "dwell", "article_id": "wine-1", "seconds": 5}
    faults = [{"seconds": s} for s in (None, -1, "long", "NaN", "inf")]
    for fault in [*faults, {"type": "click"}, {"article_id": None}]:
        assert browser.send("events", events=[dwell | fault]).status_code == 422
        assert browser.backend.post("/events", json={"events": [dwell | fault]}).status_code == 422


def test_the_longest_report_of_a_reading_counts_once_and_is_capped(site, either_store):
    backend = site(**either_store)
    page = post(backend, rail="home", user_id="ada")
    who, (first, second) = {"user_id": "ada", "request_id": page["request_id"]}, ids(page)[:2]
    for seconds in (10, 45.2, 45.2, 30):
        report(backend, "dwell", first, seconds=seconds, **who)
    assert reading(backend) == (45, 1)
    report(backend, "dwell", second, seconds=1e9, **who)
    report(backend, "dwell", second, seconds=99, user_id="ada")
    assert reading(backend) == (45 + MAX_SECONDS, 2)
    assert (counted(backend, first), counted(backend, second)) == ((1, 45), (1, MAX_SECONDS))
    assert not counts_of(backend.engine.store)
    assert not backend.get("/users/ada").json()["history"]

    report(backend, "click", first, **who)
    rows = csv.DictReader(backend.get("/rails/home/report?format=csv").text[1:].splitlines())
    found = {row["section"]: row["seconds"] for row in rows if row["seconds"]}
    assert found == {"variant": f"{45 + MAX_SECONDS}", "article": "45"}


def test_a_browsers_dwell_needs_the_pages_proof_and_a_passer_by_has_one_too(browser):
    token, shared = browser.member("ada"), browser.http.get("/public/rails/home").json()
    page, passing = browser.rail(token), browser.rail()
    for seconds, answer in (20, (1, 0, 0)), (20.1, (0, 1, 0)), (50, (1, 0, 0)):
        assert browser.report(token, about(page, 1, "dwell", seconds=seconds)) == answer
        assert browser.report(None, about(passing, 1, "dwell", seconds=seconds)) == answer
        browser.ask("events", view="v", events=[about(shared, 1, "dwell", seconds=seconds)])
    assert browser.report(None, about(page, 2, "dwell", seconds=50)) == (0, 0, 1)
    assert reading(browser.backend) == (150, 3)


def test_one_address_reads_as_a_few(browser):
    put_rail(browser.backend, variants=[{"name": name, "share": 0.5} for name in "ab"])
    for _ in range(12):
        alone = {"type": "dwell", "article_id": "wine-1", "seconds": 7}
        browser.report(None, about(browser.rail(exclude=["wine-1"]), 1, "dwell", seconds=10), alone)
    assert reading(browser.backend) == (10 * TEST_READERS, TEST_READERS)
    kept = [e.seconds for e in all_events(browser.backend.engine.store) if not e.uncounted]
    assert (kept.count(7), kept.count(10)) == (1, FEW)


def test_a_passer_by_cannot_add_readings_by_sending_one_again(browser):
    page = browser.rail()
    for seconds in range(590, 600):
        browser.report(None, about(page, 1, "dwell", seconds=seconds))
    assert counted(browser.backend, ids(page)[0]) == (1, 599)


def test_a_reading_rail_ranks_by_the_chance_of_a_click_times_the_seconds_expected(client):
    for name in ("clicks", "reading"):
        client.put(f"/rails/{name}", json={"measure": name, "query": {"k": 1000, "variety": 0}})

    def items(rail, **fields):
        found = post(client, "/explain", rail=rail, history=["wine-1"], **fields)["items"]
        return {item["id"]: item for item in found}

    assert [*items("reading")] == [*items("clicks")]
    short, long = [*items("clicks")][:2]
    events = [
        {"type": "dwell", "user_id": f"u{n}", "article_id": id_, "seconds": seconds}
        for id_, seconds in [(short, 1), (long, 599)]
        for n in range(300)
    ]
    post(client, "/events", events=events)
    plain, timed = items("clicks"), items("reading")
    assert (next(iter(plain)), next(iter(timed))) == (short, long)
    for id_, item in timed.items():
        gain = item["terms"].pop("reading")
        assert item["terms"] == plain[id_]["terms"]
        assert item["score"] == pytest.approx(plain[id_]["score"] + gain, abs=1e-5)
    weights = {each["name"]: each["weight"] for each in client.get("/feed").json()["weights"]}
    assert "reading" not in weights
    expected = (300 * 599 + READING_PRIOR * 300) / (300 + READING_PRIOR)
    odds = math.exp((timed[long]["score"] - plain[long]["score"]) * weights["relevance"])
    assert odds == pytest.approx(expected / 300, rel=0.01)
    for fields in ({"ranker": "newest"}, {"rank_for": "clicks"}):
        assert "reading" not in items("reading", **fields)[long]["terms"]


def test_it_is_exported_backed_up_and_erased_with_its_reader(client, tmp_path, clock):
    report(client, "click", "wine-1", user_id="ada")
    report(client, "dwell", "wine-1", user_id="ada", seconds=42.5)
    held = client.get("/users/ada").json()["events"]
    assert [event.get("seconds", "none") for event in held] == ["none", 42.5]

    backup, copy, out = str(tmp_path / "backup"), tmp_path / "copy", tmp_path / "out"
    cli.main(["backup", "--state", str(tmp_path / "state"), "--out", backup])
    cli.main(["restore", backup, "--state", str(copy)])
    with closing(open_existing_store(copy, None)) as store:
        assert [event.seconds for event in Events(store).of("ada")] == [None, 42.5]
        export(store, out)
    lines = map(json.loads, (log := out / "clicks.jsonl").read_text().splitlines())
    said = [(line["event_type"], line["clicked"], line["seconds"]) for line in lines]
    assert said == [("click", True, None), ("dwell", False, 42.5)]
    assert loaded(log, FileOptions()) == [("click", "wine-1", None), ("dwell", "wine-1", 42.5)]
    articles = read_articles(out / "articles.jsonl", FileOptions())
    found = read_clicks(log, articles, FileOptions(), timed=True)
    assert len(found.clicks) == len(found.impressions) == 1

    client.delete("/users/ada").raise_for_status()
    assert not all_events(client.engine.store)


def loaded(path, options):
    """What `ingest` would send. The tests' clock runs ahead of the real one."""
    with clicks_in_order(path, options, 100, None) as (_, batches):
        clicks = [(who, id_, 1e9, seconds) for batch in batches for who, id_, _, seconds in batch]
    events = [event for call in _calls(clicks, options) for event in call]
    return [(event["type"], event["article_id"], event.get("seconds")) for event in events]


@pytest.mark.parametrize("header", ["read_time", "Seconds"])
def test_a_logs_column_becomes_dwells_and_an_odd_value_costs_no_click(tmp_path, header):
    rows = [f"ada,{n},{1_700_000_000 + n},{s}" for n, s in enumerate(["28.0", "", "-1", "long"])]
    (log := tmp_path / "c.csv").write_text(
        "\n".join([f"user_id,article_id,timestamp,{header}", *rows])
    )
    clicks, options = [("click", str(n), None) for n in range(4)], FileOptions()
    assert loaded(log, options) == [*clicks, ("dwell", "0", 28)]
    assert (options.ignored_columns, options.skipped.total()) == ([], 2)
