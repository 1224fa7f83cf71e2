"""A reason is true, and is given only if the ranker rewards it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from model_store.feed.counts import DAY, HALF_LIVES, HOUR
from service.recommend.citations import Ties
from service.recommend.reasons import WINDOWS, Facts, _at_least_within, reasons_for
from service.recommend.sentences import Sentences
from tests.servers import ids, post, report

ENGLISH = Sentences().language("en")


def reason(facts, source="personal", **terms):
    return ENGLISH.worded(reasons_for({"source": source, "terms": terms}, facts))["reason"]


def reason_for(client, article_id, **query):
    answer = post(client, "/explain", k=1000, collapse_duplicates=False, **query)
    return answer["items"][ids(answer).index(article_id)]["reason"]


def test_a_citation_comes_before_what_others_read_and_in_place_of_the_section():
    citation = {"kind": "read_about", "article_id": "a", "words": ["Rovers", "derby"]}
    facts = Facts(Ties(citation, in_read_section=True), widely_read_in="day")
    assert reason(facts, interest=1, readers_8h=2) == (
        "because you read about Rovers and derby; widely read in the last day"
    )


def test_a_section_is_a_reason_only_if_it_was_read_and_is_rewarded():
    assert reason(Facts(Ties(in_read_section=True)), variety=1) == "from a section that you read"
    assert reason(Facts(Ties(in_read_section=True)), interest=-1) == "also on this site"
    assert reason(Facts(Ties(in_current_section=True)), variety=1) == "from the same section"
    assert reason(Facts(), variety=1) == "also on this site"


def test_a_pairing_is_put_down_to_reading_only_if_there_was_some():
    assert "you read" in reason(Facts(Ties(has_read=True), paired=9), pairing=1)
    assert "you read" not in reason(Facts(paired=9), pairing=1)


def test_a_fact_that_the_ranker_does_not_weigh_is_no_reason():
    facts = Facts(age=60, widely_read_in="hour", readers=9, chosen=9, read_next=9)
    assert reason(facts, trend=0, freshness=0) == "also on this site"
    assert reason(facts, age=1) == "just published"
    assert reason(facts, age=1, most_read=1, read_next=1) == (
        "often read next; widely read in the last hour"
    )
    assert reason(facts, "pinned", age=1) == "chosen by the editors"


def test_one_reader_makes_nothing_often_or_widely_read():
    facts = Facts(readers=1, chosen=1, read_next=1)
    assert reason(facts, readers_8h=1, appeal=1, read_next=1) == "also on this site"


@pytest.mark.parametrize(
    ("age", "words"),
    [
        (59 * 60, "just published"),
        (HOUR, "new in the last day"),
        (1.9 * DAY, "new in the last week"),
        (40 * DAY, "also on this site"),
    ],
)
def test_an_article_is_called_new_for_no_longer_than_it_is(age, words):
    assert reason(Facts(age=age), age=1) == words


@given(st.lists(st.tuples(st.floats(0, 10 * DAY), st.integers(1, 100_000)), min_size=1))
def test_no_window_is_credited_with_more_readers_than_it_had(crowds):
    ages, sizes = np.array(crowds).T
    counts = np.exp2(-ages / np.array([*HALF_LIVES.values()])[:, None]) @ sizes[:, None]
    for seconds, (least,) in zip(WINDOWS.values(), _at_least_within(counts), strict=True):
        assert least <= sizes[ages <= seconds].sum() + 1e-3


def test_a_crowd_is_said_to_have_come_when_it_did(client, clock):
    report(client, "click", "wine-3", times=2000)
    began, said = clock.now, []
    for hours in (0.2, 1.1, 5.1, 24.1, 169):
        clock.now = began + hours * HOUR
        said.append(reason_for(client, "wine-3", ranker="most_read"))
    assert said[:4] == [
        f"widely read in the last {window}" for window in ("hour", "few hours", "day", "week")
    ]
    assert "widely" not in said[4]


def test_a_few_readers_of_a_busy_site_are_not_wide(client):
    report(client, "click", "wine-3", times=2000)
    report(client, "click", "wine-4", times=5)
    assert reason_for(client, "wine-4", ranker="most_read") == "read by others lately"


def test_an_empty_catalogue_is_explained(start):
    assert post(start(no_seed=True), "/explain", history=[{"title": "Comet"}])["items"] == []
