"""A read article is cited only when it is really like the item, and by words that name it."""

from types import SimpleNamespace

import numpy as np
import pytest

from model_store.tokens import GateInput
from service.recommend.citations import ALIKE
from service.recommend.likeness import Sample
from service.recommend.subjects import Usage
from tests.servers import post, report, upload

READ = {"id": "read", "title": "The header of Saltgate Rovers", "category": "sport"}
ITEM = {"id": "item", "title": "A header of the Saltgate Rovers", "category": "sport"}
NAMED = {"kind": "read_about", "article_id": "read", "words": ["Saltgate Rovers"]}


@pytest.fixture
def client(start):
    client = start(token_secret="s" * 32, duplicate_similarity=0.9999)
    upload(client, READ, ITEM)
    return client


def reasons(client, item="item", **query):
    return post(client, "/explain", **{"candidates": [item]} | query)["items"][0]["reasons"]


def cited(client, item="item", **query):
    given = reasons(client, item, **query)
    return [reason["article_id"] for reason in given if reason["kind"] == "read_about"]


def test_the_article_that_is_alike_is_cited_by_the_name_around_its_keyword(client):
    text = "because you read about Saltgate Rovers"
    assert reasons(client, history=["wine-1", "read", "hotels-2"]) == [NAMED | {"text": text}]
    assert cited(client, "astronomy-2", history=["read"]) == []
    assert cited(client, "read", history=["read"]) == []
    assert cited(client, history=["read"], ranker="newest") == []


def test_with_no_keyword_that_is_a_name_or_a_topic_the_headline_is_cited(client):
    headline = NAMED | {"words": [], "text": f"because you read “{READ['title']}”"}
    assert reasons(client, history=["read"], encoder="pooled") == [headline]
    upload(client, *(article | {"title": article["title"].lower()} for article in (READ, ITEM)))
    assert reasons(client, history=["read"]) == [headline | {"text": headline["text"].lower()}]


def test_a_keyword_whose_articles_are_all_alike_is_a_topic(start, bundle):
    client = start(no_seed=True)
    others = [a for a in bundle.articles() if "ferr" not in f"{a.title} {a.abstract}".lower()]
    upload(client, *(article.model_dump(mode="json") for article in others[::4]))
    titles = (f"{before} ferry {after}" for before in ("The", "A") for after in ("is on", "is in"))
    upload(client, *({"id": f"f{n}", "title": title} for n, title in enumerate(titles)))
    assert reasons(client, "f1", history=["f0"])[0]["words"] == ["ferry"]


def test_a_full_history_must_match_an_item_with_an_abstract_more_closely(client, monkeypatch):
    monkeypatch.setattr("service.recommend.citations.BY_CHANCE", 5)
    full = ["wine-1"] * 49 + ["read"]
    assert cited(client, history=full) == ["read"]
    upload(client, ITEM | {"abstract": "A header."})
    assert cited(client, history=["read"]) == ["read"]
    assert cited(client, history=full) == []


def test_a_corrected_article_is_cited_by_its_new_words(client):
    for name in ("Rovers", "United"):
        titled = (each | {"title": each["title"].replace("Rovers", name)} for each in (READ, ITEM))
        upload(client, *titled)
        assert reasons(client, history=["read"])[0]["words"] == [f"Saltgate {name}"]


def test_an_article_given_inline_is_cited(client):
    assert cited(client, history=[READ | {"id": None}]) == [None]


def test_the_open_article_is_never_said_to_have_been_read(client):
    client.put("/rails/home", json={"public": True, "query": {"k": 400}}).raise_for_status()
    for page in (
        post(client, "/public/recommend", rail="home", current="read"),
        client.get("/public/rails/home?current=read").json(),
    ):
        assert not any("you read" in item["reason"] for item in page["items"])
        said = {item["id"]: item["reasons"][0]["kind"] for item in page["items"]}
        assert said["item"] == "related"
        assert "same_section" in said.values()
    assert cited(client, history=["read", "wine-1"], current="read") == []


def test_what_is_muted_dismissed_or_withdrawn_is_not_cited(client, clock):
    report(client, "click", "read", user_id="ada")
    assert cited(client, user_id="ada") == ["read"]
    assert cited(client, user_id="ada", mute=["the header"]) == []
    report(client, "dismiss", "read", user_id="ada")
    assert cited(client, user_id="ada") == []
    for withdrawn in ({"expires_at": clock.now - 1}, {"published_at": clock.now + 60}):
        upload(client, READ | withdrawn)
        assert cited(client, history=["read"]) == []


def test_nothing_is_cited_in_a_script_that_the_model_cannot_read(client):
    titles = {"a": "ฝนตกหนักทั้งคืน", "b": "ราคาทองขึ้นอีก"}
    upload(client, *({"id": id_, "title": t, "category": "thai"} for id_, t in titles.items()))
    assert cited(client, "b", history=["a"]) == []


def sample_of(vectors):
    """Also scales the vectors to a length of 1."""
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    keys, tokens = np.arange(len(vectors)), np.zeros((len(vectors), 1), int)
    columns = {"directions": vectors.__getitem__, "keys": keys}
    columns["gate_input"] = GateInput(tokens, tokens, keys).__getitem__
    columns |= {"vectors": vectors, "articles": SimpleNamespace(present=keys >= 0)}
    return Sample(SimpleNamespace(**columns))


def shared_neighbours(sample, ones, others):
    def of_pair(one, other):
        traits = (sample.traits(direction, np.zeros(0, int)) for direction in (one, other))
        return sample.shared_neighbours(*traits, sample.nearness(one @ other))

    return np.array([*map(of_pair, ones, others)])


@pytest.mark.parametrize("shared", [0, 3, 30])
def test_likeness_is_the_same_however_much_all_of_a_models_vectors_share(shared):
    rng = np.random.default_rng(0)
    subjects = rng.normal(size=(50, 256))[np.arange(1000) % 50]
    sample = sample_of(vectors := subjects + rng.normal(size=(1000, 256)) + shared)
    assert shared_neighbours(sample, vectors[:50], vectors[50:100]).min() > 0.8
    assert shared_neighbours(sample, vectors[:50], vectors[1:51]).max() < 0.2


def test_among_a_few_articles_only_a_close_pair_is_alike_and_not_merely_the_closest():
    vectors = np.random.default_rng(0).normal(size=(30, 100))
    vectors[1] += 1.5 * vectors[0]
    sample, (ones, others) = sample_of(vectors), np.triu_indices(30, 1)
    alike = shared_neighbours(sample, vectors[ones], vectors[others]) > ALIKE
    assert [*zip(ones[alike], others[alike], strict=True)] == [(0, 1)]


def test_a_model_that_finds_everything_alike_finds_no_neighbours(client):
    catalogue = client.engine._memory.site.catalogue
    assert cited(client, history=["read"]) == ["read"]
    catalogue.vectors[:] = catalogue.vectors[0]
    catalogue.remove([])  # as after any change
    assert cited(client, history=["read"]) == []


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Talks with the Supreme Court end badly, says O’Neill", {"Supreme Court", "O’Neill"}),
        ("Former Rovers striker also scores", set()),
        ("Why The Ferry Also Sank Near Saltgate", set()),
        ("Fears grow as Turkish troops advance", set()),
        ("Новые переговоры начнутся в Женеве", {"Женеве"}),
    ],
)
def test_a_name_is_capitalised_where_other_words_are_not(text, names):
    assert Usage.of([text]).names == names


def test_a_given_name_alone_does_not_name_two_people(client):
    upload(
        client,
        ITEM | {"title": "The header of Saltgate Town"},
        {"id": "other", "title": "Night trains return to Saltgate"},
    )
    assert reasons(client, history=["read"])[0]["words"] == []
