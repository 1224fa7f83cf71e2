import numpy as np
import pytest

from gateformer.wire.article import moment
from service.ranking import page
from tests.servers import ids, post, report, upload

HOUR = 3600


@pytest.fixture
def client(start):
    return start(no_seed=True, duplicate_similarity=0.1)  # all is close in meaning


def units(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def dated(id_, title, seconds, **fields):
    return {"id": id_, "title": title, "published_at": moment(seconds).isoformat(), **fields}


def test_a_follow_up_or_another_edition_is_never_hidden_and_waits_for_the_next_page(client, clock):
    for first, then, hours in [
        ("Boil water notice issued", "Boil water notice lifted", 1),
        ("Mayor resigns over harbour deal", "Correction: Mayor resigns over harbour deal", 1),
        ("Rovers beat United", "United beat Rovers", 1),
        ("พยากรณ์อากาศวันพุธ", "พยากรณ์อากาศวันพฤหัสบดี", 1),
        ("Lottery results", "Lottery results", 7 * 24),
        ("今日の天気", "今日の天気", 24),
        ("Long " * 60 + "open", "Long " * 60 + "shut", 1),
    ]:
        read = dated("read", first, clock.now - hours * HOUR)
        upload(client, read, dated("next", then, clock.now))
        report(client, "dismiss", "read", user_id="ada")
        for asked in ({"history": ["read"]}, {"history": [read]}, {"user_id": "ada"}):
            assert ids(post(client, **asked)) == ["next"], (then, asked)
        assert ids(client.get("/related/read").json()) == ["next"]
        one = post(client)
        two = post(client, cursor=one["next_cursor"])
        assert (len(ids(one)), {*ids(one), *ids(two)}) == (1, {"read", "next"})
        assert two["next_cursor"] is None
        ranked = post(client, candidates=["read", "next"], collapse_duplicates=True)
        assert [entry["reason"] for entry in ranked["dropped"]] == ["similar"]


def test_the_same_words_are_one_story_however_far_apart_the_vectors(start, clock):
    client = start(no_seed=True, duplicate_similarity=1)
    upload(
        client,
        dated("read", "Rovers reach the cup final", clock.now - 3 * HOUR, category="sport"),
        dated("wire", "ROVERS reach the “Cup Final”!", clock.now, abstract="A comet and wine."),
        {"id": "undated", "title": "Rovers reach the cup final", "category": "food"},
        *({"id": signs, "title": signs} for signs in ("🎉", "🔥")),
    )
    assert sorted(ids(post(client, history=["read", "🎉"]))) == ["🔥"]
    assert (len(ids(whole := post(client, exclude=["🎉"]))), whole["next_cursor"]) == (2, None)


def test_an_undated_series_goes_by_when_it_was_stored(client, clock):
    upload(client, {"id": "last", "title": "Lottery results"})
    clock.now += 7 * 24 * HOUR
    upload(client, {"id": "this", "title": "Lottery results"})
    assert ids(post(client, history=["last"])) == ["this"]


@pytest.mark.parametrize("pinned", [False, True])
def test_a_live_blog_comes_again_only_with_a_new_headline_and_a_later_time(client, clock, pinned):
    def send(title, updated):
        clock.now += HOUR
        upload(client, {"id": "live", "title": title, "updated_at": updated or clock.now - 600})
        return ids(post(client, user_id="ada"))

    client.put("/pins", json={"pins": [{"article_id": "live", "position": 1}] * pinned})
    assert send("Storm: live", None) == ["live"]
    report(client, "click", "live", user_id="ada")
    assert send("STORM, live", None) == []
    assert send("Storms: live", clock.now - 600) == []
    clock.now += HOUR
    report(client, "click", "live", user_id="cy", at=clock.now - 60)
    clock.now -= HOUR
    assert send("Bridge closes: live", None) == ["live"]
    assert ids(post(client, user_id="cy")) == []  # read on the site, before the feed was
    assert send("Bridge closes: live", None) == ["live"]
    assert ids(post(client, user_id="ada", current="live")) == []
    report(client, "click", "live", user_id="ada")
    assert send("Bridge closes: live", None) == []
    assert client.put(
        "/articles", json={"articles": [client.get("/articles/live").json()]}
    ).is_success


def test_a_language_that_the_model_cannot_read_is_not_all_one_story(start):
    client = start(no_seed=True)
    titles = ["Πλημμύρα έκλεισε γέφυρα", "Κομήτης φάνηκε απόψε", "Εκλογές προκηρύχθηκαν πρόωρα"]
    upload(client, *({"id": str(n), "title": title} for n, title in enumerate(titles)))
    client.engine.follower.poll()
    vectors = units(client.engine.inspect(lambda catalogue: catalogue.vectors[:3]).result())
    assert (vectors @ vectors.T).min() > 0.9
    assert len(ids(post(client))) == 3
    upload(client, {"id": "copy", "title": "ΠΛΗΜΜΎΡΑ έκλεισε γέφυρα!"})
    assert sorted(ids(post(client, history=["0"]))) == ["1", "2"]
    report(client, "dismiss", "0", user_id="ada")
    assert sorted(ids(post(client, user_id="ada"))) == ["1", "2"]


def test_a_page_that_meets_too_many_duplicates_ends_early_and_says_so(start, monkeypatch):
    client = start(no_seed=True, duplicate_similarity=0.999)
    upload(client, *({"id": f"copy-{n}", "title": "ferry"} for n in range(100)))
    upload(client, {"id": "other", "title": "comet wine"})
    asked = {"boosts": [{"ids": ["other"], "weight": -99}]}
    assert len(ids(whole := post(client, **asked))) == 2
    monkeypatch.setattr(page, "MOST_PASSED", 4)
    assert len(ids(cut := post(client, **asked))) == 1
    assert (whole["degraded"], cut["degraded"]) == ([], ["too_many_duplicates"])
