import random

from service.catalogue.concordance import Concordance

SAME = {"cup": "cup", "Cups": "cup", "final": "final", "día": "día"}


def concordance_of(*texts):
    index = Concordance()
    for row in range(len(texts)):
        index.add(row)
    index.update(texts.__getitem__, ["en"])
    return index


def test_it_finds_what_a_scan_finds_while_titles_come_change_and_go():
    draw, index, titles = random.Random(0), Concordance(), {}

    def words(most):
        return draw.choices([*SAME], k=draw.randint(1, most))

    for _ in range(500):
        index.remove(row := draw.randrange(12))
        titles.pop(row, None)
        if draw.random() < 0.8:
            titles[row] = words(5)
            index.add(row)
        if draw.random() < 0.5:
            wanted = words(3)
            expected = {
                (row, at)
                for row, title in titles.items()
                for at in range(len(title))
                if [*map(SAME.get, title[at : at + len(wanted)])] == [*map(SAME.get, wanted)]
            }
            index.update(lambda row: " ".join(titles[row]), ["en"])
            assert {*zip(*index.holding(wanted), strict=True)} == expected


def test_a_long_phrase_is_found_as_it_is_spelled_and_within_one_text():
    words = [f"w{n}" for n in range(30)]
    texts = [words, words[:15], words[15:], words[::-1], ["x", *map(str.upper, words)]]
    rows, places = concordance_of(*map(" ".join, texts)).holding(words)
    assert {*zip(rows, places, strict=True)} == {(0, 0), (4, 1)}


def test_a_text_that_repeats_itself_is_listed_at_few_places_and_is_still_found():
    index = concordance_of("cup " * 1000 + "final")
    assert 0 < len(index.holding(["cup"])[0]) < 20
    assert index.holding(["cup"] * 99 + ["final"])[1].tolist() == [901]
    assert set(index.holding(["cup"] * 99)[0]) == {0}
