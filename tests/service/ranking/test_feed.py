"""The feed as a reader gets it: rankers, what others read, our own pages, and variety."""

import math
from collections import Counter

import numpy as np
import pytest

from gateformer.wire.article import moment
from model_store.feed.counts import HOUR
from model_store.feed.weights import FEED
from service.ranking import sources
from tests.servers import ids, post, report, upload
from training import fit

HISTORY = ["football-1", "astronomy-2"]
OURS = {"request_id": "page"}


@pytest.fixture
def client(start, unfitted):
    return start(model=unfitted.path, duplicate_similarity=0.999)


def ago(clock, hours):
    return moment(clock.now - hours * HOUR).isoformat()


def dated(client, clock, **hours):
    for id_, age in hours.items():
        upload(client, {"id": id_, "title": f"Ferry {id_}", "published_at": ago(clock, age)})


def terms(client, **body):
    """Of every article, by id."""
    items = post(client, "/explain", **body, k=1000, collapse_duplicates=False)["items"]
    return {item["id"]: item["terms"] | {"score": item["score"]} for item in items}


def busy_site(client, clock, seed):
    rng, stock = np.random.default_rng(seed), client.get("/articles?limit=60").json()["articles"]
    upload(client, *(a | {"published_at": ago(clock, rng.uniform(0, 90))} for a in stock))
    events = [
        {
            "type": rng.choice(["click", "impression"]),
            "user_id": f"u{rng.integers(40)}",
            "article_id": stock[int(60 * rng.random() ** 3)]["id"],
            "at": ago(clock, rng.uniform(0, 6)),
            "request_id": rng.choice([None, "page"]),
            "position": int(rng.integers(1, 11)),
        }
        for _ in range(1500)
    ]
    post(client, "/events", events=events)


@pytest.mark.parametrize("ranker", ["feed", "relevance", "most_read", "newest"])
def test_a_score_is_relevance_plus_its_terms_and_orders_the_page(client, clock, ranker):
    busy_site(client, clock, 0)
    (most_read,) = ids(post(client, ranker="most_read", k=1))
    asked = {"user_id": "u1", "current": most_read, "ranker": ranker, "k": 30}
    items = post(client, "/explain", **asked)["items"]
    for item in items:
        assert item["score"] == pytest.approx(item["relevance"] + sum(item["terms"].values()))
    scores = [item["score"] for item in items]
    assert (
        scores
        == sorted(scores, reverse=True)
        == [i["score"] for i in post(client, **asked)["items"]]
    )
    used = {name for item in items for name, value in item["terms"].items() if value}
    assert bool(used) == (ranker != "relevance")
    assert ranker != "feed" or used >= FEED.keys() - {"relevance", "appeal", "pairing", "most_read"}


def test_trend_and_freshness_follow_uptake_and_age_and_are_zero_where_unused(client, clock):
    dated(client, clock, taken=0, ignored=12)
    events = [
        {"type": kind, "user_id": f"u{n}", "article_id": id_}
        for n in range(20)
        for kind, id_ in [("impression", "taken"), ("click", "taken"), ("impression", "ignored")]
    ]
    post(client, "/events", events=events)
    feed, plain = terms(client), terms(client, ranker="relevance")
    assert feed["taken"]["trend"] > 0 > feed["ignored"]["trend"]
    assert feed["taken"]["freshness"] == pytest.approx(2 * feed["ignored"]["freshness"])
    assert feed["ignored"]["freshness"] > 0
    assert plain["taken"]["trend"] == plain["taken"]["freshness"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_sources_find_what_scoring_every_article_would(client, clock, monkeypatch, seed):
    busy_site(client, clock, seed)
    asked = [{"user_id": f"u{n}"} for n in range(10)]
    asked += [{"ranker": ranker} for ranker in ("feed", "most_read", "newest")]
    whole = [ids(post(client, **body)) for body in asked]
    monkeypatch.setattr(sources, "SCORED_WHOLE_UP_TO", 0)
    found = [ids(post(client, **body)) for body in asked]
    assert found[10:] == whole[10:]
    assert sum(len({*a} & {*b}) for a, b in zip(found[:10], whole, strict=False)) >= 95


def test_the_boxes_are_the_same_for_everyone_but_for_what_they_have_read(client, clock):
    dated(client, clock, old=30, new=1, embargoed=-1, middle=7)
    for id_, readers in {"wine-1": 3, "old": 9, "hotels-1": 6}.items():
        report(client, "click", id_, readers)
    asked = {"k": 3, "collapse_duplicates": False}
    for history in ([], HISTORY):
        most_read = post(client, ranker="most_read", history=history, **asked)
        assert ids(most_read) == ["old", "hotels-1", "wine-1"]
        assert ids(post(client, ranker="newest", history=history, **asked)) == [
            "new",
            "middle",
            "old",
        ]
    assert ids(post(client, ranker="most_read", history=["old"], **asked))[0] == "hotels-1"
    assert client.post("/recommend", json={"ranker": "best"}).status_code == 422


def test_a_known_reader_gets_todays_news_before_the_archive(client, clock):
    stock = client.get("/articles?limit=400").json()["articles"]
    today = {article["id"] for article in stock[::10]}
    upload(
        client, *(a | {"published_at": ago(clock, 3 if a["id"] in today else 2000)} for a in stock)
    )
    feed, relevant = (ids(post(client, history=HISTORY, ranker=r)) for r in ("feed", "relevance"))
    assert today >= {*feed}
    assert not today >= {*relevant}


@pytest.mark.parametrize("fields", [{}, OURS])
@pytest.mark.parametrize("kind", ["click", "impression"])
def test_one_readers_thousand_events_count_as_three_do(client, clock, kind, fields):
    busy_site(client, clock, 0)
    report(client, kind, "wine-1", 3, "ada", **fields)
    before = terms(client, history=HISTORY)
    report(client, kind, "wine-1", 1000, "ada", **fields)
    assert terms(client, history=HISTORY) == before


def test_reloads_by_one_reader_put_nothing_in_anothers_feed(client):
    before = ids(post(client, history=HISTORY, k=1000))
    report(client, "click", before[200], 5, "ada")
    assert before[200] not in ids(post(client, history=HISTORY))


def test_our_own_pages_make_no_article_popular(client):
    report(client, "impression", "wine-1", 300, position=1, **OURS)
    report(client, "click", "wine-1", 30, position=1, **OURS)
    report(client, "click", "wine-2", 30)
    found = terms(client)
    assert found["wine-1"]["readers_8h"] == found["wine-1"]["featured"] == 0
    assert found["wine-2"]["readers_8h"] > 0 == found["wine-2"]["appeal"]


def test_what_a_reader_passed_over_sinks_for_them_alone(start, unfitted, either_store):
    client = start(model=unfitted.path, **either_store)
    best = ids(post(client, history=HISTORY))[0]
    report(client, "impression", best, 4, "ada")  # on the site's other pages
    assert terms(client, history=HISTORY, user_id="ada")[best]["passed_over"] == 0
    report(client, "impression", best, 4, "ada", **OURS)
    hers, his = (terms(client, history=HISTORY, user_id=name)[best] for name in ("ada", "bo"))
    assert hers["passed_over"] == pytest.approx(-4 * FEED["passed_over"] / FEED["relevance"])
    assert his["passed_over"] == 0
    assert best not in ids(post(client, history=HISTORY, user_id="ada", k=3))


def test_current_is_the_newest_of_the_history_and_is_never_returned(client):
    expected, read = post(client, history=HISTORY, current="wine-1")["items"], [*HISTORY, "wine-1"]
    assert post(client, history=read, current="wine-1")["items"] == expected
    on_it, after = terms(client, history=HISTORY, current="wine-1"), terms(client, history=read)
    for id_, found in after.items():
        assert found["similar"] == on_it[id_]["similar"]
        assert found["related"] == 0 != on_it[id_]["related"]
    plain = {"ranker": "relevance"}
    assert (
        post(client, history=HISTORY, current="wine-1", **plain)["items"]
        == (post(client, history=read, **plain)["items"])
    )
    assert "wine-1" not in ids(post(client, current="wine-1", exclude_read=False, k=1000))
    answer = post(client, current="wine-1", candidates=["wine-1", "wine-2"])
    assert answer["dropped"] == [{"id": "wine-1", "reason": "current"}]
    assert post(client, current="gone")["unknown_ids"] == ["gone"]


def test_what_others_read_next_follows_current(start, unfitted, either_store, clock, monkeypatch):
    monkeypatch.setattr(sources, "SCORED_WHOLE_UP_TO", 0)
    client = start(model=unfitted.path, **either_store)
    for reader, (following, hours) in enumerate([("tennis-1", 0.4)] * 6 + [("tennis-2", 0.6)] * 6):
        report(client, "click", "wine-1", 1, f"u{reader}", at=ago(clock, hours))
        report(client, "click", following, 1, f"u{reader}")
    for instance in (client, start(model=unfitted.path, **either_store)):
        found = terms(instance, current="wine-1")
        expected = math.log(1 + 6) * FEED["read_next"] / FEED["relevance"]
        assert found["tennis-1"]["read_next"] == pytest.approx(expected)
        assert found["tennis-2"]["read_next"] == 0  # that was a later visit
        assert ids(post(instance, current="wine-1"))[0] == "tennis-1"
    assert terms(client, history=["wine-1"])["tennis-1"]["read_next"] == 0


@pytest.mark.parametrize("categories", [True, False])
def test_variety_gives_a_lesser_interest_its_place(start, unfitted, recipe, tmp_path, categories):
    model = unfitted.path
    if not categories:
        bare = (a.model_copy(update={"category": ""}) for a in unfitted.articles())
        (articles := tmp_path / "articles.jsonl").write_bytes(b"\n".join(a.to_json() for a in bare))
        fit.main(
            f"--articles {articles} --config {recipe} --out {(model := tmp_path / 'm')}".split()
        )
    client = start(model=model)
    catalogue = client.engine.inspect(lambda catalogue: catalogue).result()
    topic = {id_: catalogue.topics[row] for id_, row in catalogue.row_of.items()}
    (main, _), (lesser, _) = Counter(topic.values()).most_common(2)
    mains, lessers = ([id_ for id_ in topic if topic[id_] == t] for t in (main, lesser))
    for id_ in mains[7:20]:
        report(client, "click", id_, 3)

    def places(**body):
        answer = post(client, history=mains[:7] + lessers[:3], collapse_duplicates=False, **body)
        return sum(topic[id_] == lesser for id_ in ids(answer))

    assert places(variety=0) < places(variety=1) == 3
    assert (
        post(client, history=HISTORY)["items"]
        == post(client, history=HISTORY, variety=0.5)["items"]
    )
