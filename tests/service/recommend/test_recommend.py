import numpy as np
import pytest

from gateformer.wire.schemas import Recommendations
from model_store.bundle import WEIGHTS
from model_store.networks.networks import Networks
from tests.servers import ids, post, upload
from training.corpus import Corpus
from training.data.mind import read_split

HISTORY = ["football-1", "astronomy-2", "baking-3"]
ENCODERS = ["gateformer", "pooled"]


def scores(answer):
    return {item["id"]: item["score"] for item in answer["items"]}


@pytest.mark.parametrize("encoder", ENCODERS)
def test_relevance_is_what_training_computes(start, either_bundle, split, encoder):
    client, data = start(model=either_bundle.path, runtime="torch"), read_split(split)
    model = Networks.load(either_bundle.config, either_bundle.path / WEIGHTS)
    corpus = Corpus(data, model, either_bundle.tokenizer)
    corpus.encode(np.arange(len(data.articles)))
    for row, expected in enumerate(corpus.relevance(getattr(corpus, encoder), np.arange(8))):
        history, slate = (
            [data.articles[i].id for i in c[row]] for c in (data.histories, data.slates)
        )
        answer = post(client, history=history, candidates=slate, k=100, encoder=encoder)
        assert scores(answer) == pytest.approx(dict(zip(slate, expected, strict=True)), abs=1e-3)


def test_the_default_is_the_best_unread_articles(client):
    answer = post(client, history=HISTORY, collapse_duplicates=False)
    Recommendations.model_validate(answer)
    everything = post(client, history=HISTORY, k=1000, collapse_duplicates=False)
    assert len(everything["items"]) == 400 - len(HISTORY)
    assert not set(HISTORY) & set(ids(everything))
    assert ids(answer) == sorted(scores(everything), key=scores(everything).get, reverse=True)[:10]
    assert {item["source"] for item in answer["items"]} == {"personal"}


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_inline_article_counts_as_the_stored_one(client, encoder):
    inline = client.get("/articles/astronomy-2").json()
    del inline["id"]
    asked = {"candidates": ["wine-1", "tennis-2", "physics-4"], "encoder": encoder}
    given = post(client, history=[HISTORY[0], inline, HISTORY[2]], **asked)
    assert scores(given) == pytest.approx(scores(post(client, history=HISTORY, **asked)), abs=1e-4)


def test_unknown_ids_are_listed_and_use_none_of_the_fifty_places(client):
    padded = post(client, history=[*HISTORY, *(f"gone-{n}" for n in range(60))])
    assert padded["items"] == post(client, history=HISTORY)["items"]
    assert len(padded["unknown_ids"]) == 60


def test_only_the_newest_fifty_are_read_but_all_count_as_read(client):
    newest = ["wine-1", "tennis-2"] * 25
    best = ids(post(client, history=newest))
    assert ids(post(client, history=[best[0], *newest]))[0] != best[0]
    asked = {"candidates": best}
    assert scores(post(client, history=[best[0], *newest], **asked)) == scores(
        post(client, history=newest, **asked)
    )


def test_a_repeated_id_counts_each_time(client):
    once, twice = (
        post(client, history=h, candidates=["wine-1"]) for h in (HISTORY, [*HISTORY, HISTORY[0]])
    )
    assert scores(once) != scores(twice)


@pytest.mark.parametrize("history", [[], ["gone"], [{"title": "?!"}]])
def test_nothing_usable_gives_a_list_that_is_marked_as_not_personal(client, history):
    items = post(client, history=history)["items"]
    assert len(items) == 10
    assert {(item["source"], item["relevance"]) for item in items} == {("fresh", 0)}


def test_candidates_skip_the_read_rule_unless_it_is_named_and_list_what_is_dropped(client):
    asked = {"history": HISTORY, "candidates": [HISTORY[0], "wine-1", "wine-1", "wine-2", "gone"]}
    answer = post(client, **asked, exclude=["wine-2"])
    assert sorted(ids(answer)) == [HISTORY[0], "wine-1"]
    assert answer["unknown_ids"] == ["gone"]
    assert answer["dropped"] == [
        {"id": "gone", "reason": "unknown"},
        {"id": "wine-2", "reason": "excluded"},
    ]
    assert {"id": HISTORY[0], "reason": "read"} in post(client, **asked, exclude_read=True)[
        "dropped"
    ]
    assert post(client, history=HISTORY, candidates=[])["items"] == []


def test_a_tie_does_not_follow_the_order_of_the_candidates(client):
    candidates = [f"wine-{number}" for number in range(1, 9)]
    assert ids(post(client, candidates=candidates)) == ids(
        post(client, candidates=candidates[::-1])
    )


def test_an_edit_to_a_read_article_is_not_hidden_by_the_reader_cache(client):
    asked = {"history": ["mine"], "candidates": ["wine-1"]}
    upload(client, {"id": "mine", "title": "Rovers win the cup"})
    before = scores(post(client, **asked))
    upload(client, {"id": "mine", "title": "A comet passes the harbour"})
    assert scores(post(client, **asked)) != before


@pytest.mark.parametrize(
    "change",
    [
        {"mute": ["rovers"]},
        # So long a title leaves the category out of the gate's tokens.
        {"history": [{"title": "Rovers win " * 20, "category": "food"}]},
    ],
    ids=["a muted word", "another category"],
)
def test_the_reader_cache_tells_apart_histories_with_the_same_tokens(start, change):
    cached, uncached = start(), start(reader_cache=0)
    asked = {
        "history": [{"title": "Rovers win " * 20, "category": "sport"}],
        "candidates": ["wine-1"],
    }
    before = scores(post(cached, **asked))
    after = scores(post(cached, **asked | change))
    assert before != after == scores(post(uncached, **asked | change))


def test_an_empty_catalogue_gives_an_empty_list(start):
    client = start(no_seed=True)
    for recall in ("dense", "sparse"):
        assert (
            post(client, "/explain", history=[{"title": "Rovers win"}], recall=recall)["items"]
            == []
        )
    assert post(client)["next_cursor"] is None


def test_a_second_page_costs_no_inference_unless_the_cache_is_off(start):
    for size, misses in ((10, 1), (0, 2)):
        client = start(reader_cache=size)
        post(client, history=HISTORY, cursor=post(client, history=HISTORY)["next_cursor"])
        assert f"gateformer_reader_cache_misses_total {misses}.0" in client.get("/metrics").text
