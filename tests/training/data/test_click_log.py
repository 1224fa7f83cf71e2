import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateformer.errors import InputError
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from training.data.click_log import read_clicks
from training.data.negatives import with_negatives

START, DAY = 1_700_000_000, 86_400
ARTICLES = [Article(id=f"{number:02}", title="t") for number in range(40)]


def read(folder, header, rows, articles=ARTICLES, options=None, timed=True):
    path = folder / "clicks.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return read_clicks(path, articles, options or FileOptions(), timed)


def lists(data):
    columns = data.histories, data.slates, data.labels
    return [tuple(column[row].tolist() for column in columns) for row in range(len(data))]


CLICKS = st.tuples(st.sampled_from("abcdefghij"), st.integers(0, 39), st.integers(0, 6))


@settings(max_examples=5)
@given(st.lists(CLICKS, min_size=50))
def test_a_history_is_exactly_the_readers_strictly_earlier_clicks(tmp_path_factory, clicks):
    rows = [(reader, f"{article:02}", START + at) for reader, article, at in clicks]
    log = read(tmp_path_factory.mktemp("log"), "user_id,article_id,timestamp", rows)
    ordered = sorted(dict.fromkeys(clicks), key=lambda click: click[2])

    def before(reader, at):
        return [article for who, article, then in ordered if who == reader and then < at]

    found = sorted((history, slate) for history, slate, _ in lists(log.clicks))
    assert found == sorted((before(reader, at), [article]) for reader, article, at in ordered)
    moments = {(reader, at) for reader, _, at in clicks}
    assert sorted(row[0] for row in lists(log.impressions)) == sorted(before(*m) for m in moments)


def test_rows_become_impressions_and_what_is_skipped_is_counted(tmp_path):
    rows = [
        ("a", "01", START, "yes", ""),
        ("a", "01", START, "yes", ""),
        ("a", "02", START + 10, "no", "i1"),
        ("a", "03", START + 10, "no", "i1"),
        ("b", "04", START + 11, "FALSE", "i1"),
        ("a", "03", START + 40, "TRUE", "i1"),
        ("a", "3", START + 50, 1, ""),
        ("", "03", START + 50, 1, ""),
        ("", "", "", "", ""),
    ]
    options = FileOptions()
    log = read(
        tmp_path, "User ID,Article ID,Timestamp,Clicked,impression-id", rows, options=options
    )
    data = with_negatives(log, "shown")
    assert lists(data) == [([], [1], [True]), ([1], [2, 3], [False, True]), ([], [4], [False])]
    assert (data.negatives, data.found) == ("shown", {"readers": 2, "clicks": 2})
    assert options.passed_over()["skipped"] == {
        "repeated clicks": 1,
        "rows of unknown articles": 1,
        "rows with no user_id": 1,
        "empty rows": 1,
    }


def test_negatives_were_live_at_the_click_and_never_clicked_by_that_reader(tmp_path):
    articles = [
        Article(
            id=f"{n:02}",
            title="t",
            published_at=START + n * DAY // 2,
            expires_at=START + (n + 3) * DAY // 2,
        )
        for n in range(40)
    ]
    rows = [
        (f"r{n % 7}", f"{n:02}", START + n * DAY // 2 + 60 * k) for n in range(40) for k in (1, 2)
    ]
    data = with_negatives(read(tmp_path, "user_id,article_id,timestamp", rows, articles), None)
    assert data.negatives == "live"
    assert data.rankable().mean() > 0.9
    for _, (click, *negatives), labels in lists(data):
        assert labels == [True] + [False] * len(negatives)
        assert set(negatives) <= {click - 1, click - 2}
        assert len(set(negatives)) == len(negatives)


def test_negatives_are_what_others_read_then_and_not_what_is_old_or_unread(tmp_path):
    # Each day, everyone reads one of that day's four articles. The last eight are never read.
    rows = [
        (f"r{reader}", f"{4 * day + reader % 4:02}", START + day * DAY + reader)
        for day in range(8)
        for reader in range(400)
    ]
    articles = [Article(id=f"{n:02}", title="t", published_at=START) for n in range(40)]
    data = with_negatives(read(tmp_path, "user_id,article_id,timestamp", rows, articles), None)
    pairs = [(click, other) for _, (click, *others), _ in lists(data) for other in others]
    assert len(pairs) > 2 * len(rows)
    assert max(other for _, other in pairs) == 31
    assert {other // 4 - click // 4 for click, other in pairs} == {-1, 0, 1}
    assert sum(other // 4 == click // 4 for click, other in pairs) > 0.7 * len(pairs)


def test_in_batch_negatives_need_no_times_and_the_rows_order_stands_for_them(tmp_path):
    rows = [("a", "05"), ("b", "01"), ("a", "02"), ("b", "09")]
    with pytest.raises(InputError, match="no column 'timestamp'"):
        read(tmp_path, "user_id,article_id", rows)
    data = with_negatives(read(tmp_path, "user_id,article_id", rows, timed=False), "batch")
    assert sorted(row[:2] for row in lists(data)) == [
        ([], [1, 2, 5]),
        ([], [5, 1, 9]),
        ([1], [9, 2, 5]),
        ([5], [2, 1, 9]),
    ]


def test_page_views_and_rails_are_learnt_from_together(tmp_path):
    views = [(f"r{n % 9}", f"{n % 30:02}", START + n, 1, "", "") for n in range(60)]
    rails = [
        ("r1", "35", START + 100, 0, "first", 1),
        ("r1", "31", START + 100, 0, "first", 2),
        ("r1", "35", START + 105, 1, "first", ""),
        ("r2", "32", START + 110, 0, "second", 1),
    ]
    header = "user_id,article_id,timestamp,clicked,request_id,position"
    log = read(tmp_path, header, views + rails)
    data = with_negatives(log, None)
    assert [row[1:] for row in lists(data)[:2]] == [([31, 35], [False, True]), ([32], [False])]
    assert [data.positions[row].tolist() for row in (0, 1)] == [[2, 1], [1]]
    assert data.served.tolist() == (~data.drawn).tolist() == [True] * 2 + [False] * 60
    assert set(data.positions.values[3:]) == {-1}
    assert data.positions.lengths.tolist() == data.slates.lengths.tolist()

    clicked = data.slates.values[data.labels.values][1:]
    assert sorted(zip(data.times[2:], clicked, strict=True)) == [(v[2], int(v[1])) for v in views]
    of_r1 = data.times[data.readers == data.readers[0]] - START
    assert sorted(of_r1) == [*range(1, 60, 9), 100]
    assert data.histories[0].tolist() == [n % 30 for n in range(1, 60, 9)]

    summary = data.summary()
    assert (summary["negatives"], summary["clicks"], summary["clicks_used"]) == ("mixed", 61, 52)
    assert with_negatives(log, "shown").summary()["clicks_used"] == 1


def test_a_later_click_answers_the_impression_that_showed_its_article(tmp_path):
    rows = [
        ("a", "01", START, "impression"),
        ("a", "02", START, "impression"),
        ("a", "02", START + 20, "click"),
        ("b", "01", START + 30, "click"),
        ("a", "01", START + 3601, "click"),
    ]
    log = read(tmp_path, "user_id,article_id,timestamp,event_type", rows)
    assert lists(log.impressions) == [
        ([], [1, 2], [False, True]),
        ([], [1], [True]),
        ([2], [1], [True]),
    ]
    assert log.alone.sum() == 2
