from gateformer.demo.newspaper import stories
from tests.training.stages.test_vocabulary import titled
from training.stages.languages import OTHER, everyday_words, languages

ENGLISH = [story.title for story in stories()]
TITLES = {
    "de": "Bund will mehr Geld für die Bahn",
    "fr": "Le maire face à la crise du logement",
    "es": "El gobierno aprueba la ley de la vivienda",
    "nl": "Kabinet valt over asiel",
    "zh": "政府宣布新的住房政策",
    "ru": "Городской совет утвердил бюджет",
    OTHER: "สภาเมืองอนุมัติงบประมาณ",
    "en": "Kylian Mbappé joins Real Madrid",
}


def test_each_language_is_found_with_its_share_even_one_that_has_no_list():
    assert languages(titled(*[*TITLES.values()] * 3)) == dict.fromkeys(TITLES, 1 / 8)


def test_names_jargon_numbers_and_a_few_foreign_titles_leave_a_site_english():
    odd = ["Ozempic, Wegovy rivals", "Kubernetes CSI sidecar autoscaling", "2049"] * 9
    assert [*languages(titled(*ENGLISH[:30], *odd, *[TITLES["de"]] * 4))] == ["en"]
    assert languages(titled("2049")) == {}


def test_small_languages_matter_together_and_bring_no_everyday_words():
    articles = titled(*ENGLISH[:34], *[TITLES[name] for name in ("de", "fr", "es")] * 2)
    assert languages(articles) == {"en": 0.85, OTHER: 0.15}
    assert everyday_words(articles) & {"the", "und", "les"} == {"the"}


def test_one_article_is_enough_for_a_site_that_has_no_other():
    words = everyday_words(titled(TITLES["de"]))
    assert {"für", "die", "auch"} <= words
    assert not {"bahn", "the"} & words
