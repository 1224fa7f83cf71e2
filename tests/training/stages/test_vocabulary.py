from dataclasses import replace

import pytest

from gateformer.wire.article import Article
from model_store.bundle import ENCODINGS, Bundle, Manifest
from model_store.config import Architecture
from model_store.tokens import SELECTABLE, ArticleTokenizer
from model_store.writer import _article_encoder
from training import fit
from training.recipe import MULTILINGUAL_BACKBONE as MULTILINGUAL
from training.stages.backbone import with_frozen_mft
from training.stages.languages import everyday_words
from training.stages.vocabulary import backbone_warning, common_words

PORTUGUESE = "A câmara de {} aprova o orçamento para a travessia do estuário"
RUSSIAN = "Городской совет {} утвердил бюджет переправы"


def titled(*titles):
    return [Article(id=str(number), title=title) for number, title in enumerate(titles)]


def test_the_demo_loses_its_grammar_and_keeps_its_topics(bundle):
    common, articles = set(bundle.config.common_words), [*bundle.articles()]
    assert {"the", "a", "of", "and"} <= common
    assert not common & {"wine", "ferry", "sea", "harrowmere", *bundle.config.categories}
    for article, roles in zip(articles, bundle.array(ENCODINGS)["roles"], strict=True):
        row = zip(bundle.tokenizer.pieces(article), roles, strict=False)
        assert not common & {piece.word.casefold() for piece, role in row if role == SELECTABLE}


def test_a_linking_word_is_common_sooner_than_a_name_a_noun_or_a_long_word(bundle):
    rare = [f"x{number}" for number in range(960)]
    articles = titled(*["Não chegam ao Rio sem mar, não mesmo"] * 40, *rare)
    counted = set(common_words(bundle.tokenizer, articles)) - everyday_words(articles)
    assert counted == {"não", "ao", "sem"}
    assert {"rio", "mar"} <= {*common_words(bundle.tokenizer, articles[:500])}
    assert "chegam" in common_words(bundle.tokenizer, articles[:200])


def test_twenty_articles_on_one_topic_keep_it_and_lose_their_grammar(bundle):
    common = {*common_words(bundle.tokenizer, titled(*(f"The wine of {n}" for n in range(20))))}
    assert {"the", "of", "also", "it’s"} <= common
    assert "wine" not in common


def test_a_retrain_renews_the_common_words_only_once_they_are_stale(bundle):
    articles = [*bundle.articles()]
    signed = titled(*["Gazette: the wine"] * 100)
    model, _ = with_frozen_mft(bundle, Architecture(), (), articles + signed)
    assert "gazette" in common_words(bundle.tokenizer, articles + signed)
    assert model.config.common_words == bundle.config.common_words

    config = replace(bundle.config, common_words=())
    small = Bundle(bundle.path, bundle.manifest.model_copy(update={"config": config}))
    model, _ = with_frozen_mft(small, Architecture(), (), articles + signed)
    assert {"gazette", "the"} <= {*model.config.common_words}


def test_other_common_words_make_another_article_encoder(bundle):
    model, tokenizer = with_frozen_mft(bundle, Architecture(), (), [*bundle.articles()])
    assert _article_encoder(model, tokenizer) == bundle.manifest.article_encoder
    model.config = replace(model.config, common_words=("wine",))
    assert _article_encoder(model, tokenizer) != bundle.manifest.article_encoder


def test_a_format_1_bundle_keeps_its_rule_for_keywords_until_it_is_retrained(bundle):
    manifest = bundle.manifest.model_dump(exclude={"config": {"common_words"}})
    old = Bundle(bundle.path, Manifest.model_validate(manifest))
    assert old.tokenizer.gate_input(titled("The ferry")).roles[0, 0] == SELECTABLE
    _, tokenizer = with_frozen_mft(old, Architecture(), (), [*bundle.articles()])
    assert tokenizer.gate_input(titled("The ferry")).roles[0, 0] != SELECTABLE


@pytest.mark.parametrize("title", [PORTUGUESE, RUSSIAN], ids=["split", "unknown"])
def test_titles_in_another_language_are_noticed_and_a_few_are_not(bundle, title):
    english = [*bundle.articles()]
    foreign = titled(*(title.format(number) for number in range(100)))
    assert backbone_warning(bundle.tokenizer, english + foreign[:5]) is None
    assert f"--backbone {MULTILINGUAL}" in backbone_warning(bundle.tokenizer, english + foreign)


def test_a_multilingual_vocabulary_may_split_words_but_not_lack_their_script(bundle):
    config = replace(bundle.config, backbone=replace(bundle.config.backbone, vocabulary=250_000))
    tokenizer = ArticleTokenizer(bundle.tokenizer.tokenizer, config)
    assert backbone_warning(tokenizer, titled(*[PORTUGUESE] * 9)) is None
    assert MULTILINGUAL not in backbone_warning(tokenizer, titled(*[RUSSIAN] * 9))


def test_fit_warns_before_and_after_training_and_draws_no_bars_in_a_log(recipe, tmp_path, capsys):
    titles = [PORTUGUESE.format(place) for place in range(30)]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(article.to_json() for article in titled(*titles)))
    fit.main(f"--articles {tmp_path}/a.jsonl --config {recipe} --out {tmp_path}/m".split())
    out, err = capsys.readouterr()
    assert all(f"--backbone {MULTILINGUAL}" in part for part in out.split("\nWrote "))
    assert "gateformer: done in" in err
    assert "\r" not in out + err
