"""A running service learns its site from what comes of its pages."""

import math
import uuid

import numpy as np
import pytest

from gateformer.wire.article import moment
from model_store.feed.counts import DAY, HOUR
from model_store.feed.learning import NO_CLICKS
from model_store.feed.weights import FEED
from service.catalogue import served
from service.stores.base import Retention
from tests.servers import eventually, ids, post, report, upload

PLAIN = {"collapse_duplicates": False}


@pytest.fixture
def open_site(start, unfitted, clock):
    """Sixty articles, of which the one numbered n is n hours old."""

    def open_site(**settings):
        client = start(**{"model": unfitted.path, "no_seed": True} | settings)
        for n in range(60):
            at = moment(clock.now - n * HOUR).isoformat()
            upload(client, {"id": f"a{n}", "title": f"Story {n}", "published_at": at})
        return client

    return open_site


@pytest.fixture
def site(open_site):
    return open_site()


def learn(*clients):
    for client in clients:
        client.engine.follower.poll()
        client.engine.learner.study()
    for client in clients:
        client.engine.follower.poll()
    return clients[0].get("/feed").json()


def events_of(answer, clicked=(), kinds=("impression", "click"), user_id=None):
    base = {"request_id": answer["request_id"], "user_id": user_id or uuid.uuid4().hex}
    return [
        base | {"type": kind, "article_id": id_, "position": position}
        for position, id_ in enumerate(ids(answer), 1)
        for kind in kinds
        if kind == "impression" or id_ in clicked
    ]


def show(client, pages, choose, to=None, kinds=("impression", "click"), **body):
    """Each page goes to a new reader, who clicks what `choose` picks from its ids."""
    answers = [post(client, **PLAIN | body) for _ in range(pages)]
    events = [e for answer in answers for e in events_of(answer, choose(ids(answer)), kinds)]
    post(to or client, "/events", events=events)


def by_age(rng, power):
    def choose(page):
        odds = np.array([(int(id_[1:]) + 1.0) ** -power for id_ in page])
        return [rng.choice(page, p=odds / odds.sum())]

    return choose


def shuffled(client, rng, power, pages=150, **body):
    """Pages of articles drawn at random, so that their age and their place can be told apart."""
    for _ in range(pages):
        out = [f"a{n}" for n in rng.choice(60, 54, replace=False)]
        show(client, 1, by_age(rng, power), exclude=out, **body)


def weights(account):
    return {each["name"]: each["weight"] for each in account["weights"]}


def terms(client, **body):
    items = post(client, "/explain", k=100, **PLAIN | body)["items"]
    return {item["id"]: item["terms"] for item in items}


def order(client):
    return ids(post(client, k=100, **PLAIN))


@pytest.mark.parametrize(("power", "word"), [(2, "more"), (0, "less")])
def test_its_own_pages_teach_it_how_fast_stories_age(site, power, word):
    assert site.get("/feed").json()["state"] == "starting"
    shuffled(site, np.random.default_rng(0), power)
    account = learn(site)
    assert (account["state"], account["evidence"]) == ("learning", {"clicks": 150, "views": 0})
    moved = weights(account)["age"] - FEED["age"]
    assert moved > 0.15 if word == "more" else moved < -0.1
    in_force = weights(account)["age"] / weights(account)["relevance"]
    assert terms(site)["a0"]["age"] == pytest.approx(in_force * math.log(365 * 24))
    assert any(line.startswith("Your stories fade") for line in account["summary"])


def test_instances_share_the_weights_which_outlive_a_restart_a_new_model_and_retention(
    open_site, start, either_store, bundle, clock
):
    rng, (one, other) = np.random.default_rng(0), (open_site(**either_store) for _ in range(2))
    shuffled(one, rng, 2, pages=30, to=other)
    shuffled(other, rng, 2, pages=30, to=one)
    account = learn(one, other)
    assert account["evidence"]["clicks"] == 60
    assert weights(account) != FEED
    assert other.get("/feed").json() == account
    assert terms(one) == terms(other)
    assert any(found["appeal"] for found in terms(start(**either_store)).values())
    clock.now += HOUR
    one.engine.prune(Retention(events=1, readers=1, articles=math.inf, changes=1))
    assert weights(start(model=bundle.path, **either_store).get("/feed").json()) == weights(account)


def test_it_learns_with_no_command_and_no_request_waits_for_it(site):
    site.engine.run_upkeep(Retention(*[math.inf] * 4))
    with site.engine.learner._turn:
        shuffled(site, np.random.default_rng(0), 2, pages=25)
        assert site.get("/feed").json()["evidence"]["clicks"] == 0
    eventually(lambda: site.get("/feed").json()["evidence"]["clicks"] == 25)


def test_the_sites_other_traffic_teaches_a_feed_whose_pages_are_never_reported(site):
    rng = np.random.default_rng(0)
    for reader in range(150):
        post(site, user_id=str(reader))
        report(site, "click", f"a{rng.integers(30, 60)}", user_id=str(reader))
    account = learn(site)
    assert account["evidence"] == {"clicks": 0, "views": 150}
    assert weights(account)["age"] < FEED["age"] / 2


def test_a_click_is_judged_by_what_was_known_before_it(site):
    """Or each view would seem to have been won by the article that was much read just now."""
    for reader in range(60):
        post(site, user_id=str(reader))
        report(site, "click", f"a{reader}", user_id=str(reader))
    assert weights(learn(site))["readers_10m"] < FEED["readers_10m"]


def test_an_article_that_is_chosen_rises_and_one_that_is_passed_by_loses_its_chance(site):
    assert order(site)[:6] == [f"a{n}" for n in range(6)]
    show(site, 60, lambda page: ["a5"], k=6)
    learn(site)
    assert order(site)[0] == "a5"
    assert terms(site)["a0"]["appeal"] < 0 == terms(site)["a9"]["appeal"]


def test_the_same_clicks_are_worth_more_lower_on_the_page(open_site):
    site = open_site()
    site.put("/feed", json={"frozen": True})
    for clicked in ("a40", "a49"):
        show(site, 20, lambda _, id_=clicked: [id_], exclude=[f"a{n}" for n in range(40)])
    learn(site)
    assert terms(site)["a49"]["appeal"] > terms(site)["a40"]["appeal"] + 0.5


def test_showing_an_article_never_cancels_what_the_sites_traffic_says_of_it(site):
    rng = np.random.default_rng(0)
    show(site, 200, by_age(rng, 1))
    learn(site)
    before = terms(site)
    for id_ in ("a1", "a50"):
        report(site, "click", id_, 2000)
    shown, unshown = (
        sum(terms(site)[id_].values()) - sum(before[id_].values()) for id_ in ("a1", "a50")
    )
    assert shown == pytest.approx(unshown)
    assert shown > 5


@pytest.mark.parametrize("clicks", [0, 30])
def test_a_newsletter_says_nothing_false_about_the_front_page(site, clicks):
    rng = np.random.default_rng(0)
    for n in range(10):
        report(site, "click", f"a{n}", 40 - 3 * n)
    show(site, 100, by_age(rng, 0.7))
    learn(site)
    top = order(site)[:5]
    site.put("/rails/letter", json={"query": {"k": 5}})
    show(site, 1000 - clicks, lambda _: [], rail="letter")
    learn(site)
    for _ in range(clicks):
        show(site, 1, by_age(rng, 0.7), rail="letter")
        learn(site)
    assert {*top} <= {*order(site)[:7]}


def test_one_readers_impressions_leave_the_most_read_on_everyones_page(site):
    for n in range(30):
        report(site, "click", f"a{2 * n}", 30 if n == 9 else 3)
    before = order(site)
    for _ in range(20):
        post(site, "/events", events=events_of(post(site, **PLAIN), user_id="ada"))
    learn(site)
    assert order(site) == before


def test_a_few_readers_who_pass_the_most_read_over_do_not_bury_it_on_a_young_site(site):
    for n in range(30):
        report(site, "click", f"a{n}", 300 // (n + 1))
    for _ in range(6):
        answer = post(site, **PLAIN)
        events, last = events_of(answer, ids(answer)[-1:]), ids(answer)[-1]
        post(site, "/events", events=[e for e in events if e["article_id"] in ("a0", last)])
        learn(site)
    assert "a0" in order(site)[:3]


def test_one_reader_teaches_only_so_much_in_a_day(site):
    for n in range(59):
        answer = post(site, exclude=[f"a{m}" for m in range(n)], k=2, **PLAIN)
        post(site, "/events", events=events_of(answer, [f"a{n + 1}"], user_id="ada"))
    assert 0 < learn(site)["evidence"]["clicks"] <= 50


@pytest.mark.parametrize(
    ("kinds", "choose", "pages", "fault"),
    [
        (["click"], lambda page: page[-1:], 30, "clicks come with no impressions"),
        (["impression", "click"], lambda page: page, 5, "or with hardly more"),
        (["impression"], lambda page: [], NO_CLICKS // 50, "impressions brought no click"),
    ],
)
def test_broken_reporting_teaches_nothing_and_says_so(site, caplog, kinds, choose, pages, fault):
    before = order(site)
    show(site, pages, choose, kinds=kinds, k=50)
    learn(site)
    account = learn(site)
    assert (weights(account), order(site)) == (FEED, before)
    (warning,) = account["warnings"]
    assert fault in warning
    assert site.get("/readyz").json()["degraded"] == ["broken_reporting"]
    assert "gateformer_broken_rails 1.0" in site.get("/metrics").text
    assert "teach nothing" in caplog.text
    show(site, 50, lambda page: page[:1])
    assert learn(site)["warnings"] == []


def test_after_a_flood_it_falls_back_visibly(site, caplog, clock):
    rng = np.random.default_rng(0)
    site.put("/feed", json={"frozen": False})
    for _ in range(3):
        shuffled(site, rng, -3, pages=100)
        learn(site)
    clock.now += 60
    shuffled(site, rng, 3, pages=100)
    account = learn(site)
    assert (account["state"], weights(account)) == ("fallback", FEED)
    assert post(site)["degraded"] == ["starting_weights"]
    assert 'degraded_total{reason="starting_weights"} 1.0' in site.get("/metrics").text
    assert "starting_weights" in caplog.text


def test_an_operator_can_freeze_and_reset_it_on_every_instance(open_site, either_store):
    rng, (site, other) = np.random.default_rng(0), (open_site(**either_store) for _ in range(2))
    shuffled(site, rng, 2, pages=30)
    taught = weights(learn(site))
    assert other.put("/feed", json={"frozen": True}).status_code == 204
    shuffled(site, rng, 2, pages=30)
    assert (weights(account := learn(site)), account["state"]) == (taught, "frozen")
    other.put("/feed", json={"frozen": False})
    shuffled(site, rng, 2, pages=30)
    assert weights(learn(site)) not in (taught, FEED)
    assert other.delete("/feed").status_code == 204
    for instance in (site, other, open_site(**either_store)):
        assert (weights(account := learn(instance)), account["state"]) == (FEED, "starting")
        assert not any(found["appeal"] for found in terms(instance).values())


def test_the_box_takes_the_half_life_that_the_sites_traffic_shows(site, clock):
    rng, began = np.random.default_rng(0), clock.now
    events = [
        {
            "type": "click",
            "article_id": f"a{(n // 20 + rng.integers(6)) % 60}",
            "at": began + 60 * n,
        }
        for n in range(1000)
    ]
    clock.now += DAY
    post(site, "/events", events=events)
    assert (account := learn(site))["most_read"] in ("10m", "30m")
    assert "minutes" in account["summary"][-1]
    clock.now = began + 60_000
    assert {*ids(post(site, ranker="most_read", k=3, **PLAIN))} <= {f"a{n}" for n in range(46, 56)}


def test_a_full_memory_of_pages_takes_a_sample_that_lasts_a_visit(monkeypatch):
    monkeypatch.setattr(served, "MOST_ROWS", 2000)
    keeper, put = served.Keeper(), []
    for now in range(4000):
        if keeper.takes(now):
            keeper.put(str(now), served.Served(now, np.zeros(10), None, None))
            put.append(now)
    kept = [now for now in put if keeper.get(str(now))]
    assert len(kept) == 100
    assert 4000 - kept[0] >= 1780


def test_passers_by_teach_which_articles_go_together(site, start, unfitted):
    for _ in range(30):
        for current, chosen in ("a20", "a7"), ("a21", "a6"):
            answer = post(site, current=current, exclude=[f"a{n}" for n in range(8, 60)], **PLAIN)
            events = [e | {"user_id": None} for e in events_of(answer, [chosen])]
            post(site, "/events", events=events)
    learn(site)
    for instance in (site, start(model=unfitted.path)):
        assert ids(post(instance, current="a20", **PLAIN))[0] == "a7"
        assert ids(post(instance, current="a21", **PLAIN))[0] == "a6"
        on_it, after = terms(instance, current="a20"), terms(instance, history=["a20", "a59"])
        assert on_it["a7"]["pairing"] > after["a7"]["pairing"] > 0 > on_it["a6"]["pairing"]
        assert terms(instance, current="a7")["a20"]["pairing"] == on_it["a7"]["pairing"]
    (item,) = post(site, "/explain", history=["a20"], k=1, **PLAIN)["items"]
    assert "often chosen along with what you read" in item["reason"]
    site.delete("/feed")
    assert terms(site, current="a20")["a7"]["pairing"] == 0


def test_readers_who_stop_scrolling_at_their_click_do_not_teach_that_the_last_wins(site):
    rng = np.random.default_rng(0)
    for _ in range(300):
        answer = post(site, exclude=[f"a{n}" for n in rng.choice(60, 54, replace=False)], **PLAIN)
        events = events_of(
            answer, [id_ for id_ in ids(answer) if rng.random() < 1 / (3 + int(id_[1:]))]
        )
        end = next((n for n, event in enumerate(events, 1) if event["type"] == "click"), None)
        post(site, "/events", events=events[:end])
    account = learn(site)
    assert account["evidence"]["clicks"] > 50
    assert account["rails"][0]["attention"] > 0.2
    assert weights(account)["age"] + weights(account)["age_rank"] > 0.35


def test_what_a_backend_never_shows_owes_no_click(site):
    for _ in range(10):
        events = events_of(post(site, k=20, **PLAIN), ["a0"])
        post(site, "/events", events=[e for e in events if e["article_id"] in ("a0", "a2", "a3")])
    learn(site)
    assert {id_ for id_, found in terms(site).items() if found["appeal"]} == {"a0", "a2", "a3"}
