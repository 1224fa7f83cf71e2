import csv
import io
import random
from collections import Counter
from contextlib import closing

import pytest

from gateformer.wire.article import moment
from model_store.events import reports
from model_store.events.kinds import Bucket, Event
from service.rails.report import totals_of
from service.rails.statistics import Sums
from service.settings import DAY
from service.stores import open_store
from service.stores.backups import read_backup, write_backup
from service.stores.base import Commit
from service.stores.events import Events
from tests.servers import ids, post, report, upload
from tests.service.rails.test_serving import HALVES, put
from tests.service.stores.conftest import (  # noqa: F401
    FOREVER,
    Count,
    all_events,
    counts_of,
    pairs_of,
    prune,
    store,
)

TEST = "home~a1"


def request_id_in(client, variant):
    answers = (post(client, rail="home", user_id=f"r{number}") for number in range(100))
    return next(answer["request_id"] for answer in answers if answer["variant"] == variant)


def visit(client, user_id, clicks=(), kinds=("impression", "click"), **fields):
    """Asks for the rail, and reports it. Returns the answer and the events."""
    answer = post(client, rail="home", user_id=user_id, **fields)
    events = [
        {"type": kind, "article_id": id_, "position": position}
        | {"user_id": user_id, "request_id": answer["request_id"]}
        for position, id_ in enumerate(ids(answer), 1)
        for kind in kinds
        if kind == "impression" or position in clicks
    ]
    post(client, "/events", events=events)
    return answer, events


def report_of(client, **options):
    response = client.get("/rails/home/report", params=options)
    assert response.status_code == 200, response.text
    return response.json()


def test_every_table_of_a_report_counts_what_was_sent(start, either_store, clock):
    client, rng = start(**either_store), random.Random(0)
    put(client, query={"k": 3}, variants=HALVES)
    sent, readers, views = [], {"control": set(), "feed": set()}, Counter()
    for _ in range(30):
        clock.now += DAY / 10
        answer, events = visit(client, user := f"u{rng.randrange(30)}", rng.sample(range(1, 5), 2))
        today = {"variant": answer["variant"], "day": str(moment(clock.now).date())}
        sent += [event | today for event in events]
        readers[answer["variant"]].add(user)
        views[answer["variant"]] += 1
        report(client, "click", "wine-1", user_id=user)
    found = report_of(client)

    for table, key in [("days", "day"), ("positions", "position"), ("articles", "article_id")]:
        rows = {
            (row["variant"], row[key], kind): row[f"{kind}s"]
            for row in found[table]
            for kind in ("impression", "click")
        }
        assert +Counter(rows) == Counter((e["variant"], e[key], e["type"]) for e in sent)
    for row in found["variants"]:
        kinds = Counter(e["type"] for e in sent if e["variant"] == row["name"])
        assert (row["readers"], row["views"]) == (len(readers[row["name"]]), views[row["name"]])
        assert row["click_rate"] == kinds["click"] / kinds["impression"]
        line = f'rail_events_total{{rail="home",type="click",variant="{row["name"]}"}}'
        assert f"{line} {kinds['click']}.0" in client.get("/metrics").text
    control, feed = found["variants"]
    assert feed["lift"]["value"] == pytest.approx(feed["click_rate"] / control["click_rate"] - 1)
    last = sent[-1]["day"]
    assert report_of(client, **{"from": last, "to": last})["days"] == found["days"][-2:]


@pytest.mark.parametrize("days", [9, 3 * reports.MOST_DAYS])
def test_the_sums_over_readers_are_exact_whatever_the_order_of_arrival(store, days):  # noqa: F811
    rng = random.Random(days)
    events = [
        Event(kind, f"u{rng.randrange(5)}", "a", DAY * (1 + rng.randrange(days)), 1, None, request)
        for n, kind in enumerate(rng.choices(["impression", "click", "dwell"], [3, 1, 3], k=1200))
        for request in [f"r{n}~{TEST}~0"]
    ]
    events = [event._replace(seconds=7) if event.type == "dwell" else event for event in events]
    for first in range(0, len(events), 100):
        Events(store).add(events[first : first + 100], 0)

    for first, last in [(1, days), (3, 7), (4, 4), (5, days)] if days == 9 else [(1, days)]:
        counts = Counter((e.user_id, e.type) for e in events if first <= e.at / DAY <= last)
        users = {user for user, _ in counts}
        pairs = [(counts[u, "impression"], counts[u, "click"]) for u in users]
        sums = zip(*((1, i, c, i * i, i * c, c * c) for i, c in pairs), strict=True)
        found = totals_of(Events(store).figures(TEST, first, last))["0"]
        assert found.sums(first) == Sums(*map(sum, sums))
        seconds = [7 * counts[user, "dwell"] for user in users]
        squares = sum(each**2 for each in seconds)
        assert found.reading(first) == Sums.per_reader(len(users), sum(seconds), squares)


def test_a_repeated_event_is_credited_once_and_a_goal_is_no_click(start, either_store):
    client = start(**either_store)
    put(client)
    mark = {"user_id": "ada", "request_id": post(client, rail="home")["request_id"]}
    events = [
        {"type": "impression", "article_id": "wine-1", "event_id": "1"},
        {"type": "goal", "name": "subscribe now", "event_id": "2"},
        {"type": "dismiss", "article_id": "wine-1", "event_id": "3"},
    ]
    for _ in range(2):
        post(client, "/events", events=[event | mark for event in events])
    (only,) = report_of(client)["variants"]
    assert (only["impressions"], only["clicks"], only["goals"]) == (1, 0, {"subscribe now": 1})


def test_one_readers_junk_goals_crowd_out_no_other(client):
    put(client)
    mark = {"type": "goal", "request_id": post(client, rail="home")["request_id"]}
    junk = [mark | {"user_id": "crawler", "name": f"junk {n}"} for n in range(1100)]
    post(client, "/events", events=[*junk, *junk, mark | {"user_id": "ada", "name": "subscribe"}])
    goals = report_of(client)["variants"][0]["goals"]
    assert (goals["subscribe"], len(goals)) == (1, 1 + reports.MOST_GOAL_NAMES)


def test_the_counters_of_a_test_go_when_no_rail_offers_its_report(start, either_store):
    client = start(**either_store)
    test = put(client, variants=HALVES)["test"]
    visit(client, "ada", [1])
    report(client, "click", "wine-1", request_id="r~forged~00~0")
    client.engine.prune(FOREVER)
    assert client.engine.store.families() == ["articles", f"test:home~{test}"]
    client.delete("/rails/home")
    client.engine.prune(FOREVER)
    assert client.engine.store.families() == ["articles"]


def test_a_new_test_takes_none_of_the_old_ones_events_even_late_ones(client):
    old = put(client, query={"k": 2}, variants=HALVES)["test"]
    answer, _ = visit(client, "ada")
    put(client, query={"k": 2}, variants=HALVES[::-1])
    report(client, "click", ids(answer)[0], user_id="ada", request_id=answer["request_id"])

    def totals(**options):
        return [(v["impressions"], v["clicks"]) for v in report_of(client, **options)["variants"]]

    assert totals() == [(0, 0), (0, 0)]
    assert sorted(totals(test=old)) == [(0, 0), (2, 1)]


def test_a_report_outlives_events_and_readers_and_moves_with_a_backup(
    start, either_store, clock, tmp_path
):
    client = start(**either_store)
    rail = put(client, variants=HALVES, pins=[{"article_id": "wine-1", "position": 1}])
    for name in ("ada-lovelace", "bo-peep", "cy-young"):
        visit(client, name, [1])
    before = report_of(client)
    client.delete("/users/ada-lovelace")
    clock.now += 100
    client.engine.prune(FOREVER._replace(events=1, readers=1))
    held = repr(list(client.engine.store.dump()))
    assert not any(name in held for name in ("ada-love", "bo-peep", "cy-young"))
    write_backup(client.engine.store, tmp_path / "backup")
    with closing(open_store(tmp_path / "restored", None)) as restored:
        restored.fill(read_backup(tmp_path / "backup"))
    restored = start(state=tmp_path / "restored")
    assert report_of(client) == report_of(restored) == before
    assert restored.get("/rails/home").json() == rail


def test_each_fault_in_a_sites_reporting_gets_its_warning(client):
    def warned():
        found = " ".join(report_of(client)["warnings"])
        return [fault for fault in ("little", "no impressions", "split") if fault in found]

    put(client, query={"k": 1}, variants=HALVES)
    visit(client, "ada", [1])
    assert warned() == ["little"]
    visit(client, "bo", [1], kinds=["click"])
    assert warned() == ["little", "no impressions"]
    feed = request_id_in(client, "feed")
    report(client, "impression", "wine-1", times=200, request_id=feed)
    assert warned() == ["little", "split"]
    assert report_of(client)["leader"] is None


def send(client, variant, readers=400, **counts):
    """The first so many readers each do one thing. A dwell takes as long as `seconds` says."""
    mark = {"request_id": request_id_in(client, variant), "article_id": "wine-1"}
    more = {"dwell": {"seconds": counts.pop("seconds", 0)}, "goal": {"name": "subscribe"}}
    events = [
        {"type": kind, "user_id": f"{variant}{number}"} | mark | more.get(kind, {})
        for kind, times in ({"impression": readers} | counts).items()
        for number in range(times)
    ]
    post(client, "/events", events=events)


def test_the_summary_says_which_variant_leads_or_that_it_is_too_early(client):
    for clicks, leader in [(200, "feed"), (10, "control"), (70, None)]:
        put(client)
        put(client, variants=HALVES)
        send(client, "control", click=60)
        send(client, "feed", click=clicks)
        found = report_of(client)
        assert (found["leader"], found["warnings"]) == (leader, [])
        assert found["summary"].startswith(f"{leader} leads" if leader else "It is too early")
        assert "But" not in found["summary"]


@pytest.mark.parametrize("subscribers", [2, 0])
@pytest.mark.parametrize("variants", [HALVES, HALVES[::-1]], ids=["control first", "feed first"])
def test_the_measure_decides_and_the_summary_says_which_others_disagree(
    client, variants, subscribers
):
    put(client, variants=variants)
    send(client, "control", click=80, dwell=80, seconds=120, goal=65)
    send(client, "feed", click=200, dwell=200, seconds=10, goal=subscribers)
    found = report_of(client)
    assert (found["measure"], found["leader"]) == ("clicks", "feed")
    for subject in ("reading time per reader", "rate of “subscribe”"):
        assert f"But control is clearly ahead of feed in {subject}" in found["summary"]
    assert found["variants"][0]["lifts"] == {}
    assert found["variants"][1]["lifts"]["clicks"] == found["variants"][1]["lift"]

    for measure in ("reading", "goal:subscribe"):
        put(client, variants=variants, measure=measure)
        found = report_of(client)
        assert (found["measure"], found["leader"]) == (measure, "control")
        assert found["summary"].count("But") == 1
        assert "But feed is clearly ahead of control in click rate" in found["summary"]
    put(client, variants=variants, measure="goal:other")
    assert report_of(client)["leader"] is None
    put(client)
    assert report_of(client, test=found["test"])["measure"] == "goal:other"


def test_a_reader_reaches_a_goal_once_in_any_range_of_days(client, clock):
    put(client, variants=HALVES)
    for _ in range(3):
        clock.now += DAY
        send(client, "control", readers=4, goal=2)
    for options, times in [({}, 6), ({"from": str(moment(clock.now - DAY).date())}, 4)]:
        control = report_of(client, **options)["variants"][0]
        assert (control["goals"], control["goal_readers"]) == (
            {"subscribe": times},
            {"subscribe": 2},
        )


def test_goals_that_a_release_counted_without_their_readers_get_no_interval(client, clock):
    test = put(client, variants=HALVES, measure="goal:subscribe")["test"]
    old = Bucket(f"test:home~{test}", DAY, [("subscribe", "1 goal", 500)])
    client.engine.store.commit(Commit({}, increments=[old]), clock.now)
    send(client, "control", goal=65)
    send(client, "feed", goal=2)
    found = report_of(client)
    assert (found["leader"], found["variants"][1]["goals"]) == (None, {"subscribe": 502})
    assert set(found["variants"][1]["lifts"]["goal:subscribe"].values()) == {None}
    assert "An earlier release" in found["warnings"][-1]
    assert report_of(client, **{"from": str(moment(clock.now).date())})["leader"] == "control"


def test_a_report_says_what_its_measure_misses_of_passers_by(client):
    for measure, warning in [("reading", "Only some clicks"), ("goal:subscribe", "passers-by")]:
        put(client)
        put(client, variants=HALVES, measure=measure)
        send(client, "control", readers=3, click=1, dwell=1, seconds=9)
        assert warning not in " ".join(report_of(client)["warnings"])
        visit(client, None, [1])
        assert warning in " ".join(report_of(client)["warnings"])


def test_the_events_of_a_preview_count_in_no_report(client):
    for preview in [{"variant": "feed"}, {"draft": {"variants": HALVES}}]:
        put(client, variants=HALVES)
        before = report_of(client)
        visit(client, "editor", [1], **preview)
        assert report_of(client) == before
        visit(client, "editor", [1])
        assert report_of(client) != before


def test_no_text_in_a_csv_becomes_a_formula(client):
    titles = ["=1+1", "+1", "-1", "@SUM(A1)", "Tea;=1+1", 'Tea\n"=1', "Café, with a comma"]
    upload(client, *({"id": title, "title": title} for title in titles))
    put(client, variants=[{"name": "=a", "share": 0.5}, {"name": "b", "share": 0.5}])
    for variant, clicks in [("=a", 4), ("b", 1)]:
        mark = {"request_id": request_id_in(client, variant)}
        for title in titles:
            report(client, "impression", title, times=4, **mark)
            report(client, "click", title, times=clicks, **mark)
        post(client, "/events", events=[{"type": "goal", "user_id": "u", "name": "=g"} | mark])
    text = client.get("/rails/home/report", headers={"Accept": "text/csv"}).content
    assert text == client.get("/rails/home/report?format=csv").content
    rows = list(csv.DictReader(io.StringIO(text.decode("utf-8-sig"))))
    assert [row["lift"] for row in rows if row["section"] == "variant"] == ["", "-0.75"]
    lifts = {row["text"]: row["lift"] for row in rows if row["section"] == "lift"}
    assert lifts == {"clicks": "-0.75", "reading": "", "goal:=g": "-1.0"}
    written = {row["title"] for row in rows if row["section"] == "article"}
    assert {title.replace("'", "") for title in written} >= {*titles[:5], titles[-1]}
    for delimiter in ",;":
        cells = csv.reader(io.StringIO(text.decode("utf-8-sig")), delimiter=delimiter)
        for cell in {cell for row in cells for cell in row if cell.startswith(tuple("=+-@"))}:
            assert float(cell) < 0


def test_a_bad_range_or_test_is_refused(client):
    for options, status in [
        ("from=2027-01-02&to=2027-01-01", 422),
        ("from=soon", 422),
        ("test=none", 404),
    ]:
        put(client)
        assert client.get(f"/rails/home/report?{options}").status_code == status
