"""A reason is plain, repeats no word, and is true."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_store.feed.counts import DAY, HALF_LIVES, HOUR
from service.recommend import reasons
from service.recommend.reasons import WINDOWS, Facts, _at_least_within
from tests.servers import ids, post, report, upload

CLOSE = Facts(close=True)


def item(*words, source="personal", category="", **terms):
    """Each of the `words` is a word, its value and, if it matters, its article."""
    fields = ("word", "value", "article_id")
    parts = [{"article_id": "a"} | dict(zip(fields, word, strict=False)) for word in words]
    return {"source": source, "category": category, "contributions": parts, "terms": terms}


def reason(item, facts):
    parts = item["contributions"] or [{"word": None, "article_id": "a", "value": 0}]
    words, articles, values = ([p[key] for p in parts] for key in ("word", "article_id", "value"))
    return reasons.reason(item, facts, *reasons.matches(words, articles, np.array([values])))


def reason_for(client, article_id, **query):
    answer = post(client, "/explain", k=1000, collapse_duplicates=False, **query)
    return answer["items"][ids(answer).index(article_id)]["reason"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ([("Docker", 3), ("docker", 2), ("DOCKER's", 2)], "Docker"),
        ([("comets", 2), ("comet", 2), ("derby", 3), ("wine", 2)], "comets and derby"),
        ([("comet", 9), ("derby", 1)], "comet"),
        ([("comet", 3), ("derby", 2), ("derby", -2)], "comet"),
        ([("comet", 4), ("derby", 3, "b"), ("orbit", 2)], "comet and orbit"),
        ([(None, 9), ("comet", 1)], "comet"),
    ],
)
def test_it_names_the_words_that_add_most_once_each(words, named):
    assert reason(item(*words), CLOSE) == f"because you read about {named}"


def test_a_history_with_no_keywords_is_named_as_a_whole():
    assert reason(item((None, 1)), CLOSE) == "like articles that you read"


def test_a_history_that_lowers_the_score_is_no_reason():
    assert reason(item(("comet", 1), ("derby", -2)), CLOSE) == "something different"


def test_a_distant_match_gives_way_to_what_put_the_article_there():
    popular = item(("comet", 0.1), readers_8h=2)
    assert reason(popular, Facts(widely_read_in="day")) == "widely read in the last day"


def test_a_distant_match_from_a_section_that_was_read_says_only_that():
    assert reason(item(("comet", 1), category="science", variety=1), Facts()) == (
        "from a section that you read"
    )


def test_a_fact_that_the_ranker_does_not_weigh_is_no_reason():
    facts = Facts(age=60, widely_read_in="hour", readers=9, chosen=9, read_next=9)
    assert reason(item(trend=0, freshness=0), facts) == "something different"
    assert reason(item(age=1), facts) == "just published"
    assert reason(item(age=1, most_read=1, read_next=1), facts) == (
        "often read next; widely read in the last hour"
    )
    assert reason(item(source="pinned", age=1), facts) == "chosen by the editors"


def test_one_reader_makes_nothing_often_or_widely_read():
    terms = item(readers_8h=1, appeal=1, read_next=1)
    assert reason(terms, Facts(readers=1, chosen=1, read_next=1)) == "read by someone lately"


@pytest.mark.parametrize(
    ("age", "words"),
    [
        (59 * 60, "just published"),
        (HOUR, "new in the last day"),
        (1.9 * DAY, "published 1 day ago"),
        (40 * DAY, "published 40 days ago"),
    ],
)
def test_only_an_article_of_the_last_day_is_called_new(age, words):
    assert reason(item(age=1), Facts(age=age)) == words


@given(st.lists(st.tuples(st.floats(0, 10 * DAY), st.integers(1, 100_000)), min_size=1))
def test_no_window_is_credited_with_more_readers_than_it_had(crowds):
    ages, sizes = np.array(crowds).T
    counts = np.exp2(-ages / np.array([*HALF_LIVES.values()])[:, None]) @ sizes[:, None]
    for seconds in WINDOWS.values():
        assert _at_least_within(seconds, counts)[0] <= sizes[ages <= seconds].sum() + 1e-3


def test_a_crowd_is_said_to_have_come_when_it_did(client, clock):
    report(client, "click", "wine-3", times=2000)
    began, said = clock.now, []
    for hours in (0.2, 1.1, 5.1, 24.1, 169):
        clock.now = began + hours * HOUR
        said.append(reason_for(client, "wine-3", ranker="most_read"))
    assert said[:4] == [f"widely read in the last {window}" for window in WINDOWS]
    assert "widely" not in said[4]


def test_a_few_readers_of_a_busy_site_are_not_wide(client):
    report(client, "click", "wine-3", times=2000)
    report(client, "click", "wine-4", times=5)
    assert reason_for(client, "wine-4", ranker="most_read") == "read by others lately"


def test_only_the_closest_articles_are_put_down_to_the_history(client, clock):
    articles = client.get("/articles", params={"limit": 100}).json()["articles"]
    upload(client, *(article | {"published_at": clock.now - 60} for article in articles))
    asked = {"history": ["wine-1"], "candidates": [article["id"] for article in articles]}
    items = post(client, "/explain", k=100, **asked)["items"]
    items.sort(key=lambda item: -item["relevance"])
    personal = ["you read" in item["reason"] for item in items]
    assert personal[0]
    assert not any(personal[20:])
    assert all(item["reason"].endswith("just published") for item in items)


def test_an_empty_catalogue_is_explained(start):
    assert post(start(no_seed=True), "/explain", history=[{"title": "Comet"}])["items"] == []
