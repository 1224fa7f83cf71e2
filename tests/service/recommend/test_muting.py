from service.recommend.muting import muted_characters


def muted(text, *mute, before=100):
    (mask,) = muted_characters([(text, before)], mute, ["en"])
    return "".join("_" if hidden else each for each, hidden in zip(text, mask, strict=True))


def test_muted_words_are_marked_where_they_stand_in_the_text_as_it_was_written():
    assert muted("ﬁne Fer\xadries, ＡＩ", "ferry", "ai") == "ﬁne ________, __"
    assert muted("東京都と京都のｶﾞｽ", "京都", "ガス") == "東京都と__の___"


def test_the_longest_phrase_is_marked_even_if_it_ends_after_the_last_keyword():
    text = "one two three four five six seven eight"
    assert muted(text, "one", "one twos", before=3).startswith("_______ three")
    assert muted(text, text.removesuffix(" eight"), before=3) == "_" * 33 + " eight"


def test_a_phrase_of_nothing_but_marks_mutes_nothing():
    assert muted("عاجل", "ـــ") == "عاجل"
