import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gateformer.wire.article import Article
from gateformer.wire.schemas import Explanation
from model_store.bundle import ENCODINGS
from tests.servers import post

HISTORY = ["football-1", "astronomy-2", "baking-3", "football-1"]


@pytest.mark.parametrize("encoder", ["gateformer", "pooled"])
@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_contributions_and_baseline_sum_to_relevance(start, either_bundle, encoder, runtime):
    client = start(model=either_bundle.path, runtime=runtime)
    answer = post(client, "/explain", history=HISTORY, encoder=encoder)
    Explanation.model_validate(answer)
    plain = post(client, history=HISTORY, encoder=encoder)["items"]
    assert plain
    for item, same in zip(answer["items"], plain, strict=True):
        total = sum(part["value"] for part in item["contributions"]) + item["baseline"]
        assert total == pytest.approx(item["relevance"], abs=1e-3)
        assert {key: item[key] for key in same} == same
        assert {part["article_id"] for part in item["contributions"]} == set(HISTORY)
        assert all(
            (part["word"] is None) == (encoder == "pooled") for part in item["contributions"]
        )


def test_each_word_is_credited_with_its_own_tokens_and_the_largest_comes_first(client, bundle):
    articles = [Article(id="a", title="Ferry"), Article(id="b", title="Qzx")]  # 1 and 3 tokens
    history = [{"id": article.id, "title": article.title} for article in articles]
    rows = bundle.tokenizer.gate_input(articles)
    (read,) = client.engine.model.runtime.read([rows], split=True)
    vectors = bundle.array(ENCODINGS)["vector"] / bundle.config.width**0.5
    by_token = vectors @ bundle.weight("gateformer.head.weight") @ read.split.shares.T
    values = {article.id: row for article, row in zip(bundle.articles(), by_token, strict=True)}
    items = post(client, "/explain", history=history)["items"]
    assert items
    for item in items:
        parts = {
            (part["article_id"], part["word"]): part["value"] for part in item["contributions"]
        }
        first, *rest = values[item["id"]]
        assert parts == pytest.approx({("a", "Ferry"): first, ("b", "Qzx"): sum(rest)}, abs=1e-4)
        assert list(parts.values()) == sorted(parts.values(), reverse=True)


def test_the_baseline_holds_nothing_that_was_read(client, bundle):
    """Between two readers it differs by one factor, the gain, whatever the candidate."""
    candidates = ["wine-1", "tennis-2", "physics-3"]
    first, second = (
        {
            i["id"]: i["baseline"]
            for i in post(client, "/explain", history=h, candidates=candidates)["items"]
        }
        for h in (HISTORY, ["hotels-1"])
    )
    ratios = [first[id_] / second[id_] for id_ in candidates]
    assert ratios == pytest.approx([ratios[0]] * 3, rel=1e-3)


pieces = st.sampled_from(
    [
        "Rovers",
        "unheardofword",
        "O'Neill's",
        "café",
        "cafe\u0301",
        "3.5",
        "[SEP]",
        "😀",
        "İ",
        "東京",
    ]
)
texts = st.lists(pieces | st.text(st.characters(codec="utf-8"), max_size=4), max_size=8).map(
    " ".join
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(title=texts.filter(str.strip), category=texts, abstract=texts)
def test_keywords_are_whole_words_at_their_place_in_the_text(client, title, category, abstract):
    article = {"title": title, "category": category, "abstract": abstract}
    (read,) = post(client, "/explain", history=[article], k=1)["history"]
    for keyword in read["keywords"]:
        text, start, end = article[keyword["field"]], keyword["start"], keyword["end"]
        assert keyword["word"] == text[start:end] != ""
        for outside, inside in (
            (text[:start][-1:], text[start]),
            (text[end : end + 1], text[end - 1]),
        ):
            joined = outside.isalnum() and inside.isalnum()
            assert not joined or any(
                unicodedata.name(c, "").split()[0] in UNSPACED for c in outside + inside
            )
    assert sum(keyword["weight"] for keyword in read["keywords"]) == pytest.approx(
        bool(read["keywords"]) * 1.0
    )


UNSPACED = {"CJK", "HIRAGANA", "THAI", "LAO", "KHMER", "MYANMAR"}


def test_the_pieces_of_one_word_are_one_keyword(client):
    (read,) = post(client, "/explain", history=[{"title": "… Qzxwv!"}])["history"]
    assert read["keywords"] == [
        {"word": "Qzxwv", "weight": pytest.approx(1), "field": "title", "start": 2, "end": 7}
    ]


def test_the_cost_follows_the_historys_real_shape(client):
    short, long = (post(client, "/explain", history=h)["cost"] for h in (HISTORY[:1], HISTORY))
    assert (short["kept_tokens"], long["kept_tokens"]) == (3, 12)
    assert (short["tokens"], long["tokens"]) == (30, 120)
    assert short["flops"] < long["flops"] < long["ungated_flops"]
