"""What is refused or cut, so that no request costs everyone."""

import orjson
import pytest
from fastapi import HTTPException
from hypothesis import given
from hypothesis import strategies as st

from service.api.http import transport
from service.catalogue import answers
from service.recommend import explanation
from service.recommend.readers import INLINE_TOKENS
from tests.servers import ids, post, upload

TEXT = st.text(',[{"\\a', max_size=8)
JSON = st.recursive(
    TEXT, lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXT, inner, min_size=1)
)


def values_in(value):
    inner = [] if isinstance(value, str) else value.values() if isinstance(value, dict) else value
    return sum(1 + values_in(each) for each in inner)


@given(st.lists(JSON, min_size=1))
def test_a_bodys_values_are_counted_whatever_its_strings_hold(value):
    transport._check_values(orjson.dumps(value), values_in(value))
    with pytest.raises(HTTPException, match="JSON values"):
        transport._check_values(orjson.dumps(value), values_in(value) - 1)


def test_each_refusal_names_its_limit(client, monkeypatch):
    def refusal(response):
        assert response.status_code == 422, response.text
        return response.json()["detail"]

    def asking(path="/recommend", **body):
        return refusal(client.post(path, json=body))

    assert "100000 JSON values" in asking(history=[{"title": "a", "tags": ["t"] * 100}] * 1000)
    assert "10000 ids" in asking(boosts=[{"ids": ["a"] * 5001, "weight": 1}] * 2)
    assert "1000 categories and tags" in asking(boosts=[{"tags": ["a"] * 501, "weight": 1}] * 2)
    assert "100 parameters" in refusal(client.get("/articles", params=dict.fromkeys(range(101), 1)))
    named = [{"id": f"{n}".ljust(2048, "x"), "title": "ferry comet wine"} for n in range(50)]
    assert "16 MiB" in asking("/explain", history=named, k=1000, collapse_duplicates=False)
    monkeypatch.setattr(answers, "MAX_ANSWER_BYTES", 1000)
    assert "smaller k" in asking(k=100)
    assert "smaller k" in refusal(client.get("/related/wine-1?k=100&collapse_duplicates=false"))


def test_a_public_rail_gives_reasons_where_the_contributions_would_be_too_large(start, monkeypatch):
    client = start(token_secret="s" * 32)
    client.put("/rails/home", json={"public": True}).raise_for_status()
    asked = {"rail": "home", "current": "wine-1"}
    reasons = [item["reason"] for item in post(client, "/explain", **asked)["items"]]
    monkeypatch.setattr(explanation, "VALUE_BYTES", answers.MAX_ANSWER_BYTES)
    assert client.post("/explain", json=asked).status_code == 422
    assert [i["reason"] for i in post(client, "/public/recommend", **asked)["items"]] == reasons


def test_a_phrase_is_muted_where_only_its_start_is_among_the_tokens_that_are_read(client):
    filler = ", " * (client.engine.bundle.config.tokens - 2)
    article = {"title": "wine", "abstract": f"{filler}comet ferry {'a ' * 9000}"}
    upload(client, article | {"id": "stored"})

    def keywords(item, *mute):
        answer = post(client, "/explain", history=[item], mute=["a", *mute], k=1)
        return {keyword["word"] for keyword in answer["history"][0]["keywords"]}

    for item in (article, "stored"):
        assert keywords(item, "comet wine") == {"wine", "comet"}
        assert keywords(item, "comet ferry a") == {"wine"}


def test_the_pooled_encoder_cuts_the_longest_inline_articles_and_says_so(client):
    def asking(words):
        long = [{"title": "wine " * n + "ferry " * (words - n)} for n in range(20)]
        history = [{"title": "comet " * 20}, *long]
        return post(client, history=history, encoder="pooled", collapse_duplicates=False)

    fitting = (INLINE_TOKENS - 20) // 20
    whole, cut = asking(fitting), asking(fitting + 30)
    assert (whole["degraded"], cut["degraded"]) == ([], ["inline_text_cut"])
    assert (len(ids(cut)), cut["items"]) == (10, whole["items"])
