"""A reader follows authors, tags and categories."""

import pytest

from gateformer.wire.article import moment
from model_store.feed.counts import DAY, HOUR
from service.ranking.following import NEWEST
from service.ranking.sources import SCORED_WHOLE_UP_TO
from tests.servers import ids, post, report, upload
from tests.service.engine.test_learner import events_of, learn

PLAIN = {"collapse_duplicates": False}
ADA = {"authors": [" ada QUILL"]}


@pytest.fixture
def site(start, unfitted, clock):
    """Ada wrote two of the month's stories, and none of today's."""
    client = start(model=unfitted.path, no_seed=True, token_secret="s" * 32)

    def story(id_, age, **fields):
        at = moment(clock.now - age).isoformat()
        return {"id": id_, "title": "Ferry returns", "published_at": at} | fields

    sections = "news", "sport", "food"
    stories = [
        story(f"a{n}", n * HOUR, category=sections[n % 3], title=f"Story {n % 20}")
        for n in range(SCORED_WHOLE_UP_TO + 100)
    ]
    ada = {"authors": ["Bo", "Ada Quill"], "category": "opinion", "tags": ["Saltgate"]}
    upload(client, *stories, story("ada-1", 3 * DAY, **ada), story("ada-2", 20 * DAY, **ada))
    client.story = story
    return client


def test_what_is_followed_comes_onto_a_busy_page_from_deep_in_the_catalogue(site):
    for n in range(10):
        report(site, "click", f"a{n}", times=30 - 2 * n)
    for reader in ({}, {"history": ["a1", "a4"]}, {"history": ["a1"], "recall": "hybrid"}):
        assert "ada-1" not in ids(post(site, **PLAIN, **reader))
        for follow, name in [
            (ADA, "Ada Quill"),
            ({"tags": ["saltgate"]}, "Saltgate"),
            ({"categories": ["Opinion"], "authors": ["Nobody", ""]}, "opinion"),
        ]:
            items = post(site, "/explain", follow=follow, **PLAIN, **reader)["items"]
            item = next(item for item in items if item["id"] == "ada-1")
            said = {"kind": "followed", "name": name, "text": f"because you follow {name}"}
            assert item["reasons"][0] == said
            assert item["score"] == pytest.approx(item["relevance"] + sum(item["terms"].values()))
            assert all(bool(i["terms"]["follow"]) == i["id"].startswith("ada") for i in items)

    site.put("/rails/home", json={"public": True}).raise_for_status()
    page = post(site, "/public/recommend", rail="home", follow=ADA, language="da")
    assert "fordi du følger Ada Quill" in [item["reasons"][0]["text"] for item in page["items"]]


def test_a_followed_section_gains_places_and_does_not_take_them_all(site):
    before, after = (
        sum(item["category"] == "food" for item in post(site, follow=follow, **PLAIN)["items"])
        for follow in ({}, {"categories": ["food"]})
    )
    assert before < len(NEWEST) <= after < 9


def test_the_newest_that_the_reader_can_be_shown_gain_most(site):
    def gains(**body):
        items = post(site, "/explain", follow=ADA, ranker="newest", k=700, **PLAIN, **body)["items"]
        return {item["id"]: item["terms"]["follow"] for item in items if item["terms"]["follow"]}

    upload(site, site.story("ada-0", -HOUR, authors=["Ada Quill"]))
    assert gains() == {"ada-1": NEWEST[0], "ada-2": NEWEST[1]}
    assert gains(history=["ada-1"]) == {"ada-2": NEWEST[0]}
    site.patch("/articles/ada-1", json={"authors": ["Bo"]}).raise_for_status()
    assert gains() == {"ada-2": NEWEST[0]}


def test_clicks_on_what_is_followed_teach_nothing_and_the_rest_of_the_page_does(site):
    def after(choose):
        pages = [post(site, follow=ADA, user_id=f"r{n}", **PLAIN) for n in range(25)]
        events = [event for page in pages for event in events_of(page, choose(ids(page)))]
        views = [{"type": "click", "user_id": f"r{n}", "article_id": "ada-2"} for n in range(25)]
        post(site, "/events", events=events + views)
        return learn(site)

    feed = after(lambda _: ["ada-1"])
    assert (feed["evidence"], feed["warnings"]) == ({"clicks": 0, "views": 0}, [])
    assert not any(weight["moved"] for weight in feed["weights"])
    feed = after(lambda page: [next(id_ for id_ in page if not id_.startswith("ada"))])
    assert feed["evidence"]["clicks"] == 25
    items = post(site, "/explain", candidates=["ada-1", "ada-2"])["items"]
    assert [item["terms"]["appeal"] for item in items] == [0, 0]
