"""Reasons, scores, rankers and events in the console, on the demo's simulated site."""

import json
import math
import random
import time

import pytest
from playwright.sync_api import expect

from gateformer.client import Client
from gateformer.demo.live import LiveSite
from tests.servers import eventually, upload
from tests.service.console.pages import answered, expect_feed, settled, submit

OWN_SERVICE = {}
READ = "read=wine-1&read=tennis-1&read=wine-1"


@pytest.fixture(scope="module", autouse=True)
def traffic(own_service):
    with Client(str(own_service.base_url)) as client:
        LiveSite(client).catch_up()


def figures(rows):
    return [float(text.replace("−", "-")) for text in rows.locator("data").all_text_contents()]


def test_the_reasons_and_the_demos_two_readings_of_a_headline_are_the_services(visit, service):
    page = settled(visit("encoder=pooled"))
    answer = answered(page, lambda: page.evaluate(f"location.hash = '{READ}'"))
    expect(page.locator("#feed .reason")).to_have_text([item["reason"] for item in answer["items"]])
    expect(page.locator("#feed time")).to_have_count(10)
    expect(page.get_by_text("its traffic are simulated")).to_be_visible()

    page.get_by_text("See one headline as two readers get it").click()
    readers = page.locator("#two-readers li")
    expect(readers).to_have_count(2)
    (title,) = {*readers.locator("q").all_text_contents()}
    for reader, topic in zip(readers.all(), ("cycling", "wine"), strict=True):
        history = [*(f"{topic}-{number}" for number in range(1, 7)), {"title": title}]
        answer = service.post("/explain", json={"history": history}).json()
        assert answer["unknown_ids"] == []
        lit = reader.locator("mark").all_text_contents()
        assert sorted(lit) == sorted(k["word"] for k in answer["history"][-1]["keywords"])


def test_each_ranker_can_be_chosen_beside_the_most_read_box_and_back_undoes_it(visit):
    page = settled(visit(f"{READ}&encoder=pooled"))
    terms = {}
    for name in ("Relevance", "Newest", "Most read"):
        answer = answered(page, page.get_by_role("radio", name=name).check)
        expect_feed(page, answer)
        terms[name] = {term for term, value in answer["items"][0]["terms"].items() if value}
    assert (terms["Relevance"], terms["Newest"]) == (set(), {"age"})
    assert terms["Most read"] == {"most_read"}
    expect(page.locator("#headline")).to_have_text("What everyone is reading.")
    expect(page.get_by_label("Pooled")).to_be_disabled()
    expect(page.locator("#feed .reason").first).to_contain_text("widely read in the last")
    expect(page.locator("#box li")).to_have_text([item["title"] for item in answer["items"][:5]])
    page.go_back()
    expect(page.get_by_role("radio", name="Newest")).to_be_checked()
    title = page.locator("#box button").first.text_content()
    page.locator("#box button").first.click()
    expect(page.locator("#history h3").first).to_have_text(title)


@pytest.mark.parametrize("encoder", ["gateformer", "pooled"])
def test_every_term_is_under_the_score_and_the_rows_add_up(visit, encoder):
    sent = []

    def add_an_unknown_term(route):
        sent.append(answer := route.fetch().json())
        answer["items"][0]["terms"]["<b>boost"] = -1.5
        answer["items"][0]["score"] -= 1.5
        route.fulfill(json=answer)

    page = settled(visit())
    page.route("**/explain", add_an_unknown_term)
    page.evaluate(f"location.hash = '{READ}&encoder={encoder}'")
    eventually(lambda: page.title() and sent)
    expect_feed(settled(page), sent[0])
    item, card = sent[0]["items"][0], page.locator("#feed .item").first
    card.locator("summary").click()
    expect(card.locator("summary.row").first).to_contain_text("Relevance")
    assert not card.locator("li.row").first.is_visible()

    groups, rows = figures(card.locator("summary.row")), figures(card.locator("li.row"))
    assert groups[0] == pytest.approx(item["relevance"], abs=0.01)
    assert figures(card.locator("p.row")) == [pytest.approx(item["score"], abs=0.006)]
    assert [round(sum(rows), 2)] == [round(sum(groups), 2)] == figures(card.locator("p.row"))
    for group in card.locator(".sum > details").all():
        whole, *parts = figures(group)
        assert round(sum(parts), 2) == whole
    expect(card.locator(".sum")).to_contain_text("rounded up or down")
    assert sorted(card.locator("code").all_text_contents()) == sorted([*item["terms"], "baseline"])
    words = [word.lower() for word in card.locator(".sum .keyword").all_text_contents()]
    assert len(words) == len(set(words))
    expect(card.locator(".whole")).to_have_count(2 if encoder == "pooled" else 0)
    card.get_by_text("Other terms").click()
    expect(card.get_by_text("<b>boost")).to_be_visible()


def test_rounded_parts_always_add_up_and_none_is_a_hundredth_off(visit):
    seeded = random.Random(0)
    sums = [
        [seeded.choice([0, 0.004, 0.005, seeded.gauss(0, 1)]) for _ in range(seeded.randint(1, 40))]
        for _ in range(300)
    ]
    # A group's own figure may have been rounded either way.
    cases = [[s, seeded.choice([math.floor, math.ceil])(round(100 * sum(s), 6))] for s in sums]
    shown = visit("page=learning").evaluate(
        """async (cases) => {
            const { apportioned } = await import("./console/feed/rounding.js");
            return JSON.parse(cases).map(([values, whole]) => apportioned(values, whole));
        }""",
        json.dumps(cases),
    )
    for (values, whole), parts in zip(cases, shown, strict=True):
        assert sum(parts) == whole
        assert all(abs(part - 100 * value) < 1 for part, value in zip(parts, values, strict=True))


def test_a_word_that_was_read_many_times_is_named_once_and_can_be_muted(visit, service):
    titles = {"a": "Comet comet", "b": "COMET comets", "c": "Comet, comet"}
    upload(
        service,
        *({"id": i, "title": t, "published_at": time.time() - 1e6} for i, t in titles.items()),
    )
    page = settled(visit("read=a&read=b&read=c&ranker=relevance"))
    assert page.locator("#headline").text_content().lower().count("comet") == 1
    page.locator("#headline .keyword").first.click()
    expect(page.locator("#muted")).to_contain_text("comet", ignore_case=True)


def test_a_name_in_a_reason_can_be_muted(visit, service):
    titles = {"e": "The header of Saltgate Rovers", "f": "A header is a record of Saltgate Rovers"}
    upload(service, *({"id": id_, "title": title} for id_, title in titles.items()))
    page = settled(visit("ranker=newest"))

    def only_f(route):
        route.continue_(post_data=route.request.post_data_json | {"candidates": ["f"]})

    page.route("**/explain", only_f)
    page.evaluate("location.hash = 'read=e&ranker=relevance'")
    expect(reason := page.locator("#feed .reason")).to_have_text(
        ["because you read about Saltgate Rovers"]
    )
    reason.locator(".keyword").click()
    expect(page.locator("#muted")).to_contain_text("Saltgate Rovers", ignore_case=True)


def test_an_added_article_is_scored_as_the_feed_would_though_it_is_not_in_it(visit):
    page = settled(visit("ranker=most_read", refusals=True))
    submit(page, "Add an article", title="Night ferry returns")
    expect(page.locator("#arrival")).to_contain_text("not in this reader’s top 10")
    page.locator("#arrival summary").click()
    expect(page.locator("#arrival .sum")).to_contain_text("most_read")


def test_events_are_reported_when_asked_for_and_as_a_real_page_does(visit, service):
    page, sent = settled(visit("reader=reader-1", viewport={"width": 1400, "height": 700})), []
    before = service.get("/users/reader-1").json()
    page.on(
        "request", lambda r: r.url.endswith("/events") and sent.extend(r.post_data_json["events"])
    )
    answer = answered(page, page.locator("#feed h3 button").first.click)
    expect_feed(settled(page), answer)
    assert sent == []

    with page.expect_response("**/events"):
        page.get_by_label("Report my clicks").check()
    assert 1 < len(sent) < 10  # only what is on the screen
    with page.expect_response(
        lambda r: r.url.endswith("/events") and '"click"' in r.request.post_data
    ):
        page.locator("#feed h3 button").nth(1).click()

    stored = service.get(f"/users/{sent[0]['user_id']}").json()["events"]
    ours = [event for event in stored if event["request_id"] == answer["request_id"]]
    assert [event["position"] for event in ours if event["type"] == "click"] == [2]
    shown = sorted(event["position"] for event in ours if event["type"] == "impression")
    assert shown == list(range(1, len(shown) + 1)) != []
    assert all(e["article_id"] == answer["items"][e["position"] - 1]["id"] for e in ours)
    assert service.get("/users/reader-1").json() == before
