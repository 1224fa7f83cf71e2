"""Duplicates, section caps, pins, paging, muting and the kinds of recall."""

from collections import Counter

import pytest

from gateformer.wire.article import moment
from tests.servers import ids, post, report, upload

HISTORY = ["football-1", "astronomy-2"]


@pytest.fixture
def client(start):
    return start(duplicate_similarity=0.999)  # a tiny untrained MFT finds most texts alike


def pin(client, *pins):
    assert client.put("/pins", json={"pins": list(pins)}).status_code == 200


def copy_of(client, article_id, new_id):
    upload(client, client.get(f"/articles/{article_id}").json() | {"id": new_id})


def pages(client, between=lambda number: None, **body):
    found, cursor = [], None
    while True:
        answer = post(client, **body, cursor=cursor)
        found.append(ids(answer))
        between(len(found))
        if not (cursor := answer["next_cursor"]):
            return found


def test_one_story_shows_once_even_across_pages(client):
    best = ids(post(client, history=HISTORY, k=1))[0]
    copy_of(client, best, "copy")
    both = post(client, history=HISTORY, k=4, collapse_duplicates=False, variety=0)
    assert {best, "copy"} <= set(ids(both))
    first = post(client, history=HISTORY, k=1)
    second = post(client, history=HISTORY, cursor=first["next_cursor"])
    assert len({best, "copy"} & {*ids(first), *ids(second)}) == 1
    assert len(post(client, candidates=[best, "copy"])["items"]) == 2
    named = post(client, candidates=[best, "copy"], collapse_duplicates=True)
    assert [entry["reason"] for entry in named["dropped"]] == ["duplicate"]


@pytest.mark.parametrize("how", ["history", "inline", "stored", "current"])
def test_a_story_that_was_read_under_another_id_is_not_shown(client, how):
    copy_of(client, "wine-1", "copy")
    report(client, "click", "copy", 30)
    report(client, "click", "wine-1", user_id="ada")
    asked = {
        "history": {"history": ["wine-1"]},
        "inline": {"history": [{"title": client.get("/articles/copy").json()["title"].upper()}]},
        "stored": {"user_id": "ada"},
        "current": {"current": "wine-1"},
    }[how]
    assert "copy" not in ids(post(client, **asked, k=1000))
    assert "copy" in ids(post(client, **asked, collapse_duplicates=False))


def test_a_section_cap_keeps_each_sections_best_and_fills_the_page(client):
    everything = post(client, history=HISTORY, k=1000)["items"]
    taken, expected = Counter(), []
    for item in everything:
        taken[item["category"]] += 1
        if taken[item["category"]] <= 2:
            expected.append(item["id"])
    assert ids(post(client, history=HISTORY, k=20, max_per_category=2)) == expected
    assert ids(post(client, history=HISTORY, k=99, max_per_category=2)) == expected


def test_a_pin_holds_its_position_until_its_time(client, clock):
    organic = ids(post(client, history=HISTORY, k=4, exclude=["wine-1"]))
    until = moment(clock.now + 60).isoformat()
    pin(client, {"article_id": "wine-1", "position": 2, "until": until})
    assert client.get("/pins").json()["pins"][0]["article_id"] == "wine-1"
    answer = post(client, history=HISTORY, k=5)
    assert ids(answer) == [organic[0], "wine-1", *organic[1:]]
    assert answer["items"][1]["source"] == "pinned"
    assert "wine-1" not in ids(post(client, history=["wine-1"]))
    assert post(client, candidates=["wine-1"])["items"][0]["source"] == "fresh"
    clock.now += 60
    assert "pinned" not in {item["source"] for item in post(client, history=HISTORY)["items"]}


def test_a_pins_position_counts_across_pages_and_a_short_list_ends_with_it(client):
    best = ids(post(client, history=HISTORY, categories=["food"], k=1))[0]
    pin(client, {"article_id": best, "position": 12}, {"article_id": "hotels-1", "position": 500})
    feed = sum(pages(client, history=HISTORY, categories=["food"], k=5), [])  # noqa: RUF017
    assert (feed.index(best), len(feed)) == (11, 40)
    assert ids(post(client, history=HISTORY, categories=["travel"], k=100))[39:] == ["hotels-1"]


@pytest.mark.parametrize("recall", ["dense", "sparse", "hybrid"])
def test_paging_neither_repeats_nor_skips_while_articles_and_clicks_arrive(client, recall):
    def newsroom(number):
        if number < 6:
            upload(client, {"id": f"new-{number}", "title": f"Rovers win {'again ' * number}"})
            report(client, "click", f"hotels-{number}", 30)

    found = pages(client, newsroom, history=HISTORY, k=45, recall=recall)
    served = Counter(id_ for page in found for id_ in page)
    assert (len(served), max(served.values())) == (400 - len(HISTORY) + 5, 1)
    assert {len(page) for page in found[:-1]} == {45}


def test_a_muted_word_takes_its_other_forms_out_of_keywords_and_titles(client):
    history = [{"title": "The strikers sign", "abstract": "Rovers paid"}]
    upload(client, {"id": "a", "title": "Tenants withhold rent"}, {"id": "b", "title": "A renter"})
    asked = {"history": history, "candidates": ["a", "b"]}
    answer = post(client, "/explain", **asked, mute=["rents", "the striker signs", "pay"])
    assert [keyword["word"] for keyword in answer["history"][0]["keywords"]] == ["Rovers"]
    assert ids(answer) == ["b"]


def test_a_muted_word_is_no_keyword_and_in_no_title(client):
    history = [{"title": "Rovers' striker signs", "abstract": "ROVERS paid"}]
    upload(client, {"id": "a", "title": "Drovers return"}, {"id": "b", "title": "“ROVERS’s” year"})
    answer = post(client, "/explain", history=history, mute=["rovers", "Striker signs"], k=1000)
    assert [keyword["word"] for keyword in answer["history"][0]["keywords"]] == ["paid"]
    assert "a" in ids(answer)
    assert "b" not in ids(answer)
    assert not any("Rovers" in item["title"] for item in answer["items"])
    unmuted = post(client, "/explain", history=["b"], k=1)["history"][0]["keywords"]
    post(client, history=["b"], mute=["rovers", "year"])
    assert post(client, "/explain", history=["b"], k=1)["history"][0]["keywords"] == unmuted


@pytest.mark.parametrize("recall", ["sparse", "hybrid"])
def test_keyword_recall_follows_the_catalogue_and_is_joined_by_the_trending(start, recall):
    client = start(no_seed=True, duplicate_similarity=1)
    titles = {"match": "comet ferry", "hot": "cup final", "other": "wine", "late": "new comet"}
    upload(client, *({"id": id_, "title": titles[id_]} for id_ in ("match", "hot", "other")))
    asked = {"history": [{"title": "comet"}], "recall": recall, "k": 2}
    report(client, "click", "hot", 3)
    answer = post(client, **asked)
    assert (set(ids(answer)), answer["degraded"]) == ({"match", "hot"}, [])
    exact = post(client, history=asked["history"], candidates=ids(answer))
    assert {item["id"]: item["relevance"] for item in answer["items"]} == pytest.approx(
        {item["id"]: item["relevance"] for item in exact["items"]}
    )

    upload(client, {"id": "late", "title": titles["late"]}, {"id": "match", "title": "night ferry"})
    assert set(ids(post(client, **asked))) == {"late", "hot"}
    client.delete("/articles/late")
    answer = post(client, **asked)
    assert (len(answer["items"]), answer["degraded"]) == (2, ["too_few_keyword_matches"])
    assert 'degraded_total{reason="too_few_keyword_matches"} 1.0' in client.get("/metrics").text


def test_related_is_nearest_first_without_the_story_itself_and_obeys_the_rules(client):
    copy_of(client, "wine-1", "copy")
    items = client.get("/related/wine-1?k=1000").json()["items"]
    assert len(items) == 399
    assert [item["score"] for item in items] == sorted((i["score"] for i in items), reverse=True)
    twin = client.get("/related/wine-1?collapse_duplicates=false").json()["items"][0]
    assert (twin["id"], twin["score"]) == ("copy", pytest.approx(1, abs=1e-4))
    sport = [item["id"] for item in items if item["category"] == "sport"]
    assert (
        ids(client.get(f"/related/wine-1?categories=Sport&exclude={sport[0]}").json())
        == sport[1:11]
    )
