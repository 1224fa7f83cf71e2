"""Reasons in the reader's language, or in the site's own words."""

import tomllib

import pytest

from gateformer.errors import InputError
from service.recommend.sentences import SHIPPED, Sentences
from tests.servers import post

TABLES = tomllib.loads(SHIPPED.read_text("utf-8"))
SENTENCES = Sentences()


def cite(headline, *words, language="en", sentences=SENTENCES):
    reason = {"kind": "read_about", "words": words, "headline": headline}
    return sentences.language(language).worded([reason])["reason"]


def own(tmp_path, text):
    (path := tmp_path / "own.toml").write_text(text, "utf-8")
    return path


@pytest.mark.parametrize("language", TABLES)
def test_every_language_has_every_sentence_and_its_parts(language):
    assert TABLES[language].keys() == TABLES["en"].keys()
    assert all(TABLES[language].values())
    assert "Ferry" in cite("Ferry", language=language)
    assert all(word in cite("", "Ada", "Bo", language=language) for word in ("Ada", "Bo"))
    followed = SENTENCES.language(language).worded([{"kind": "followed", "name": "Ada"}])
    assert "Ada" in followed["reason"]


@pytest.mark.parametrize(
    ("tag", "table"),
    [
        *{"pt-br": "pt-BR", "pt-PT": "pt", "DE_ch-1996": "de", "no": "nb", "nb-NO": "nb"}.items(),
        *{"zh-Hant-HK": "zh-Hant", "zh-TW": "zh-Hant", "zh-Hans-HK": "zh", None: "en"}.items(),
    ],
)
def test_a_tag_finds_the_nearest_language(tag, table):
    said = SENTENCES.language(tag).worded([{"kind": "section"}])["reason"]
    assert said == TABLES[table]["section"]


def test_a_headline_stays_text_and_a_long_one_is_cut_between_words():
    assert cite(r"{words} {0} \1 <b>") == r"because you read “{words} {0} \1 <b>”"
    assert cite("ferry " * 40) == f"because you read “{' '.join(['ferry'] * 11)}…”"
    assert cite("น้ำ" * 99).endswith("น้ำ…”")


def test_a_headline_cannot_reorder_the_sentence_around_it():
    assert cite("\u202eFerry\u2069") == "because you read “Ferry”"
    assert cite("עכשיו!") == "because you read “\u2068עכשיו!\u2069”"
    assert cite("Ferry!", language="ar").endswith("«\u2068Ferry!\u2069»")


def test_every_route_that_explains_takes_a_language_and_a_rail_has_a_default(start, tmp_path):
    client = start(token_secret="s" * 32, sentences=own(tmp_path, '[de-CH]\nother = "Grüezi"'))
    query = {"k": 1, "ranker": "most_read", "language": "da"}
    client.put("/rails/home", json={"public": True, "query": query}).raise_for_status()

    def items(**language):
        yield from post(client, "/explain", rail="home", **language)["items"]
        yield from post(client, "/public/recommend", rail="home", **language)["items"]
        yield from client.get("/public/rails/home", params=language).json()["items"]

    assert [item["reason"] for item in items()] == [TABLES["da"]["other"]] * 3
    assert [item["reason"] for item in items(language="de-CH")] == ["Grüezi"] * 3
    for item in items(language="is"):
        assert (item["reason"], item["reasons"]) == ("", [{"kind": "other", "text": ""}])
    assert client.get("/public/rails/home?language=in+Danish").status_code == 422


def test_a_site_may_reword_or_silence_a_sentence_and_keeps_the_others(tmp_path):
    sentences = Sentences(own(tmp_path, '[en]\nread_about = "more on {words}"\nsection = ""'))
    assert cite("", "Ada", language="en-GB", sentences=sentences) == "more on Ada"
    both = [{"kind": "section"}, {"kind": "read_next"}]
    assert sentences.language("en").worded(both)["reason"] == "often read next"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[en", "cannot read .*own.toml"),
        ("[en]\nother = 7", "en.other: .*string"),
        ('["in Danish"]', "in Danish"),
        ('[en]\notehr = "a"', r"\[en\] has no use for otehr"),
        ('[da]\nread_about = "om {word}"', r"read_about cannot hold \{word\}; it takes \{words\}"),
        ('[is]\nother = "a"', r"\[is\] is a new language, and lacks and, between"),
    ],
)
def test_a_fault_in_a_sites_sentences_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Sentences(own(tmp_path, text))


def test_a_fault_in_them_stops_the_service_from_starting(start, tmp_path):
    with pytest.raises(InputError, match="--sentences: cannot read"):
        start(sentences=tmp_path / "missing.toml")
