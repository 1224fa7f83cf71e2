"""`current` as an address."""

import pytest

from gateformer.files.addresses import Addresses
from tests.servers import ids, post, report, upload

SITE = "https://news.example"
URLS = {f"post-{n}": f"{SITE}/?p={n}" for n in range(200)} | {
    "guid-1": f"{SITE}/2026/Ferry-%C3%B8/",
    f"{SITE}/comet": None,
    "relative": "/stories/7",
    "elsewhere": "https://other.example/comet",
    "twin-1": f"{SITE}/twin",
    "twin-2": f"{SITE}/twin",
}
ASKED = {
    "http://www.news.example/2026/ferry-ø?utm_source=x#top": "guid-1",
    "/2026/ferry-ø/amp/": "guid-1",
    "https://m.news.example/comet/?page=2": f"{SITE}/comet",
    f"{SITE}/stories/7": "relative",
    f"{SITE}/?lang=da&p=150&fbclid=1": "post-150",
    **dict.fromkeys([f"{SITE}/?p=999", f"{SITE}/twin", "/comet", f"{SITE}/", "unknown"]),
}


@pytest.fixture
def client(start):
    client = start(no_seed=True, token_secret="s" * 32)
    upload(client, *({"id": id_, "title": "Ferry", "url": url} for id_, url in URLS.items()))
    client.put("/rails/after", json={"public": True})
    return client


def test_every_route_matches_an_address_as_a_click_file_does(client):
    for current, id_ in ASKED.items():
        assert Addresses(URLS.items()).find(current) == id_
        answers = [
            post(client, "/public/recommend", rail="after", current=current),
            client.get("/public/rails/after", params={"current": current}).json(),
            post(client, "/explain", current=current),
            answer := post(client, current=current, k=1000, collapse_duplicates=False),
        ]
        assert {answer.get("current") for answer in answers} == {id_}, current
        assert answer["unknown_ids"] == ([] if id_ else [current])
        assert URLS.keys() - ids(answer) == {id_} - {None}


def test_an_address_follows_its_article_and_a_front_page_changes_nothing(client, clock):
    def matched(current):
        return post(client, "/public/recommend", rail="after", current=current).get("current")

    client.delete("/articles/twin-1")
    client.patch("/articles/relative", json={"url": "/moved"})
    embargoed = {"id": "budget", "title": "Budget", "url": "/budget", "published_at": clock.now + 9}
    upload(client, embargoed, {"id": "lost", "title": "Comet", "url": SITE})
    asked = ["/twin", "/moved", "/stories/7", "/budget", "budget", SITE]
    assert [*map(matched, asked)] == ["twin-2", "relative", None, None, None, None]

    report(client, "click", "guid-1", user_id="ada")
    pages = [post(client, "/explain", user_id="ada", current=c)["items"] for c in (SITE, None)]
    assert pages[0] == pages[1] != []
