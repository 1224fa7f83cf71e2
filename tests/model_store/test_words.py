import string

from hypothesis import given
from hypothesis import strategies as st

from model_store.words import phrase, whole_word


@given(st.text(string.printable + "\x00\x1f\x7f"))
def test_plain_text_has_the_same_words_alone_as_beside_other_scripts(text):
    assert phrase(f"{text} E")[:-2] + "é " == phrase(f"{text} É")


@given(st.text(st.characters(max_codepoint=0x52F) | st.sampled_from("‑’…"), max_size=8))
def test_the_quick_ways_to_read_european_text_agree_with_the_general_one(text):
    assert phrase(text).split() == phrase(f"{text} 語").split()[:-1]


def test_headlines_that_differ_only_in_how_they_are_typed_are_one_phrase():
    assert phrase("KAPI İZMİR: ΟΔΟΣ, Straße") == phrase("kapı izmir οδός STRAS\xadSE")
    assert phrase("ｶﾞｽ عـاجِل") == phrase("ガス عاجل") != phrase("カス عاجل")


def test_a_token_belongs_to_the_word_that_a_reader_sees():
    def word(text, token):
        return text[slice(*whole_word(text, at := text.index(token), at + len(token)))]

    assert word("😀東京の天気", "京") == "東京"
    assert word("AIロボットを導入", "AI") == "AI"
    assert word("เตือนน้ำท่วม", "ท") == "ท่วม"
    assert word("Die Stadt\xadräte tagen", "räte") == "Stadt\xadräte"


def test_a_letter_keeps_no_more_marks_than_can_be_ordered_quickly():
    assert len(phrase("x" + "\u0301\u0316" * 10_000).strip()) == 1 + 30


def test_a_text_has_only_so_many_ligatures_spelled_out_and_keeps_its_other_words():
    assert phrase("㈱ ferry " * 30) == " 株 ferry" * 30 + " "
    assert phrase("\ufdfa" * 10_000 + "ferry") == phrase("\ufdfa" * 30 + " ferry")
